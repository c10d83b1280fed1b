// When the taints that evict a pod came, as far as the Node object shows that.
#pragma once

#include "policy/time/situation.h"

namespace reprieve {

// When a taint came, on the API server's clock. It is exact if the record saw that.
Interval arrival_of(const Taint& taint, const Situation& situation);

// No time counts from before the pod was scheduled or last released.
Time not_before(const LivePod& pod, Time now);

// Whether the node controller may have put this built-in taint in place of the other one.
bool may_be_swapped_in(const Taint& builtin, const LivePod& pod, const Node& node);

// The unbroken run of taints that `tolerations` tolerate only for a time.
struct TaintRun {
  // When the oldest of those that are on the node now came.
  Interval start;
  size_t oldest = 0;  // Its index.
  bool undated = false;
  // The times of tolerations whose taint may have begun the run and gone since, as in a swap.
  std::vector<EvictAfter> gone;
};
// Nothing if no such taint is on the node.
std::optional<TaintRun> taint_run_of(const LivePod& pod, std::span<const Toleration> tolerations,
                                     const Situation& situation);

// When the run began, if the record saw that.
std::optional<Time> seen_start(const LivePod& pod, const Situation& situation);

}  // namespace reprieve
