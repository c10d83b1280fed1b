#include "policy/time/deadline.h"

#include <algorithm>

#include "policy/time/recorded_deadline.h"
#include "policy/time/timer.h"

namespace reprieve {
namespace {

Time end_of(Time start, EvictAfter length) {
  return length.is_never() ? kUnknownTime : start + length.seconds();
}

EvictAfter longest_time(std::span<const Toleration> tolerations) {
  EvictAfter longest;
  for (const Toleration& entry : tolerations) {
    if (const EvictAfter time = effective_time(entry.seconds); !time.is_never())
      longest = std::max(longest, time);
  }
  return longest;
}

std::optional<Deadline> untolerated(const LivePod& pod, const Situation& situation) {
  std::optional<Deadline> first;
  const auto taints = situation.taints();
  for (size_t i = 0; i < taints.size(); ++i) {
    if (countdown(pod.settings.tolerations, taints[i]).tolerated) continue;
    const Time came =
        std::min(taints[i].added.value_or(situation.now), arrival_of(taints[i], situation).latest);
    const Time due = std::min(std::max(came, pod.status.scheduled), situation.now);
    if (!first || due < first->latest) first = Deadline{due, due, Doubt::kNone, due, i};
  }
  return first;
}

// The present taint may have replaced the other built-in one, whose timer would still stand. Show
// that timer's end if it is sooner and has not passed.
void show_swap(Deadline& deadline, const Tolerations& tolerations, Time dated, Time now) {
  for (const auto key : kBuiltinTaints) {
    const Time end = end_of(dated, countdown(tolerations, typical_taint(key)).after);
    if (end >= now) deadline.nominal = std::min(deadline.nominal, end);
  }
}

// The timer that the last move armed stands for as long as the run of taints is unbroken.
void allow_for_move(Deadline& deadline, const LivePod& pod, const PossibleTimer& timer,
                    const TaintRun& run, const Situation& situation) {
  const auto moved = moved_timer(pod, situation.now);
  if (!moved || timer.start.earliest > moved->restored + kSameMoment) return;
  const Time aim = std::min(moved->deadline,
                            furthest_deadline(moved->armed, timing_tolerations(pod), situation));
  const Time began = seen_start(pod, situation).value_or(run.start.latest);
  if (began <= moved->armed && !timer.longest.is_never()) {
    deadline.earliest = deadline.latest = aim;
    deadline.why = Doubt::kNone;
  } else {
    deadline.earliest = std::min(deadline.earliest, aim);
    deadline.latest = std::max(deadline.latest, aim);
    deadline.why = std::max(deadline.why, Doubt::kOtherTaint);
  }
  deadline.nominal = aim;
}

// The length of the timer that a restart of the controller manager began. The node's taints and the
// pod's tolerations may have changed since.
PossibleTimer timer_of_restart(const LivePod& pod, const Tolerations& tolerations,
                               const TaintRun& run, Situation situation) {
  const EvictAfter length = countdown(tolerations, situation.taints()).after;
  const Time tainted = situation.node->taints_written;
  const Time changed = std::max(tainted, last_edit(pod));
  if (tainted != 0 && changed < situation.controller_started - kClockSkew)
    return {{}, length, length};
  situation.record.reset();
  PossibleTimer timer = possible_timer(pod, tolerations, run, situation);
  timer.shortest = std::min(timer.shortest, length);
  timer.longest = std::max(timer.longest, length);
  return timer;
}

void allow_for_restart(Deadline& deadline, const LivePod& pod, const PossibleTimer& timer,
                       const TaintRun& run, const Situation& situation) {
  // The restart is dated by the controller manager's own clock.
  const Time restart = situation.controller_started;
  if (situation.timekeeper == Timekeeper::kGuard || restart == 0 ||
      restart + kClockSkew <= timer.start.earliest) {
    return;
  }
  const Tolerations tolerations = timing_tolerations(pod);
  PossibleTimer again = timer_of_restart(pod, tolerations, run, situation);
  // From the arm to the restore, the tolerations have the time that remained.
  if (const auto moved = moved_timer(pod, situation.now);
      moved && moved->armed <= restart + kClockSkew &&
      (pod.settings.state->move || restart - kClockSkew <= moved->restored)) {
    const EvictAfter remainder(moved->deadline - moved->armed);
    again.shortest = std::min(again.shortest, remainder);
    again.longest =
        std::max(again.longest, std::min(remainder, std::max(situation.max, again.longest)));
  }
  deadline.earliest =
      std::min(deadline.earliest,
               end_of(std::max(restart - kClockSkew, timer.start.earliest), again.shortest));
  const Time last = restart + kClockSkew;
  deadline.latest = std::max(deadline.latest, again.longest.is_never()
                                                  ? furthest_deadline(last, tolerations, situation)
                                                  : end_of(last, again.longest));
  if (restart > timer.start.latest)
    deadline.nominal = end_of(restart, countdown(tolerations, situation.taints()).after);
  if (deadline.why != Doubt::kNoTimeAdded) deadline.why = Doubt::kControllerRestarted;
}

// An edit can wipe out all that the pod showed of its timer. A leader that saw it remembers.
void allow_for_seen_edit(Deadline& deadline, const LivePod& pod, const Situation& situation) {
  const Time kept = kept_for(pod, situation).deadline;
  if (kept <= deadline.latest) return;
  deadline.latest = kept;
  deadline.why = std::max(deadline.why, Doubt::kEdited);
}

// During a move the controller has no timer, but the guard still evicts the pod at the move's aim.
std::optional<Deadline> deadline_in_move(const LivePod& pod, const Situation& situation) {
  const auto aim = aim_of_move(pod, situation);
  if (!aim || situation.timekeeper != Timekeeper::kGuard) return std::nullopt;
  const Tolerations resting = resting_tolerations(pod.settings);
  const size_t taint = taint_run_of(pod, resting, situation)->oldest;
  return Deadline{*aim, *aim,  Doubt::kUnfinishedMove,
                  *aim, taint, first_match(resting, situation.taints()[taint])};
}

std::optional<Deadline> interval_of(const LivePod& pod, const Situation& situation) {
  if (auto at_once = untolerated(pod, situation)) return at_once;
  const Tolerations tolerations = timing_tolerations(pod);
  const auto run = taint_run_of(pod, tolerations, situation);
  if (!run) return deadline_in_move(pod, situation);

  const Taint& taint = situation.taints()[run->oldest];
  const PossibleTimer timer = possible_timer(pod, tolerations, *run, situation);
  const Time dated =
      std::clamp(taint.added.value_or(kUnknownTime), timer.start.earliest, timer.start.latest);
  Deadline deadline{end_of(timer.start.earliest, timer.shortest),
                    end_of(timer.start.latest, timer.longest),
                    timer.why,
                    end_of(dated, countdown(tolerations, taint).after),
                    run->oldest,
                    first_match(tolerations, taint)};
  if (timer.longest.is_never())
    deadline.latest = furthest_deadline(timer.start.latest, tolerations, situation);
  if (is_builtin(taint.key) && timer.why == Doubt::kOtherTaint)
    show_swap(deadline, tolerations, dated, situation.now);
  allow_for_move(deadline, pod, timer, *run, situation);
  allow_for_restart(deadline, pod, timer, *run, situation);
  allow_for_seen_edit(deadline, pod, situation);
  deadline.nominal = std::clamp(deadline.nominal, deadline.earliest, deadline.latest);
  return deadline;
}

// If the leader did not see the taint arrive, the controller may come at any time in its own
// interval, and the evictor comes at the time that the record gives.
std::optional<Deadline> counted_by_guard(const LivePod& pod, const Situation& situation) {
  const auto counted = recorded_deadline(pod, situation);
  if (!counted) return std::nullopt;
  const Time due = counted->due;
  Deadline deadline{
      due, due, Doubt::kNone, due, counted->taint, counted->toleration, counted->by_flaps};
  const auto interval = counted->why == Doubt::kNone ? std::nullopt : interval_of(pod, situation);
  if (interval && interval->earliest < due) {
    deadline.earliest = interval->earliest;
    deadline.nominal = std::min(interval->nominal, due);
    deadline.why = counted->why;
  }
  return deadline;
}

}  // namespace

std::string_view explain(Doubt doubt) {
  switch (doubt) {
    case Doubt::kNone:
      return "";
    case Doubt::kClockSkew:
      return "the taint is dated by another clock than the API server's";
    case Doubt::kOtherTaint:
      return "another taint may have started the timer, which a swap of taints does not reset";
    case Doubt::kEdited:
      return "the tolerations may have been edited after the timer started, which it ignores";
    case Doubt::kNoTimeAdded:
      return "a taint has no timeAdded, so the start of the timer is unknown";
    case Doubt::kControllerRestarted:
      return "the controller manager restarted, which started the timer again";
    case Doubt::kArrivalUnseen:
      return "Reprieve did not see the taint arrive, and counts from when it first saw it";
    case Doubt::kUnfinishedMove:
      return "its retime is unfinished";
    case Doubt::kOverdue:
      return "overdue: the deletion is queued or was refused, or the controller manager is down or "
             "has restarted";
    case Doubt::kHypothetical:
      return "counted from now; the node controller taints failed nodes at a limited rate";
  }
  return "";
}

std::optional<Deadline> deadline_of(const LivePod& pod, const Situation& situation) {
  if (std::ranges::none_of(situation.taints(), &Taint::evicts)) return std::nullopt;
  if (pod.facts.too_many_tolerations) return std::nullopt;
  auto deadline = situation.record && situation.timekeeper == Timekeeper::kGuard
                      ? counted_by_guard(pod, situation)
                      : interval_of(pod, situation);
  if (!deadline || !deadline->toleration) return deadline;
  if (pod.settings.state->move) deadline->why = Doubt::kUnfinishedMove;
  if (deadline->overdue(situation.now)) deadline->why = Doubt::kOverdue;
  return deadline;
}

Time furthest_deadline(Time from, std::span<const Toleration> tolerations,
                       const Situation& situation) {
  return end_of(from, std::max(situation.max, longest_time(tolerations)));
}

std::optional<Time> promised_deadline(const LivePod& pod, std::span<const Toleration> tolerations,
                                      const Situation& situation) {
  const auto seen = seen_start(pod, situation);
  const auto run =
      seen ? taint_run_of(pod, resting_tolerations(pod.settings), situation) : std::nullopt;
  const auto taints = situation.taints();
  std::optional<Time> soonest;
  for (size_t i = 0; i < taints.size(); ++i) {
    const EvictAfter after = countdown(tolerations, taints[i]).after;
    if (after.is_never()) continue;
    Time came = run && run->oldest == i ? *seen : arrival_of(taints[i], situation).latest;
    if (situation.record) came = std::min(came, arrival_period(taints[i], *situation.record).since);
    const Time start = std::max(came, not_before(pod, situation.now));
    soonest = std::min(soonest.value_or(kUnknownTime), start + after.seconds());
  }
  return soonest;
}

std::optional<Time> aim_of_move(const LivePod& pod, const Situation& situation) {
  const auto& move = pod.settings.state->move;
  if (!move) return std::nullopt;
  const Tolerations resting = resting_tolerations(pod.settings);
  if (!countdown(resting, situation.taints()).runs()) return std::nullopt;
  Time recorded = std::min(
      move->deadline, furthest_deadline(std::min(move->at, situation.now), resting, situation));
  if (situation.record && situation.timekeeper == Timekeeper::kGuard)
    recorded = std::min(recorded, recorded_bound_of_move(pod, situation));
  return std::max(recorded, *promised_deadline(pod, resting, situation));
}

}  // namespace reprieve
