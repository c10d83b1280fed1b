#include "control/guard/gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/cache/stored_nodes.h"
#include "control/guard/resource_calls.h"
#include "kube/objects/objects.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

// Ended Pauses pile up, so they are read only for a pod that may wait for its budgets. That wait
// counts from the end of the last pause.
Pauses pauses_for(const LivePod& pod, const Node* node, const ClusterView& view, Api& api,
                  const Call& terms) {
  const auto listed = [&](const std::string& selector) {
    return list_pauses(api, terms, selector).value_or(Pauses());
  };
  Pauses pauses = listed(fmt::format("!{}", kEndedPauseLabel));
  const Time wait = view.policy_for(pod).rule_for(pod, node)->respect_budgets_for.seconds();
  if (wait == 0 || !pod.status.ready) return pauses;
  const Time since = std::max<Time>(view.now - wait - 1, 0);
  std::ranges::move(listed(fmt::format("{}>{}", kEndedPauseLabel, since)),
                    std::back_inserter(pauses));
  return pauses;
}

}  // namespace

GateAnswer ask_gate(const LivePod& pod, std::shared_ptr<const Policy> policy,
                    std::shared_ptr<const Namespace> ns, Api& api, Clock::time_point deadline) {
  // The API server has already applied the namespaceSelector.
  ClusterView view{.now = api.now(),
                   .policy = std::move(policy),
                   .namespace_named = always(std::move(ns)),
                   .selector_for = always(Selector()),
                   .guard = GuardState::kOn};
  if (!view.guards(pod.ns) || pod.facts.terminating) return {};
  std::string first_error;
  const auto fails = [&](const std::function<void(Call)>& read) {
    try {
      read({.timeout = deadline - Clock::now(), .attempts = 1});
      return false;
    } catch (const std::runtime_error& error) {
      if (first_error.empty()) first_error = error.what();
      return true;
    }
  };

  NodeRef node;
  view.unread.nodes = !pod.node.empty() && fails([&](const Call& terms) {
    node = get_node(api, pod.node, terms);
    if (!node) node = std::make_shared<const Node>(Node{pod.node});
  });
  view.unread.pauses = fails([&](const Call& terms) {
    view.pauses = std::make_shared<const Pauses>(pauses_for(pod, node.get(), view, api, terms));
  });
  OutageRef record;
  view.unread.outages = node && node->has_no_execute_taint() &&
                        fails([&](const Call& terms) { record = find_outage(api, *node, terms); });
  view.node = always(node);
  view.outage = always(record);
  view.now = api.now();

  Verdict found = verdict(pod, view);
  if (found.refusal && found.refusal->why == RefusalCode::kLookupFailed)
    found.refusal->cause += ": " + first_error;
  // A Job's podFailurePolicy would not see this deletion as a disruption.
  if (!found.refusal && !found.fenced && pod.status.mark == LivePod::Status::Mark::kTakenOff)
    found.refusal = {RefusalCode::kUnmarked,
                     "its DisruptionTarget was taken off after this try began"};
  return {std::move(found.rule), std::move(found.refusal)};
}

}  // namespace reprieve
