#include "report/forecast.h"

#include <algorithm>
#include <array>
#include <utility>

#include "control/guard/gate.h"
#include "kube/objects/objects.h"
#include "policy/guard/auto_pause.h"

namespace reprieve {

bool is_deleted_by_daemon_set(const Pod& pod, std::span<const Taint> taints) {
  return pod.owner_kind == "DaemonSet" && pod.facts.owner_in_apps &&
         !pod.facts.too_many_tolerations && !countdown(pod.settings.tolerations, taints).tolerated;
}

KnownNodes read_known_nodes(const CommandView& view, bool supposes_a_taint) {
  const Selection& selection = view.selection();
  bool matters = supposes_a_taint || selection.has_listed_nodes();
  selection.pods().for_each([&](PodStore::Id id) {
    if (matters) return;
    const LivePod pod = selection.pods().get(id);
    const NodeRef node = selection.node(pod.node);
    // A pod that is not Ready may replace one from a fenced node.
    matters = (node && node->is_in_trouble()) || (is_replica(pod) && !pod.status.ready);
  });
  auto all = matters ? selection.every_node() : std::nullopt;
  if (!all) return {selection.nodes()};
  KnownNodes known{*std::move(all), true};
  if (view.get().guard != GuardState::kOff &&
      std::ranges::any_of(known.nodes, [](auto& each) { return each.second->is_down(); }))
    known.leaders = leaders_node_report(selection.caller().api);
  return known;
}

SupposedCluster::SupposedCluster(const ClusterView& real, KnownNodes known,
                                 const std::optional<WhatIf>& what_if)
    : real_(real), known_(std::move(known)), view_(real) {
  const auto is_struck = [&](const Node& node) { return what_if && what_if->strikes(node.name); };
  // The taint must come after every pod that is there, even one that was bound in this second.
  if (what_if) ++view_.now;
  for (auto& [name, node] : known_.nodes) {
    fences_.node_changed(name, node.get());
    if (!is_struck(*node) || !is_builtin(what_if->taint.key) || node->has_failed()) continue;
    Node failed = *node;
    failed.ready = what_if->taint.key == kNotReady ? Node::Ready::kFalse : Node::Ready::kUnknown;
    failed.ready_changed = view_.now;
    node = std::make_shared<const Node>(std::move(failed));
  }
  if (known_.are_all) outlooks_ = taint_outlooks(known_.nodes, view_, known_.leaders);
  view_.node = [this](const std::string& name) {
    const NodeRef selected = tainted_.contains(name) ? nullptr : real_.node(name);
    return selected ? selected : value_in(known_.nodes, name);
  };
  view_.outage = [this](const std::string& name) {
    const auto found = tainted_.find(name);
    return found == tainted_.end() ? real_.outage(name) : found->second.record;
  };
  for (const auto& [name, node] : known_.nodes) {
    if (is_struck(*node) && !node->has_evicting_taint(what_if->taint.key))
      land_taint(name, what_if->taint);
    const auto outlook = outlooks_.find(name);
    if (node->awaited_taint().empty() || (outlook != outlooks_.end() && !outlook->second.comes))
      continue;
    land_taint(name, typical_taint(node->awaited_taint()));
    tainted_.at(name).awaits_taint = true;
  }
}

// As a leader would record it. The node's earlier taints keep their history, so a timer that one of
// them started runs on.
void SupposedCluster::land_taint(const std::string& name, Taint taint) {
  NodeRef& known = known_.nodes.at(name);
  const NodeRef real = real_.node(name) ? real_.node(name) : known;
  const OutageRef stored = real_.outage(name);
  const OutageRef past = stored && stored->matches(*real) ? stored : nullptr;
  Tainted& tainted = tainted_.try_emplace(name, Tainted{past, known->taints.size()}).first->second;
  Node node = *known;
  Outage record{.node_uid = node.uid,
                .ready_changed = node.ready_changed,
                .taints_written = node.taints_written,
                .periods = history_of(node, tainted.record.get(), view_.now).periods};
  taint.added = view_.now;
  node.taints.push_back(std::move(taint));
  record.periods.push_back({view_.now, true, evicting_taints(node)});
  known = std::make_shared<const Node>(std::move(node));
  tainted.record = std::make_shared<const Outage>(std::move(record));
}

std::vector<TrippedPause> SupposedCluster::add_automatic_pauses(const Selection& selection) {
  using enum TrippedPause::Outcome;
  const Policy& policy = *view_.policy;
  const Time now = view_.now;
  if (view_.guard == GuardState::kOff || policy.guard.auto_pauses.empty() || !known_.are_all)
    return {};
  const NodesByName& nodes = known_.nodes;
  std::unordered_map<std::string, NodeTrouble> troubles;
  for (const auto& [name, node] : nodes) {
    const OutageRef record = view_.outage(name);
    troubles.emplace(name,
                     NodeTrouble(*node, record && record->matches(*node) ? record : nullptr, now));
  }
  const auto add_pod = [&](const std::string& node, const std::function<LivePod()>& read) {
    const auto found = troubles.find(node);
    if (found != troubles.end() && found->second.needs_pods()) found->second.add(read());
  };
  const PodStore& pods = selection.pods();
  if (selection.is_whole() && selection.ns().empty()) {
    pods.for_each([&](PodStore::Id id) { add_pod(pods.node(id), [&] { return pods.get(id); }); });
  } else if (std::ranges::any_of(troubles, [](auto& each) { return each.second.needs_pods(); })) {
    const auto keep = [&](Json pod) {
      add_pod(pod["spec"]["nodeName"].string(), [&] { return read_live_pod(pod); });
    };
    // What cannot be read is not counted by the leader either.
    list(selection.caller().api, {core_path("pods")}, keep, skip_unreadable);
  }
  NodeGroups groups(policy.guard.auto_pauses);
  for (const auto& [name, node] : nodes) groups.add(*node, troubles.at(name));
  GroupOutages outages;
  outages.review(groups, nodes, *view_.pauses, now, false);
  const Pauses owed = outages.owed(now);
  Pauses pauses = *view_.pauses;
  std::vector<TrippedPause> tripped;
  for (const std::string& key : groups.tripped()) {
    const auto is_in_force = [&](const Pause& pause) {
      return pause.group == key && pause.in_force(now);
    };
    if (const Pause* begins = first_with(owed, key, &Pause::group)) {
      tripped.push_back({*begins, policy.defaults.mode == Mode::kAudit ? kAudited : kBegins});
      if (tripped.back().outcome == kBegins) pauses.push_back(*begins);
    } else {
      tripped.push_back({groups.find(key)->pause(now),
                         std::ranges::any_of(pauses, is_in_force) ? kInForce : kSpent});
    }
  }
  view_.pauses = std::make_shared<const Pauses>(std::move(pauses));
  return tripped;
}

Forecast SupposedCluster::forecast(const LivePod& pod) const {
  Forecast result{verdict(pod, view_)};
  if (!pod.is_running()) result.deadline.reset();
  if (!result.node || !result.node->is_in_trouble()) return result;
  if (is_deleted_by_daemon_set(pod, result.taints()))
    result.escapes_pause = std::exchange(result.pause, nullptr) != nullptr;
  if (const auto found = outlooks_.find(pod.node); found != outlooks_.end())
    result.taint_outlook = &found->second;
  const std::string_view withheld = result.node->awaited_taint();
  result.gets_no_taint = result.taint_outlook != nullptr && !withheld.empty() && !result.deadline &&
                         pod.is_running() &&
                         is_evicted_by(pod, std::array{typical_taint(withheld)});
  const auto tainted = tainted_.find(pod.node);
  auto& deadline = result.deadline;
  if (deadline && tainted != tainted_.end() && deadline->taint >= tainted->second.real_taints &&
      is_builtin(result.taints()[deadline->taint].key)) {
    deadline->why = Doubt::kHypothetical;
    result.awaits_taint = tainted->second.awaits_taint;
    if (result.awaits_taint) deadline->latest = kUnknownTime;
  }
  return result;
}

}  // namespace reprieve
