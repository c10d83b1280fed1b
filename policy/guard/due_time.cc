#include "policy/guard/due_time.h"

#include <algorithm>

#include "policy/time/recorded_deadline.h"

namespace reprieve {
namespace {

std::optional<DueTime> due_by_all_taints(const LivePod& pod, const Situation& situation) {
  // The evictor counts from the record even for a pod whose time the controller keeps.
  if (situation.record && situation.timekeeper == Timekeeper::kController) {
    const auto counted = recorded_deadline(pod, situation);
    if (!counted) return std::nullopt;
    const Time due = counted->due;
    const Deadline deadline{due, due, counted->why, due, counted->taint, {}, counted->by_flaps};
    return DueTime{deadline, due, due - kGateOpensEarly, due - kGateOpensEarly};
  }
  const auto deadline = deadline_of(pod, situation);
  if (!deadline) return std::nullopt;
  const bool exact = situation.record && deadline->earliest == deadline->latest;
  const Time early = exact ? kGateOpensEarly : 0;
  return DueTime{*deadline, deadline->latest, deadline->earliest - early, deadline->latest - early};
}

// The deadline that the pod would have if it asked for its rule's `max`.
Time end_of_max(const LivePod& pod, const Rule& rule, const Situation& situation) {
  if (situation.record) return recorded_end_of_max(pod, situation);
  Tolerations longest;
  for (const auto& [key, time] : rule.evict_after)
    longest.push_back(Toleration::exists(key, situation.max.field()));
  longest.push_back({.op = "Exists"});
  return promised_deadline(pod, longest, situation).value_or(kUnknownTime);
}

}  // namespace

std::optional<DueTime> due_time(const LivePod& pod, const Situation& situation,
                                const std::function<bool(const Taint&)>& counts) {
  const auto taints = situation.taints();
  const auto left_out = [&](const Taint& taint) { return taint.evicts() && !counts(taint); };
  if (std::ranges::none_of(taints, [&](auto& taint) { return taint.evicts() && counts(taint); }))
    return std::nullopt;
  auto whole = due_by_all_taints(pod, situation);
  if (!whole || std::ranges::none_of(taints, left_out)) return whole;

  Node fewer = *situation.node;
  std::erase_if(fewer.taints, left_out);
  Situation narrowed = situation;
  narrowed.node = &fewer;
  if (situation.record) {
    Outage record = *situation.record;
    for (TaintPeriod& period : record.periods) std::erase_if(period.taints, left_out);
    for (TaintSpell& spell : record.flaps.spells) std::erase_if(spell.taints, left_out);
    narrowed.record = std::make_shared<const Outage>(std::move(record));
  }
  auto part = due_by_all_taints(pod, narrowed);
  if (!part) return std::nullopt;
  Deadline& deadline = part->deadline;
  deadline.taint = std::ranges::find(taints, fewer.taints[deadline.taint]) - taints.begin();
  for (const auto bound : {&Deadline::earliest, &Deadline::nominal, &Deadline::latest})
    deadline.*bound = std::max(deadline.*bound, whole->deadline.*bound);
  if (whole->time > part->time) {
    deadline.why = whole->deadline.why;
    deadline.by_flaps = whole->deadline.by_flaps;
  }
  for (const auto time : {&DueTime::time, &DueTime::gate_opens, &DueTime::gate_opens_by})
    (*part).*time = std::max((*part).*time, (*whole).*time);
  return part;
}

Time budget_wait_ends(const LivePod& pod, const Rule& rule, Time due, const Situation& situation,
                      const Pauses& pauses) {
  const Time wait = rule.respect_budgets_for.seconds();
  if (wait == 0 || !pod.status.ready || !pod.is_running()) return 0;
  if (due == kUnknownTime) return kUnknownTime;
  const Time freed = last_paused(pod, situation.node, pauses, situation.now);
  if (freed > due) return freed + wait;
  const Time end = std::min(due + wait, end_of_max(pod, rule, situation));
  // Where the deadline is in doubt, the controller may come well before `due`.
  return end > std::min(due, situation.now + kGateOpensEarly) ? end : 0;
}

}  // namespace reprieve
