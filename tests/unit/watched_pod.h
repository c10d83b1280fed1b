// One pod and its node, as a leader sees each change of them. Times are seconds after kTainted.
#pragma once

#include "policy/guard/cluster_view.h"
#include "policy/guard/outage_book.h"
#include "tests/unit/live_notation.h"

namespace reprieve::notation {

// A cluster with the guard on, one node, and no record of it.
inline ClusterView view_with(const Policy& policy, NodeRef node, Pauses pauses, Time now) {
  return {.now = now,
          .policy = std::make_shared<const Policy>(policy),
          .node = always(std::move(node)),
          .namespace_named = always(std::make_shared<const Namespace>()),
          .outage = always(OutageRef()),
          .selector_for = always(Selector()),
          .guard = GuardState::kOn,
          .pauses = std::make_shared<const Pauses>(std::move(pauses))};
}

struct WatchedPod {
  explicit WatchedPod(std::string_view text) : pod(live_pod(text)) { pod.node = node->name; }

  void change(Time at, Node next, bool watched = true) {
    const NodeRef before = std::exchange(node, std::make_shared<const Node>(std::move(next)));
    book->node_changed(before, node, watched, is_evicted_by(pod, node->taints), kTainted + at);
  }
  void taint(Time at, std::string_view text, bool watched = true) {
    Node next = *node;
    next.taints = node_with(text)->taints;
    next.taints_written = kTainted + at;
    change(at, std::move(next), watched);
  }
  void set_ready(Time at, Node::Ready ready) {
    Node next = *node;
    next.ready = ready;
    next.ready_changed = kTainted + at;
    change(at, std::move(next));
  }
  void edit(Time at, std::string_view text) {
    pod.settings = settings(text);
    pod.status.tolerations_written = kTainted + at;
    book->pods_changed(*node, is_evicted_by(pod, node->taints), kTainted + at);
  }
  // The eviction controller marks the pod, as it does before each delete.
  void tried(Time at) {
    pod.status.eviction_tried = kTainted + at;
    pod.status.mark = LivePod::Status::Mark::kSet;
  }
  // A leader that knows only what was stored.
  void change_leader(Time at, bool reads_stored = true) {
    const auto last = stored.empty() ? nullptr : stored.back();
    book.emplace([this](const OutageRef& record, bool) { stored.push_back(record); });
    book->node_changed(nullptr, node, false, is_evicted_by(pod, node->taints), kTainted + at);
    if (reads_stored && last && last->is_open()) book->adopt(*last, node.get(), kTainted + at);
  }
  ClusterView view(Time at) const {
    ClusterView made = view_with(policy, node, pauses, kTainted + at);
    made.outage = always(book->find(node->name));
    return made;
  }

  LivePod pod;
  NodeRef node = std::make_shared<const Node>(Node{.name = "edge", .uid = "node-uid"});
  Policy policy;
  Pauses pauses;
  std::vector<OutageRef> stored;
  std::optional<OutageBook> book{
      [this](const OutageRef& record, bool) { stored.push_back(record); }};
};

}  // namespace reprieve::notation
