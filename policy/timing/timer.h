// The timers that the controller may have for a pod, which deadline.cc turns into an interval.
#pragma once

#include "policy/timing/taint_run.h"

namespace reprieve {

// No earlier than the last edit of its times.
Time last_edit(const LivePod& pod);

// The tolerations that a timer would be started from, but for the passing values of a move.
Tolerations timing_tolerations(const LivePod& pod);

// The timer that the last move armed, unless its record is one that no move can have written.
std::optional<MovedTimer> moved_timer(const LivePod& pod, Time now);

// From the Sighting if that is of this pod and node as they are now, or else from them alone.
PossibleTimer possible_timer(const LivePod& pod, const Tolerations& tolerations,
                             const TaintRun& outage, const Situation& situation);

}  // namespace reprieve
