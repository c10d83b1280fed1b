// The times that a verdict goes by: when the gate opens, when the evictor acts, and how long
// disruption budgets may keep a pod after that.
#pragma once

#include "policy/guard/verdict.h"

namespace reprieve {

struct DueTime {
  Deadline deadline;
  // The evictor acts once this has passed. kUnknownTime only where there is no record.
  Time time = 0;
  // From the first, the controller's delete may be right. From the second it surely is.
  Time gate_opens = 0;
  Time gate_opens_by = 0;
};

// When the pod is due, and would also be if its node had only the taints that `count`. A running
// timer stands whichever taint began it, so leaving some out never brings a pod forward.
std::optional<DueTime> due_time(const LivePod& pod, const Situation& situation,
                                const std::function<bool(const Taint&)>& counts);

// The last moment at which `respectBudgetsFor` lets budgets keep a pod that is due at `due`.
// kUnknownTime if `due` is, and 0 if the pod does not wait for them.
Time budget_wait_ends(const LivePod& pod, const Rule& rule, Time due, const Situation& situation,
                      const Pauses& pauses);

}  // namespace reprieve
