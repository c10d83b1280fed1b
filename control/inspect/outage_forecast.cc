#include "control/inspect/outage_forecast.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/guard/guard_health.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/guard/auto_pause.h"
#include "policy/guard/forecast.h"

namespace reprieve {
namespace {

void suppose_failure(const Taint& taint, Node& node) {
  if (taint.key == kUnreachable) node.ready = Node::Ready::kUnknown;
  if (taint.key == kNotReady) node.ready = Node::Ready::kFalse;
}

// The node gets the taint after every pod that is there, even one that was bound in this second.
void suppose(const Taint& taint, Node& node, OutageRef& record, Time now) {
  suppose_failure(taint, node);
  if (has_evicting_taint(node.taints, taint.key)) return;
  Outage longer = record ? *record : Outage{.periods = {{now, false, evicting_taints(node)}}};
  node.taints.push_back(taint);
  longer.periods.push_back({now + 1, true, evicting_taints(node)});
  record = std::make_shared<const Outage>(std::move(longer));
}

// What cannot be read is not counted by the leader either.
void list_readable(Api& api, std::string_view resource, const std::function<void(Json)>& visit) {
  list(api, core_path(resource), visit, {}, [](const UnreadableObject&) {});
}

void count_nodes(Api& api, const ClusterView& view, const std::optional<SupposedFailure>& supposed,
                 NodesByName& nodes, NodeGroups& groups) {
  std::map<std::string, NodeTrouble> troubles;
  list_readable(api, "nodes", [&](Json object) {
    Node node = read_node(object);
    OutageRef record = view.outage(node.name);
    if (record && !record->matches(node)) record = nullptr;
    if (supposed && supposed->strikes(node.name)) suppose(supposed->taint, node, record, api.now());
    troubles.insert_or_assign(node.name, NodeTrouble(node, record, api.now()));
    nodes[node.name] = std::make_shared<const Node>(node);
  });
  if (std::ranges::any_of(troubles, [](auto& each) { return each.second.needs_pods(); })) {
    list_readable(api, "pods", [&](Json object) {
      const auto found = troubles.find(object["spec"]["nodeName"].string());
      if (found != troubles.end() && found->second.needs_pods())
        found->second.add(read_live_pod(object));
    });
  }
  for (const auto& [name, trouble] : troubles) groups.add(*nodes.at(name), trouble);
}

}  // namespace

std::string TrippedPause::text() const {
  switch (outcome) {
    case Outcome::kBegins:
      return fmt::format("{}. That pauses {} {}.", pause.reason, pause.scope.description(),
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

std::vector<TrippedPause> forecast_pauses(Api& api, const ClusterView& view,
                                          const std::optional<SupposedFailure>& supposed) {
  using enum TrippedPause::Outcome;
  const Policy& policy = *view.policy;
  if (view.guard == GuardState::kOff || policy.guard.auto_pauses.empty()) return {};
  NodesByName nodes;
  NodeGroups groups(policy.guard.auto_pauses);
  count_nodes(api, view, supposed, nodes, groups);
  const Time now = api.now();
  GroupOutages outages;
  outages.review(groups, nodes, *view.pauses, now, false);
  const Pauses owed = outages.owed(now);
  std::vector<TrippedPause> all;
  for (const std::string& key : groups.tripped()) {
    const auto is_in_force = [&](const Pause& pause) {
      return pause.group == key && pause.in_force(now);
    };
    if (const auto begins = std::ranges::find(owed, key, &Pause::group); begins != owed.end()) {
      all.push_back({*begins, policy.defaults.mode == Mode::kAudit ? kAudited : kBegins});
    } else {
      all.push_back({groups.find(key)->pause(now),
                     std::ranges::any_of(*view.pauses, is_in_force) ? kInForce : kSpent});
    }
  }
  return all;
}

TaintOutlooks forecast_taints(const Selection& selection, const ClusterView& view,
                              const std::optional<SupposedFailure>& supposed) {
  bool matters = supposed && is_builtin(supposed->taint.key);
  selection.pods().for_each([&](PodStore::Id id) {
    const NodeRef node = selection.node(selection.pods().node(id));
    matters = matters || (node && !awaited_taint(*node).empty());
  });
  NodesByName nodes;
  const auto keep = [&](Json object) {
    Node node = read_node(object);
    if (supposed && supposed->strikes(node.name)) suppose_failure(supposed->taint, node);
    nodes[node.name] = std::make_shared<const Node>(node);
  };
  if (matters) list_if_allowed(selection.caller(), core_path("nodes"), keep);
  const bool taints =
      matters && view.guard != GuardState::kOff && view.policy->guard.taint_up_to > 0;
  return taint_outlooks(nodes, view,
                        taints ? leaders_node_report(selection.caller().api) : NodeReport());
}

std::vector<const AutoPause*> rules_without_nodes(Api& api, const GuardPolicy& policy) {
  std::vector<const AutoPause*> rules;
  for (const AutoPause& rule : policy.auto_pauses) rules.push_back(&rule);
  if (rules.empty()) return rules;
  list_readable(api, "nodes", [&](Json object) {
    const Node node = read_node(object);
    std::erase_if(rules, [&](const AutoPause* rule) { return group_of(node, *rule).has_value(); });
  });
  return rules;
}

}  // namespace reprieve
