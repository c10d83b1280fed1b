#include "server/gate.h"

#include "control/guard/pauses.h"

namespace reprieve {

GateAnswer ask_gate(const LivePod& pod, const Policy& policy, Api& api, Lookups& lookups,
                    Clock::time_point deadline) {
  if (pod.ns == kUnguardedNamespace || pod.facts.terminating) return {};
  const std::string no_user;
  RequestLookups cluster(lookups, policy, no_user, deadline);
  const auto node = pod.node.empty() ? std::nullopt : cluster.node(pod.node);
  const auto ns = cluster.namespace_named(pod.ns);
  GuardCase known =
      guard_case(policy, pod, node ? &*node : nullptr, ns ? &*ns : nullptr, {}, lookups.now());
  if (is_fenced_off(known)) return {known.rule->name};
  Pauses pauses;
  try {
    pauses = list_pauses(api, {.timeout = deadline - Clock::now(), .attempts = 1}).value_or(pauses);
  } catch (const std::runtime_error& error) {
    return {known.rule->name, Refusal{RefusalCode::kLookupFailed,
                                      std::string("pauses could not be read: ") + error.what()}};
  }
  known.pauses = pauses;
  return {known.rule->name,
          node || pod.node.empty() ? judge_eviction(known) : judge_without_node(known)};
}

}  // namespace reprieve
