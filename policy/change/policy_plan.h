// What the policy wants of a live pod, for `sync`, `status` and the reconciler.
#pragma once

#include "policy/change/plan.h"

namespace reprieve {

// Whether the webhook's namespaceSelector selects this namespace. `ns` is null if it is unknown.
// Reprieve acts only in selected namespaces: the policy in all but the exempt ones, and the guard
// in all but kube-system.
bool is_sent_to_webhook(const Selector& selector, const std::string& name, const Namespace* ns);

struct PolicyView {
  const Policy& policy;
  // The webhook's namespaceSelector. Pods that admission never sees are not brought to the policy.
  const Selector& namespaces;
  std::shared_ptr<const Namespace> ns;  // The pod's. Null if it is unknown.

  RuleChoice rule_for(const Pod& pod, const Node* node) const {
    return policy.choose(pod, node, ns.get());
  }
  bool sends(const Pod& pod) const { return is_sent_to_webhook(namespaces, pod.ns, ns.get()); }
  bool governs(const Pod& pod) const { return sends(pod) && !policy.exempts_namespace(pod.ns); }
  // Adds the `max` of the pod's rule to the situation.
  Situation bounded(const Pod& pod, Situation situation) const;
};

// The guard's plan for a pod on a tainted node. It finishes an unfinished retime, or else retimes a
// pod whose time is above the `max` of `rule`. `rule` is null if no bounds are enforced.
Plan plan_bounds(const LivePod& pod, const Rule* rule, const Policy& policy, const Namespace* ns,
                 const Situation& situation);

// Brings what the policy gave up to date, and takes up an unfinished retime.
Plan plan_sync(const LivePod& pod, const RuleChoice& rule, const PolicyView& view,
               const Situation& situation, bool allow_earlier);

// The same, with the rule and the `max` that the view gives.
Plan plan_by_policy(const LivePod& pod, const PolicyView& view, const Situation& situation,
                    bool allow_earlier);

// `undo` where the policy is known. Fills in the rule and the namespace of `terms`.
inline Plan plan_undo_under(const LivePod& pod, const PolicyView& view, UndoTerms terms,
                            const Situation& situation) {
  const RuleChoice chosen = view.rule_for(pod, situation.node);
  // Where the policy does not act, a pod has no bounds.
  const bool is_bound =
      view.governs(pod) && view.policy.action(Code::kOutOfBounds) == Action::kDeny;
  terms.rule = is_bound ? &*chosen : nullptr;
  terms.ns = view.ns.get();
  return plan_undo(pod, terms, view.bounded(pod, situation));
}

}  // namespace reprieve
