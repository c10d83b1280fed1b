// When a pod's outage began, from what its node shows. Only deadline.cc and move.cc need it.
#pragma once

#include "policy/timing/situation.h"

namespace reprieve {

// When a taint came, on the API server's clock.
Interval arrival_of(const Taint& taint, const Situation& situation);

// No time counts from before the pod was scheduled or last released.
Time not_before(const LivePod& pod, Time now);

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

// What a Sighting compares.
size_t node_hash(const LivePod& pod, const Situation& situation);
size_t pod_hash(const LivePod& pod);

// The start of the run, from the Sighting if that is of this node as it is now.
std::optional<Interval> seen_start(const LivePod& pod, const Situation& situation);

}  // namespace reprieve
