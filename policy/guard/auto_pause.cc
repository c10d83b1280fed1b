#include "policy/guard/auto_pause.h"

#include <algorithm>

namespace reprieve {
namespace {

constexpr size_t kMostTaintKeys = 64;

bool outage_lasts(const Pause& pause) { return !pause.group.empty() && !pause.outage_closed(); }

}  // namespace

bool stands_for_outage(const Pause& pause, const GuardPolicy& policy) {
  return outage_lasts(pause) && NodeGroups(policy.auto_pauses).rule_of(pause.group) != nullptr;
}

void GroupOutages::GroupOutage::add(const NodeGroup& group) {
  for (const auto& [name, keys] : group.down) {
    nodes[name].reset();
    if (taints.size() < kMostTaintKeys) taints.insert(keys.begin(), keys.end());
  }
}

// A node that has lost its pods, or has been deleted, has not recovered.
void GroupOutages::GroupOutage::drop_recovered(const NodeGroup* group, const AutoPause& rule,
                                               const NodesByName& all, Time now) {
  const auto is_cause = [&](const Taint& taint) {
    return taint.evicts() && taints.contains(taint.key);
  };
  for (auto next = nodes.begin(); next != nodes.end();) {
    auto& [name, well_since] = *next;
    const NodeRef node = value_in(all, name);
    const bool well = node && !node->has_failed() && std::ranges::none_of(node->taints, is_cause) &&
                      (group == nullptr || !group->down.contains(name));
    well_since = well ? std::optional(well_since.value_or(now)) : std::nullopt;
    // After the Pause has ended, drop a node as soon as it is well, so that its next failure can
    // get a new Pause.
    const bool for_good =
        well_since && (!pauses(now) || now > *well_since + rule.end_after_healthy.seconds());
    next = for_good ? nodes.erase(next) : std::next(next);
  }
}

void GroupOutages::take_stored(const NodeGroups& groups, const NodesByName& nodes,
                               const Pauses& stored) {
  using enum GroupOutage::State;
  for (auto& [name, outage] : outages_) {
    if (outage.state == kStored) outage.state = kDeleted;
  }
  for (const Pause& pause : stored) {
    const auto known = outages_.find(pause.name);
    const bool lasts = outage_lasts(pause) && groups.rule_of(pause.group) != nullptr;
    const bool is_known = known != outages_.end() && known->second.pause.group == pause.group;
    if (known != outages_.end() && !(lasts && is_known)) outages_.erase(known);
    if (!lasts) continue;
    GroupOutage& outage = outages_[pause.name];
    outage.pause = pause;
    outage.state = kStored;
    if (is_known) continue;
    if (pause.down) {
      for (const std::string& name : pause.down->names) outage.nodes[name];
      outage.taints = {pause.down->taints.begin(), pause.down->taints.end()};
      outage.threshold = pause.down->threshold;
      continue;
    }
    // The leader that made the Pause did not store its nodes, so assume all that are not Ready.
    const NodeGroup* counted = groups.find(pause.group);
    NodeGroup group = counted != nullptr ? *counted : NodeGroup{groups.rule_of(pause.group)};
    for (const auto& [name, node] : nodes) {
      if (node->has_failed() && selects(pause.scope.node_selector, node->labels) &&
          group.down.try_emplace(name).second) {
        ++group.nodes;
      }
    }
    outage.add(group);
    // Nodes that were down may have been deleted since, which must not count as a recovery.
    outage.threshold = std::clamp<int64_t>(std::ssize(outage.nodes), 1, group.threshold());
  }
}

// Leaves out the nodes whose Pause has ended. They get no second Pause, and must not keep other
// nodes from getting one.
NodeGroup GroupOutages::without_old_failures(const NodeGroup& group, Time now) const {
  NodeGroup fresh = group;
  for (const auto& [name, outage] : outages_) {
    if (outage.pause.group != group.key() || outage.pauses(now)) continue;
    for (const auto& [node, well_since] : outage.nodes)
      fresh.nodes -= static_cast<int>(fresh.down.erase(node));
  }
  return fresh;
}

void GroupOutages::review(const NodeGroups& groups, const NodesByName& nodes, const Pauses& stored,
                          Time now, bool may_end) {
  take_stored(groups, nodes, stored);
  std::set<std::string> paused;
  for (auto next = outages_.begin(); next != outages_.end();) {
    GroupOutage& outage = next->second;
    const std::string& key = outage.pause.group;
    // Removing a rule from the policy must evict nothing, so its Pause runs on like a manual one.
    const AutoPause* rule = groups.rule_of(key);
    const NodeGroup* group = groups.find(key);
    if (group != nullptr && outage.pauses(now)) outage.add(without_old_failures(*group, now));
    if (rule != nullptr && may_end) outage.drop_recovered(group, *rule, nodes, now);
    const auto exists = [&](const auto& node) { return nodes.contains(node.first); };
    outage.recovered = std::ssize(outage.nodes) < outage.threshold;
    outage.over = may_end && !groups.tripped().contains(key) &&
                  (outage.recovered || std::ranges::none_of(outage.nodes, exists));
    if (outage.pauses(now)) paused.insert(key);
    const bool done =
        rule == nullptr || (outage.over && outage.state != GroupOutage::State::kStored);
    next = done ? outages_.erase(next) : std::next(next);
  }
  for (const std::string& key : groups.tripped()) {
    if (paused.contains(key)) continue;
    const NodeGroup fresh = without_old_failures(*groups.find(key), now);
    if (!fresh.tripped()) continue;
    Pause pause = fresh.pause(now);
    // Another group's name can be spelled the same. The next second gives a new name.
    if (outages_.contains(pause.name) || contains(stored, pause.name, &Pause::name)) continue;
    GroupOutage& outage = outages_[pause.name];
    outage.pause = std::move(pause);
    outage.add(fresh);
    outage.threshold = fresh.threshold();
  }
}

Pauses GroupOutages::owed(Time now) const {
  Pauses missing;
  for (const auto& [name, outage] : outages_) {
    if (outage.state == GroupOutage::State::kOwed && outage.pauses(now))
      missing.push_back(outage.pause);
  }
  return missing;
}

void GroupOutages::forget_owed() {
  std::erase_if(outages_,
                [](const auto& each) { return each.second.state == GroupOutage::State::kOwed; });
}

void GroupOutages::bring_up_to_date(Pause& pause, Time now) const {
  const auto found = outages_.find(pause.name);
  if (found == outages_.end() || found->second.pause.uid != pause.uid || !outage_lasts(pause))
    return;
  const GroupOutage& outage = found->second;
  pause.down = {{}, {outage.taints.begin(), outage.taints.end()}, outage.threshold};
  for (const auto& [name, well_since] : outage.nodes) pause.down->names.push_back(name);
  if (!outage.over) return;
  pause.ended = pause.end_by(now);
  (outage.recovered ? pause.healthy : pause.nodes_deleted) = now;
}

}  // namespace reprieve
