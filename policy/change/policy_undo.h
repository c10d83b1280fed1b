// `undo` where the policy is known.
#pragma once

#include "policy/change/policy_plan.h"

namespace reprieve {

// Fills in the rule and the namespace of `terms`.
inline Plan plan_undo_under(const LivePod& pod, const PolicyView& view, UndoTerms terms,
                            const Situation& situation) {
  const RuleChoice chosen = view.rule_for(pod, situation.node);
  // Where the policy does not act, a pod has no bounds.
  Rule rule = view.governs(pod) ? *chosen : Rule();
  if (view.policy.action(Code::kOutOfBounds) != Action::kDeny) rule.max = EvictAfter::never();
  terms.rule = &rule;
  terms.ns = view.ns.get();
  return plan_undo(pod, terms, view.bounded(pod, situation));
}

}  // namespace reprieve
