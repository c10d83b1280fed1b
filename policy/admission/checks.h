// The checks, one function each. docs/reference/checks.md describes them for users.
#pragma once

#include <functional>

#include "policy/admission/request_context.h"

namespace reprieve {

// One finding for each toleration of which `fault_of` returns some text.
template <typename FaultOf>
Findings find_in_each(std::span<const Toleration> tolerations, Code code, FaultOf fault_of) {
  Findings findings;
  for (size_t i = 0; i < tolerations.size(); ++i) {
    if (std::string text = fault_of(tolerations[i]); !text.empty())
      findings.push_back({code, toleration_field(i), std::move(text), tolerations[i].identity()});
  }
  return findings;
}

// The eviction controller uses the first toleration that matches a taint, so one that earlier
// entries cover never takes effect. `excused` may pass over a shadowed entry.
Findings find_shadowed(std::span<const Toleration> tolerations,
                       const std::function<bool(const Toleration&)>& excused = {});

// PodTolerationRestriction would drop a suspended toleration once it had its seconds back.
Findings find_covered_while_held(const Pod& before, const Pod& after);

// Negative seconds evict at once, and very large ones overflow.
Findings find_bad_seconds(std::span<const Toleration> tolerations);

// The built-in taints have no value, so a toleration that asks for one never matches.
Findings find_never_matching(std::span<const Toleration> tolerations);

// A key that is a near miss or an old spelling of one that Kubernetes sets matches no taint. It
// is harmless beside the real one with the same time, and then found only with `harmless_too`.
Findings find_unknown_taints(std::span<const Toleration> tolerations, const Rule& rule,
                             bool harmless_too);

// What the API server would refuse.
Findings find_invalid(std::span<const Toleration> tolerations);
Finding refused_by_api_server(Field field, std::string_view what);

// The stray keys that the request adds. Their fields start at the object, and not its template.
Findings find_misplaced(const AdmissionRequest& request);

// A template's copy of the built-in plugin's toleration cannot be told from the plugin's own.
Findings find_builtin_lookalikes(const EvictionSettings& settings, const Rule& rule,
                                 const Policy& policy);

// A template whose own toleration keeps its pods on a failed node for good.
Findings find_never_leaving(const EvictionSettings& settings, const Rule& rule,
                            const Policy& policy);

// A template with `nodeName` skips the scheduler, so a replacement goes back to the tainted node.
Findings find_pinned_node(const Pod& pod_template, const Rule& rule);

// A replacement can also go back if its template tolerates the NoSchedule twin of not-ready or
// unreachable, and the NoExecute taint evicts it.
Findings find_tolerated_twins(const EvictionSettings& settings, const Rule& rule,
                              const Policy& policy);

// Why the replacement of a live pod, evicted for a taint that it tolerates, could come straight
// back. Empty if it could not.
std::string_view why_it_may_return(const LivePod& pod, std::span<const Taint> taints);

// The scheduler sends pods back to a node whose NoExecute taint they tolerate for a while.
Findings find_missing_twins(const Node& node);

Findings find_bad_annotations(const Pod& pod);

// The descheduler reads only whether its annotation is present.
Findings find_descheduler_conflict(const Pod& pod);

// The times outside the rule's bounds that the request brings. `pod` stands in for its object.
Findings find_out_of_bounds(RequestContext& context, const Pod& pod);

// What a stored pod has outside its rule's bounds, whoever allowed it.
Findings find_beyond_bounds(const LivePod& pod, const Rule& rule, const Situation& situation);

// Kubernetes stores an edit to a pod whose timer runs, and evicts at the old time.
Findings find_running_timer(const Pod& before, const EvictionSettings& after, const Node& node,
                            bool guard_keeps_time = false);

}  // namespace reprieve
