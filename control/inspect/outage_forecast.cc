#include "control/inspect/outage_forecast.h"

#include <fmt/format.h>

#include <algorithm>

#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/guard/budget_wait.h"

namespace reprieve {
namespace {

struct CountedNode {
  Labels labels;
  NodeTrouble trouble;
  bool evicts_some_pod = false;
};
using CountedNodes = std::map<std::string, CountedNode>;

void suppose(const Taint& taint, Node& node, Time now) {
  if (taint.key == kUnreachable) node.ready = Node::Ready::kUnknown;
  if (taint.key == kNotReady) node.ready = Node::Ready::kFalse;
  const auto same = [&](const Taint& other) { return other.key == taint.key && other.evicts(); };
  if (std::ranges::any_of(node.taints, same)) return;
  // After every pod that is there, even one bound in this second.
  node.taints_written = now + 1;
  node.taints.emplace_back(taint).added = now + 1;
}

// What cannot be read is not counted by the leader either.
void list_readable(Api& api, std::string_view resource, const std::function<void(Json)>& visit) {
  list(api, core_path(resource), visit, {}, [](const UnreadableObject&) {});
}

CountedNodes count_nodes(Api& api, const std::optional<SupposedFailure>& supposed) {
  CountedNodes nodes;
  list_readable(api, "nodes", [&](Json object) {
    Node node = read_node(object);
    CountedNode& entry = nodes[node.name] = {node.labels};
    const Time now = api.now();
    entry.trouble.update(node, now);
    if (!supposed || !supposed->strikes(node.name)) return;
    suppose(supposed->taint, node, now);
    entry.trouble.update(node, now);
  });
  if (std::ranges::none_of(nodes, [](auto& each) { return each.second.trouble.any(); }))
    return nodes;
  list_readable(api, "pods", [&](Json object) {
    const auto found = nodes.find(object["spec"]["nodeName"].string());
    if (found == nodes.end()) return;
    CountedNode& entry = found->second;
    if (entry.trouble.any() && !entry.evicts_some_pod)
      entry.evicts_some_pod = entry.trouble.evicts(read_live_pod(object));
  });
  return nodes;
}

}  // namespace

std::string TrippedPause::text() const {
  switch (outcome) {
    case Outcome::kBegins:
      return fmt::format("{}. That pauses {} {}.", pause.reason, pause.scope.text(),
                         pause.until
                             ? "for up to " + EvictAfter(*pause.until - pause.created).text()
                             : "until the group is healthy");
    case Outcome::kInForce:
      return pause.reason + ". Its Pause is in force.";
    case Outcome::kSpent:
      return pause.reason +
             ". Its Pause has ended, and does not return until the group is healthy.";
    case Outcome::kAudited:
      return pause.reason + ". In audit mode that is only logged.";
  }
  return "";
}

std::vector<TrippedPause> forecast_pauses(Api& api, const Policy& policy,
                                          std::span<const Pause> stored,
                                          const std::optional<SupposedFailure>& supposed) {
  using enum TrippedPause::Outcome;
  if (policy.guard.auto_pauses.empty()) return {};
  NodeGroups groups(policy.guard.auto_pauses);
  for (const auto& [name, node] : count_nodes(api, supposed))
    groups.add(node.labels, node.trouble.health(node.evicts_some_pod));
  const Time now = api.now();
  std::vector<TrippedPause> all;
  for (const auto& [key, group] : groups.tripped()) {
    TrippedPause one{group.pause(now), policy.defaults.mode == Mode::kAudit ? kAudited : kBegins};
    for (const Pause& pause : stored) {
      if (pause.group == key && !pause.healthy)
        one.outcome = pause.in_force(now) ? kInForce : kSpent;
    }
    all.push_back(std::move(one));
  }
  return all;
}

std::optional<Time> forecast_budget_wait(const GuardCase& known, const Deadline& deadline) {
  // The node controller marks the pods of a node that fails as not Ready.
  const auto is_failure = [](const Taint& taint) {
    return taint.evicts() && is_builtin(taint.key);
  };
  if (std::ranges::any_of(known.node->taints, is_failure) || is_fenced_off(known)) return {};
  const auto end =
      budget_wait_ends(known, deadline.latest == kUnknownTime ? deadline.nominal : deadline.latest);
  return end && *end > known.now ? end : std::nullopt;
}

}  // namespace reprieve
