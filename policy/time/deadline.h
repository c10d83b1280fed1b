// When a pod will be evicted. The controller's timers are not visible, so this is an interval.
// Under the guard it is one moment, if the leader saw the taint arrive.
#pragma once

#include "policy/time/situation.h"

namespace reprieve {

struct Deadline {
  Time earliest = 0;  // No eviction is due before this.
  Time latest = 0;    // One is due after it. kUnknownTime if only the controller can tell.
  Doubt why = Doubt::kNone;
  // The time between the two that the present taints and tolerations suggest, for display.
  Time nominal = 0;
  size_t taint = 0;                  // Which of the node's taints that is for.
  std::optional<size_t> toleration;  // Nothing if that taint is not tolerated.
  bool by_flaps = false;             // `countFlapsWithin` has brought it forward.

  bool exact() const { return earliest == latest && why == Doubt::kNone; }
  // Deletions queue behind the timer, so a few seconds late is usual.
  bool overdue(Time now) const { return latest < now - kClockSkew; }
};

// Nothing if no taint evicts the pod.
std::optional<Deadline> deadline_of(const LivePod& pod, const Situation& situation);

// The deadline that these tolerations ask for: for each taint, its time counted from the latest
// that its outage can have begun for this pod. Nothing if never.
std::optional<Time> promised_deadline(const LivePod& pod, std::span<const Toleration> tolerations,
                                      const Situation& situation);

// The furthest that the state or managedFields can put the end of a time that began at `from`. A
// longer toleration has been through admission, and is its own evidence.
Time furthest_deadline(Time from, std::span<const Toleration> tolerations,
                       const Situation& situation);

// Where an unfinished move leads: to its recorded deadline, unless a newer outage is owed more.
// Nothing if the pod has no move, or no taint that it would time.
std::optional<Time> aim_of_move(const LivePod& pod, const Situation& situation);

}  // namespace reprieve
