// When Kubernetes' timer for a pod ends. The timer is not visible, so this is an interval.
// docs/internals/eviction-timer.md gives the reasoning.
#pragma once

#include "policy/model/draft.h"
#include "policy/model/outage.h"
#include "policy/model/toleration.h"

namespace reprieve {

// How far the controller manager's clock, which dates taints and Events, may be from the API
// server's.
inline constexpr Time kClockSkew = 5;
// Kubernetes cuts times down to the second, so two that are this close may be one moment.
inline constexpr Time kSameMoment = 1;
inline constexpr Time kUnknownTime = INT64_MAX;

struct Interval {
  Time earliest = 0;
  Time latest = 0;
};

// When a node's NoExecute taints came and went, as far as anyone knows.
struct TaintHistory {
  const Node& node;
  std::vector<TaintPeriod> periods;  // Oldest first. The last has the node's present taints.

  // A run: the newest periods in a row whose taints pass the test. It reaches back no further than
  // a period whose beginning nobody saw.
  template <typename Test>
  std::span<const TaintPeriod> run_of(Test passes) const {
    size_t first = periods.size();
    while (first > 0 && passes(periods[first - 1].taints)) {
      if (!periods[--first].seen) break;
    }
    return std::span(periods).subspan(first);
  }

  // The period with which one of the node's present NoExecute taints came.
  const TaintPeriod& arrival_period(const Taint& taint) const;
  // When that taint came, on the API server's clock.
  Interval arrival_of(const Taint& taint) const;
  // Whether the node's last change of taints was the one that brought this taint.
  bool came_with_last_write(const Taint& taint) const;
};

// The node's present taints, for someone who did not see them come.
TaintPeriod unseen_period(const Node& node, Time now);

// The history in the node's Outage, which must match the node. If `stored` is null, the history is
// one period whose beginning nobody saw. The node must outlive the result.
TaintHistory history_of(const Node& node, const Outage* stored, Time now);

// What is known of one pod's node and cluster.
struct Situation {
  Time now = 0;                // On the API server's clock.
  const Node* node = nullptr;  // Null if the pod has none, or it is not known.
  // When the controller manager last took over. 0 if unknown.
  Time controller_started = 0;
  // The `max` of the pod's rule for these taints. No tenant can put a deadline past it.
  EvictAfter max = EvictAfter::never();
  // The keys of the taints that `max` is for. Only the guard needs them.
  std::vector<std::string> managed_taints;
  OutageRef record;  // Null unless it matches `node`.

  std::span<const Taint> taints() const {
    return node != nullptr ? node->taints : std::span<const Taint>();
  }
  // The timer that these tolerations would start now on the node.
  Countdown timer_for(const Tolerations& list) const { return countdown(list, taints()); }
  // There must be a node.
  TaintHistory history() const { return history_of(*node, record.get(), now); }
};

// Why a time is not exact.
enum class Doubt : uint8_t {
  kNone,
  kClockSkew,
  kOtherTaint,
  kEdited,
  kNoTimeAdded,
  kControllerRestarted,
  kUnfinishedRetime,
  kOverdue,
  kHypothetical,
};
std::string_view explain(Doubt doubt);

struct Deadline {
  Time earliest = 0;  // No eviction is due before this.
  Time latest = 0;    // Eviction is due after this. kUnknownTime if there is no known bound.
  Doubt why = Doubt::kNone;
  // The best guess between the two, from the present taints and tolerations.
  Time nominal = 0;
  size_t taint = 0;                  // Which of the node's taints that is for.
  std::optional<size_t> toleration;  // Nothing if that taint is not tolerated.
  // The guard keeps the pod until then: `nominal` if a leader saw its time begin, and otherwise
  // `earliest`, which leaves the decision to Kubernetes.
  Time guarded_until = 0;
  // Taints have evicted the pod without a break since then, and it has not been held or retimed.
  // An eviction that Kubernetes tried before that says nothing about this deadline.
  Time since = 0;

  bool exact() const { return earliest == latest && why == Doubt::kNone; }
  // Deletions queue behind the timer, so a few seconds late is usual.
  bool overdue(Time now) const { return latest < now - kClockSkew; }
};

// Nothing if no taint evicts the pod.
std::optional<Deadline> deadline_of(const LivePod& pod, const Situation& situation);

// When one of its node's NoExecute taints would evict the pod if it were the only one. Nothing if
// never.
std::optional<Interval> deadline_for(const Taint& taint, const LivePod& pod,
                                     const TaintHistory& history);

// The earliest that a timer for these tolerations can have begun. They must give the pod one.
Time earliest_start(const LivePod& pod, const Tolerations& tolerations, const Situation& situation);

// The deadline that these tolerations ask for: the soonest over the node's taints, with each time
// counted from the latest moment at which it can have begun. They must give the pod a timer.
Time promised_deadline(const LivePod& pod, const Tolerations& tolerations,
                       const Situation& situation);

// The latest deadline to believe for a timer that began at `from`, since a tenant can forge the
// state and managedFields. It is `max` after `from`, or the longest toleration if that is longer:
// admission has checked the tolerations.
Time furthest_deadline(Time from, std::span<const Toleration> tolerations,
                       const Situation& situation);

// When the pod's `max` began to count. kUnknownTime if no `max` applies.
Time start_of_max(const LivePod& pod, const Situation& situation);
// When the pod's `max` runs out; kUnknownTime if never. A longer time for a managed taint of this
// outage puts that off, and a retime lifts it, since both need the verb `reprieve`.
Time end_of_max(const LivePod& pod, const Situation& situation);

// The deadline that an unfinished retime will give: the recorded one, or a later one if a new
// outage has begun. Nothing if the pod has no retime, or no taint would start a timer.
std::optional<Time> aim_of_retime(const LivePod& pod, const Situation& situation);

// The tolerations that the pod has, or will have when its retime is finished.
Tolerations settled_tolerations(const EvictionSettings& settings);
// Whether these taints evict the pod at any time.
bool is_evicted_by(const LivePod& pod, std::span<const Taint> taints);

}  // namespace reprieve
