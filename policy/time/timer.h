// The timers that the controller may have for a pod, which deadline.cc turns into an interval.
#pragma once

#include "policy/time/taint_run.h"

namespace reprieve {

struct PossibleTimer {
  Interval start;
  EvictAfter shortest;
  EvictAfter longest;  // Never if it is unknown.
  Doubt why = Doubt::kNone;

  bool operator==(const PossibleTimer&) const = default;
};

// No earlier than the last edit of the pod's times.
Time last_edit(const LivePod& pod);

// The tolerations that a timer would be started from, without the temporary seconds of a move.
Tolerations timing_tolerations(const LivePod& pod);

// The timer that the last move armed. Nothing if no move can have written that state.
std::optional<MovedTimer> moved_timer(const LivePod& pod, Time now);

// From the node's record if that shows when the run began, and otherwise from the node alone.
PossibleTimer possible_timer(const LivePod& pod, const Tolerations& tolerations,
                             const TaintRun& run, const Situation& situation);

}  // namespace reprieve
