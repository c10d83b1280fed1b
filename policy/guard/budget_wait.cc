#include "policy/guard/budget_wait.h"

#include <algorithm>

namespace reprieve {
namespace {

// 0 if none has covered it.
Time last_pause_ended(const GuardCase& known) {
  Time last = 0;
  for (const auto pauses : {known.pauses, known.deleted_pauses}) {
    for (const Pause& pause : pauses) {
      if (!pause.in_force(known.now) && pause.scope.covers(known.pod, known.node))
        last = std::max(last, pause.end_by(known.now));
    }
  }
  return last;
}

// The deadline that the pod would have if it asked for its rule's `max`.
Time end_of_max(const GuardCase& known) {
  const EvictAfter max = known.rule->max_on(known.node->taints);
  Tolerations longest;
  for (const auto& [key, time] : known.rule->evict_after)
    longest.push_back(Toleration::exists(key, max.field()));
  longest.push_back({.op = "Exists"});
  return promised_deadline(known.pod, longest,
                           {.now = known.now, .node = known.node, .max = max, .seen = known.seen})
      .value_or(kUnknownTime);
}

}  // namespace

std::optional<Time> budget_wait_ends(const GuardCase& known, Time due) {
  const Time wait = known.rule->respect_budgets_for.seconds();
  const LivePod& pod = known.pod;
  if (wait == 0 || !known.governed || !pod.status.ready || !pod.is_running()) return std::nullopt;
  if (due == kUnknownTime) return kUnknownTime;
  if (const Time freed = last_pause_ended(known); freed > due) return freed + wait;
  const Time end = std::min(due + wait, end_of_max(known));
  // Where the deadline is in doubt, the controller may come well before `due`.
  return end > std::min(due, known.now) ? std::optional(end) : std::nullopt;
}

}  // namespace reprieve
