#include "policy/guard/auto_pause.h"

#include <fmt/format.h>

#include <algorithm>

namespace reprieve {
namespace {

bool outage_lasts(const Pause& pause) { return !pause.group.empty() && !pause.healthy; }

// A label's value may have capitals, dots and underscores.
std::string name_part(std::string_view text) {
  std::string part;
  for (const unsigned char c : text)
    part += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '-';
  return part.empty() ? part : part + '-';
}

std::string compact_time(Time time) {
  std::string text = format_time(time);
  std::erase_if(text, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  std::ranges::replace(text, 'T', '-');
  return text;
}

}  // namespace

bool stands_for_outage(const Pause& pause, const GuardPolicy& policy) {
  const std::string_view rule = std::string_view(pause.group).substr(0, pause.group.find('/'));
  return outage_lasts(pause) && std::ranges::count(policy.auto_pauses, rule, &AutoPause::name) > 0;
}

std::string NodeGroup::key() const { return rule->name + '/' + value; }

bool NodeGroup::tripped() const {
  return down >= rule->min_nodes && down * 100 >= nodes * rule->percent_down;
}

Pause NodeGroup::pause(Time now) const {
  Pause made{.name = name_part(rule->name) + name_part(value) + compact_time(now),
             .created = now,
             .paused_by = "reprieve",
             .made_by_reprieve = true,
             .group = key(),
             .scope = {{}, rule->node_selector, rule->namespaces, rule->pod_selector}};
  std::ranges::sort(made.scope.namespaces);
  if (!rule->per.empty())
    made.scope.node_selector.push_back({rule->per, Requirement::Operator::kIn, {value}});
  made.reason = fmt::format("autoPause {}: {} of {} nodes{} are down", rule->name, down, nodes,
                            rule->per.empty() ? "" : " with " + rule->per + '=' + value);
  if (!rule->length.is_never()) made.until = now + rule->length.seconds();
  return made;
}

void NodeGroups::count(const Labels& node, NodeHealth health, int step) {
  if (health == NodeHealth::kIdle) return;
  for (const AutoPause& rule : rules_) {
    const auto value = rule.per.empty() ? std::string_view() : node.find(rule.per);
    if (!value || !selects(rule.node_selector, node)) continue;
    const NodeGroup empty{&rule, std::string(*value)};
    const std::string key = empty.key();
    NodeGroup& group = all_.try_emplace(key, empty).first->second;
    group.nodes += step;
    if (health == NodeHealth::kDown) group.down += step;
    if (group.tripped()) {
      tripped_[key] = group;
    } else {
      tripped_.erase(key);
    }
    if (group.nodes == 0) all_.erase(key);
  }
}

const AutoPause* NodeGroups::rule_of(std::string_view key) const {
  const auto found = std::ranges::find(rules_, key.substr(0, key.find('/')), &AutoPause::name);
  return found == rules_.end() ? nullptr : &*found;
}

Pauses GroupOutages::review(const NodeGroups& groups, std::span<const Pause> stored, Time now) {
  std::map<std::string_view, const Pause*> by_uid;
  for (const Pause& pause : stored) {
    by_uid[pause.uid] = &pause;
    if (outage_lasts(pause)) outages_[pause.group].pause_uid = pause.uid;
  }
  Pauses over;
  for (auto next = outages_.begin(); next != outages_.end();) {
    auto& [key, outage] = *next;
    const auto found = by_uid.find(outage.pause_uid);
    outage.pause_was_deleted = found == by_uid.end();
    outage.healthy_since = groups.tripped().contains(key)
                               ? std::nullopt
                               : std::optional(outage.healthy_since.value_or(now));
    // Taking a rule out of the policy evicts nothing: its Pause runs on like anyone's.
    const AutoPause* rule = groups.rule_of(key);
    const bool healthy = rule != nullptr && outage.healthy_since &&
                         now > *outage.healthy_since + rule->end_after_healthy.seconds();
    if (rule == nullptr || (outage.pause_was_deleted ? healthy : !outage_lasts(*found->second))) {
      next = outages_.erase(next);
      continue;
    }
    if (healthy) {
      Pause& pause = over.emplace_back(*found->second);
      pause.ended = pause.end_by(now);
      pause.healthy = now;
    }
    ++next;
  }
  return over;
}

Pauses GroupOutages::owed(const NodeGroups& groups, std::span<const Pause> stored, Time now) const {
  if (groups.tripped().empty()) return {};
  std::set<std::string_view> served;
  for (const Pause& pause : stored) {
    if (outage_lasts(pause)) served.insert(pause.group);
  }
  Pauses missing;
  for (const auto& [key, group] : groups.tripped()) {
    const auto known = outages_.find(key);
    const bool deleted = known != outages_.end() && known->second.pause_was_deleted;
    if (!served.contains(key) && !deleted) missing.push_back(group.pause(now));
  }
  return missing;
}

}  // namespace reprieve
