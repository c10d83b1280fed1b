// A pod's deadline as the guard counts it: from its node's Outage record, and from nothing that a
// tenant can erase. docs/reference/guard.md gives the rules. Each function needs
// `situation.record`.
#pragma once

#include "policy/time/situation.h"

namespace reprieve {

// The tolerations that the pod has, or will have when its move is finished.
Tolerations settled_tolerations(const EvictionSettings& settings);
// Whether these taints evict the pod at any time.
bool is_evicted_by(const LivePod& pod, std::span<const Taint> taints);

// The period with which one of the node's present taints came.
const TaintPeriod& arrival_period(const Taint& taint, const Outage& record);

// The unbroken run of taints that the tolerations tolerate only for a time.
struct RecordedRun {
  Time began = 0;
  Time start = 0;  // `began`, or the moment that the pod's time may count from if that is later.
  bool exact = false;  // If not, `start` is the latest that it can be.
  // The time for the taints that were there at the start. Changes within one second have no order.
  EvictAfter shortest = EvictAfter::never();
  EvictAfter longest;
  size_t first_period = 0;
};
// Nothing if no such taint is on the node.
std::optional<RecordedRun> recorded_run(std::span<const Toleration> tolerations, Time not_before,
                                        const Outage& record);

struct RecordedDeadline {
  Time due = 0;
  Doubt why = Doubt::kNone;  // With any doubt, `due` is the latest that the deadline can be.
  size_t taint = 0;          // Which of the node's taints evicts the pod.
  std::optional<size_t> toleration;
  bool by_flaps = false;
};
// Nothing if no taint evicts the pod.
std::optional<RecordedDeadline> recorded_deadline(const LivePod& pod, const Situation& situation);

// When `max` runs out for a pod that nobody has extended. kUnknownTime if no `max` applies.
Time recorded_end_of_max(const LivePod& pod, const Situation& situation);

// The furthest that the pod's unfinished move may lead.
Time recorded_bound_of_move(const LivePod& pod, const Situation& situation);

// What the record must keep of a pod that has just been edited. Nothing if the edited pod says all.
std::optional<KeptTime> time_to_keep(const LivePod& before, const LivePod& after,
                                     const Situation& situation);

// What `time_to_keep` last gave for the pod. All zeroes if nothing.
KeptTime kept_for(const LivePod& pod, const Situation& situation);

}  // namespace reprieve
