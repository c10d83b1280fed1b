#include "policy/guard/forecast.h"

#include <algorithm>
#include <utility>

#include "policy/time/deadline.h"

namespace reprieve {
namespace {

// The view of a moment at which the leader has just seen these taints arrive.
ClusterView with_taints(const ClusterView& view, const Pod& pod, Node node, const Taints& added) {
  Outage record{.node_uid = node.uid, .periods = {{view.now, false, evicting_taints(node)}}};
  for (const Taint& taint : added) {
    node.taints.emplace_back(taint).added = node.taints_written = view.now;
    if (is_builtin(taint.key) && !node.has_failed()) node.ready = Node::Ready::kUnknown;
  }
  record.periods.push_back({view.now, true, evicting_taints(node)});
  record.ready_changed = node.ready_changed;
  record.taints_written = node.taints_written;
  ClusterView tainted = view.only_for(pod);
  tainted.node = always(std::make_shared<const Node>(std::move(node)));
  tainted.outage = always(std::make_shared<const Outage>(std::move(record)));
  return tainted;
}

}  // namespace

bool has_evicting_taint(std::span<const Taint> taints, std::string_view key) {
  return std::ranges::any_of(
      taints, [&](const Taint& taint) { return taint.key == key && taint.evicts(); });
}

bool has_builtin_taint(std::span<const Taint> taints) {
  return has_evicting_taint(taints, kNotReady) || has_evicting_taint(taints, kUnreachable);
}

std::string_view awaited_taint(const Node& node) {
  return has_builtin_taint(node.taints) ? "" : node.failure_key();
}

bool is_deleted_by_daemon_set(const Pod& pod, std::span<const Taint> taints) {
  return pod.owner_kind == "DaemonSet" && pod.facts.owner_in_apps &&
         !pod.facts.too_many_tolerations && !countdown(pod.settings.tolerations, taints).tolerated;
}

Forecast forecast(const LivePod& pod, const ClusterView& view, const Taint* what_if,
                  const TaintOutlooks& outlooks) {
  Forecast result{verdict(pod, view)};
  if (result.kind == Verdict::Kind::kUnknown) return result;
  const NodeRef node = result.node || what_if == nullptr ? result.node : std::make_shared<Node>();
  Taints supposed;
  if (what_if != nullptr && !has_evicting_taint(node->taints, what_if->key))
    supposed.push_back(*what_if);
  const bool lacks_taint = node && !awaited_taint(*node).empty() && !has_builtin_taint(supposed);
  const auto outlook = outlooks.find(pod.node);
  const bool awaits = lacks_taint && (outlook == outlooks.end() || outlook->second.comes);
  if (awaits) supposed.push_back(typical_taint(awaited_taint(*node)));

  if (!supposed.empty()) {
    const ClusterView tainted = with_taints(view, pod, *node, supposed);
    // A running timer ignores new taints that the pod tolerates.
    const bool timer_stands =
        result.deadline && countdown(pod.settings.tolerations, supposed).tolerated;
    if (!timer_stands) result = {verdict(pod, tainted)};
    result.node = tainted.node(pod.node);
    // The new taint may be one that the pause excepts.
    if (result.pause != nullptr && timer_stands)
      result.pause = tainted.pause_at(result.deadline->nominal, pod, result.node.get());
  }
  if (is_deleted_by_daemon_set(pod, result.taints()))
    result.escapes_pause = std::exchange(result.pause, nullptr) != nullptr;
  if (lacks_taint && !awaits && !result.deadline && pod.is_running() &&
      is_evicted_by(pod, std::array{typical_taint(awaited_taint(*node))})) {
    result.no_taint = &outlook->second;
  }
  auto& deadline = result.deadline;
  if (!pod.is_running()) deadline.reset();
  if (!deadline || deadline->taint < node->taints.size() ||
      !is_builtin(result.taints()[deadline->taint].key)) {
    return result;
  }
  deadline->why = Doubt::kHypothetical;
  result.awaits_taint = awaits;
  if (awaits) deadline->latest = kUnknownTime;
  return result;
}

}  // namespace reprieve
