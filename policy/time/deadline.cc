#include "policy/time/deadline.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace reprieve {
namespace {

// The timers that the controller may have for a pod.
struct PossibleTimers {
  Interval start;
  EvictAfter shortest = EvictAfter::never();
  EvictAfter longest;  // Never if it is unknown.
  Doubt why = Doubt::kNone;

  void allow_for(EvictAfter length) {
    shortest = std::min(shortest, length);
    longest = std::max(longest, length);
  }
  void doubt(bool applies, Doubt reason) { why = applies ? std::max(why, reason) : why; }
};

Time end_of(Time start, EvictAfter length) {
  return length.is_never() ? kUnknownTime : start + length.seconds();
}

Interval no_sooner_than(Interval floor, Interval time) {
  return {std::max(time.earliest, floor.earliest), std::max(time.latest, floor.latest)};
}

// No time counts from before the pod was scheduled or last released.
Time not_before(const LivePod& pod, Time now) {
  const Time released = pod.settings.state->released.value_or(0);
  return std::max(pod.status.scheduled, released <= now + kClockSkew ? released : 0);
}

// The timer that the last retime armed. Nothing if no retime can have written that state.
std::optional<RetimedTimer> retimed_timer(const LivePod& pod, Time now) {
  const State& state = *pod.settings.state;
  std::optional<RetimedTimer> retimed = state.retimed;
  if (const auto& retime = state.retime) {
    if (retime->phase != Retime::Phase::kArmed) return std::nullopt;
    retimed = RetimedTimer{retime->at, retime->at, retime->deadline};
  }
  if (!retimed || retimed->armed > now + kClockSkew) return std::nullopt;
  // A deadline that had passed gave a timer of no length.
  return RetimedTimer{retimed->armed,
                      std::clamp(retimed->restored, retimed->armed, now + kClockSkew),
                      std::max(retimed->deadline, retimed->armed)};
}

// No timer can have started before the pod was scheduled, released or last retimed.
Time timer_floor(const LivePod& pod, Time now) {
  const auto retimed = retimed_timer(pod, now);
  return std::max(not_before(pod, now), retimed ? retimed->armed : 0);
}

// The tolerations that a timer would be started from, without the temporary seconds of a retime.
Tolerations timing_tolerations(const LivePod& pod) {
  const auto& retime = pod.settings.state->retime;
  Tolerations tolerations = pod.settings.tolerations;
  if (!retime) return tolerations;
  const Tolerations resting = resting_tolerations(pod.settings);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    auto& seconds = tolerations[i].seconds;
    if (!seconds || seconds != retime->passing_seconds()) continue;
    seconds = retime->phase == Retime::Phase::kArmed ? resting[i].seconds : std::nullopt;
  }
  return tolerations;
}

// Leaves out the taints that are not tolerated: those evict at once, and start no timer.
EvictAfter time_among(Taints taints, std::span<const Toleration> tolerations) {
  std::erase_if(taints, [&](const Taint& taint) { return !first_match(tolerations, taint); });
  return countdown(tolerations, taints).after;
}

std::span<const TaintPeriod> timed_run(std::span<const Toleration> tolerations,
                                       const TaintHistory& history) {
  return history.run_of(
      [&](const Taints& taints) { return !time_among(taints, tolerations).is_never(); });
}

std::span<const TaintPeriod> managed_run(const TaintHistory& history, const Situation& situation) {
  return history.run_of([&](const Taints& taints) {
    return std::ranges::find_first_of(taints, situation.managed_taints, {}, &Taint::key) !=
           taints.end();
  });
}

// The index of the oldest taint that the pod tolerates for a limited time. Among equally old
// taints, the one with the shortest time wins.
size_t oldest_timed_taint(std::span<const Toleration> tolerations, const TaintHistory& history) {
  const auto rank = [&](const Taint& taint) {
    const Countdown own = countdown(tolerations, taint);
    if (!own.runs()) return std::tuple(kUnknownTime, kUnknownTime, own.after);
    const Time by = history.arrival_of(taint).latest;
    return std::tuple(by, std::min(taint.added.value_or(by), by), own.after);
  };
  return std::ranges::min_element(history.node.taints, {}, rank) - history.node.taints.begin();
}

// Whether not-ready or unreachable may have been on the node until `taint` came.
bool may_follow_builtin(const LivePod& pod, const Node& node, const Taint& taint, Time came) {
  // The node controller marks a node's pods as not Ready only if the node was Ready until it went
  // silent. So a pod that became unready at that moment rules out an earlier not-ready.
  if (is_builtin(taint.key)) {
    return taint.key != kUnreachable || node.ready != Node::Ready::kUnknown ||
           pod.status.unready_since + kSameMoment < node.ready_changed;
  }
  // The node controller takes its taints off within a few seconds of the node's return.
  constexpr Time kLingering = 2 * kClockSkew;
  return node.ready != Node::Ready::kNotReported &&
         (node.ready != Node::Ready::kTrue || node.ready_changed + kLingering >= came);
}

// For a run of taints whose beginning nobody saw. A taint that has gone since may have started the
// timer, as when unreachable replaces not-ready (a swap).
PossibleTimers unseen_timers(const LivePod& pod, const Tolerations& tolerations, Interval floor,
                             const TaintHistory& history) {
  const Node& node = history.node;
  const Taint& oldest = node.taints[oldest_timed_taint(tolerations, history)];
  PossibleTimers timers{no_sooner_than(floor, history.arrival_of(oldest))};
  Time first_came = kUnknownTime;
  bool builtin_gone = false;
  bool undated = false;
  std::vector<bool> is_present(tolerations.size());
  for (const Taint& taint : node.taints) {
    const Countdown own = countdown(tolerations, taint);
    if (!own.runs()) continue;
    undated = undated || !taint.added;
    const size_t match = *first_match(tolerations, taint);
    is_present[match] = !tolerations[match].is_wildcard();
    const Time came = history.arrival_of(taint).earliest;
    first_came = std::min(first_came, came);
    if (came > timers.start.latest) continue;
    // This taint may be the oldest, and so may have started the timer.
    timers.allow_for(own.after);
    builtin_gone = builtin_gone || may_follow_builtin(pod, node, taint, came);
  }
  timers.start.earliest = std::max(first_came, floor.earliest);
  timers.doubt(timers.start.earliest != timers.start.latest, Doubt::kClockSkew);

  // The node controller removes only its own taints. So if its write was the last one, and was no
  // swap, no custom taint can have gone since.
  const bool custom_gone =
      builtin_gone || !is_builtin(oldest.key) || !history.came_with_last_write(oldest);
  const auto is_gone_custom = [&](const Toleration& entry) {
    return custom_gone && !is_builtin(entry.key) && !is_present[&entry - tolerations.data()] &&
           !effective_time(entry.seconds).is_never();
  };
  // A custom taint that has gone may have kept the timer of an earlier failure running.
  const bool bridged = node.ready_changed >= pod.status.scheduled &&
                       std::ranges::any_of(tolerations, is_gone_custom);
  for (const Toleration& entry : tolerations) {
    const EvictAfter time = effective_time(entry.seconds);
    const bool gone = is_builtin(entry.key) ? builtin_gone || bridged : is_gone_custom(entry);
    if (!gone || time.is_never()) continue;
    timers.doubt(timers.start.earliest != floor.earliest, Doubt::kOtherTaint);
    timers.start.earliest = floor.earliest;
    timers.allow_for(time);
  }
  timers.doubt(undated && timers.start.earliest != timers.start.latest, Doubt::kNoTimeAdded);
  return timers;
}

// The timer starts when the run of taints begins, or at `floor` if that is later. Its length is
// the pod's time for the taints of that moment. Changes within one second have no order.
PossibleTimers possible_timers(const LivePod& pod, const Tolerations& tolerations, Interval floor,
                               const TaintHistory& history) {
  const auto run = timed_run(tolerations, history);
  const Time began = run.front().since;
  if (!run.front().seen && floor.earliest <= began) {
    PossibleTimers timers = unseen_timers(pod, tolerations, floor, history);
    timers.start.latest = std::min(timers.start.latest, std::max(began, floor.latest));
    timers.start.earliest = std::min(timers.start.earliest, timers.start.latest);
    return timers;
  }
  PossibleTimers timers{no_sooner_than(floor, {began, began})};
  // If the pod was there before the run began, the first period started its timer: the Outage knows
  // the order of its own periods, even within a second.
  const size_t count = floor.latest < began ? 1 : run.size();
  for (size_t i = 0; i < count && run[i].since <= timers.start.latest; ++i) {
    if (i + 1 == count || run[i + 1].since >= timers.start.earliest)
      timers.allow_for(time_among(run[i].taints, tolerations));
  }
  return timers;
}

// A hold does not cover out-of-service, so that timer may be older than the release.
void allow_for_fence(PossibleTimers& timers, const LivePod& pod, const Tolerations& tolerations,
                     Time not_before_restart, const TaintHistory& history) {
  for (const Taint& taint : history.node.taints) {
    const Countdown own = countdown(tolerations, taint);
    if (taint.key != kOutOfService || !own.runs()) continue;
    const Time start =
        std::max({history.arrival_of(taint).earliest, pod.status.scheduled, not_before_restart});
    if (start >= timers.start.earliest) continue;
    timers.start.earliest = start;
    timers.allow_for(own.after);
    timers.doubt(true, Doubt::kEdited);
  }
}

// A running timer ignores an edit, and the value that it started from is then lost. Admission
// dates an edit in the state, but only if the annotations have room for that.
bool may_be_edited_since(Time time, const LivePod& pod) {
  return !pod.status.edits_tracked || !pod.has_room_for_dates() ||
         pod.status.tolerations_written > time + kSameMoment || pod.settings.state->edited >= time;
}

// The timer that a retime armed stands until the run of taints is broken, or the controller
// restarts.
void allow_for_retime(Deadline& deadline, const LivePod& pod, const Tolerations& tolerations,
                      const RetimedTimer& retimed, Time latest_start, const Situation& situation) {
  const auto aim_from = [&](Time start) {
    return std::min(start + retimed.deadline - retimed.armed,
                    furthest_deadline(start, tolerations, situation));
  };
  const Time aim = aim_from(retimed.armed);
  if (latest_start <= retimed.armed && !may_be_edited_since(retimed.restored, pod)) {
    deadline.earliest = deadline.latest = deadline.nominal = aim;
    deadline.why = Doubt::kNone;
    return;
  }
  deadline.earliest = std::min(deadline.earliest, aim);
  // Until the restore, the tolerations had the time that remained, and a new timer took that.
  deadline.latest =
      std::max(deadline.latest,
               aim_from(std::clamp(latest_start, retimed.armed, retimed.restored + kSameMoment)));
  deadline.why = std::max(deadline.why, Doubt::kOtherTaint);
  deadline.nominal =
      situation.record ? std::max(aim, promised_deadline(pod, tolerations, situation)) : aim;
}

// The present taint may have replaced the other built-in one, whose timer would still stand. Show
// that timer's end if it is sooner and has not passed.
void show_swap(Deadline& deadline, const Tolerations& tolerations, Time dated, Time now) {
  for (const auto key : kBuiltinTaints) {
    const Time end = end_of(dated, countdown(tolerations, typical_taint(key)).after);
    if (end >= now) deadline.nominal = std::min(deadline.nominal, end);
  }
}

Deadline end_of_timer(const LivePod& pod, const Tolerations& tolerations,
                      const TaintHistory& history, const Situation& situation) {
  const auto retimed = retimed_timer(pod, situation.now);
  const Time own_floor = timer_floor(pod, situation.now);
  // A restart starts every timer again. It is dated by the controller manager's own clock.
  const Time restart = situation.controller_started;
  const Interval restarted{restart - kClockSkew, restart + kClockSkew};
  PossibleTimers timers =
      possible_timers(pod, tolerations, no_sooner_than(restarted, {own_floor, own_floor}), history);
  timers.doubt(timers.shortest != timers.longest, Doubt::kOtherTaint);
  // Certain, apart from the skew of the clock that dates a restart.
  const bool is_certain = timers.why == Doubt::kNone;

  const size_t oldest = oldest_timed_taint(tolerations, history);
  const Taint& taint = history.node.taints[oldest];
  const bool is_seen = is_certain || timed_run(tolerations, history).front().seen;
  const Time came = is_seen ? 0 : taint.added.value_or(kUnknownTime);
  const Time dated =
      std::clamp(std::max(came, restart), timers.start.earliest, timers.start.latest);
  Deadline deadline{
      .nominal = end_of(dated, is_seen ? timers.longest : countdown(tolerations, taint).after),
      .taint = oldest,
      .toleration = first_match(tolerations, taint)};
  if (!is_seen && is_builtin(taint.key) && timers.why == Doubt::kOtherTaint)
    show_swap(deadline, tolerations, dated, situation.now);

  const Time latest_start = timers.start.latest;
  const Time skew = dated - timers.start.earliest;
  const bool is_retimed = retimed && timers.start.earliest <= retimed->restored + kSameMoment;
  allow_for_fence(timers, pod, tolerations, restarted.earliest, history);
  // Until the restore, a new controller manager starts its timer from the time that remained.
  if (pod.settings.state->retime && retimed && restarted.latest > retimed->armed)
    timers.allow_for(time_among(history.periods.back().taints, pod.settings.tolerations));
  const bool is_edited =
      may_be_edited_since(std::max(timers.start.earliest, retimed ? retimed->restored : 0), pod);
  timers.doubt(is_edited, Doubt::kEdited);
  timers.doubt(
      restart != 0 && restarted.latest > timers.start.earliest && timers.why != Doubt::kNoTimeAdded,
      Doubt::kControllerRestarted);
  deadline.why = timers.why;
  deadline.earliest = end_of(timers.start.earliest, is_edited ? EvictAfter(0) : timers.shortest);
  deadline.latest = is_edited ? furthest_deadline(latest_start, tolerations, situation)
                              : end_of(latest_start, timers.longest);
  if (is_retimed) allow_for_retime(deadline, pod, tolerations, *retimed, latest_start, situation);
  deadline.nominal = std::clamp(deadline.nominal, deadline.earliest, deadline.latest);
  deadline.guarded_until =
      std::min(situation.record && is_certain ? std::max(deadline.nominal - skew, deadline.earliest)
                                              : deadline.earliest,
               end_of_max(pod, situation));
  if (pod.settings.state->retime) deadline.why = Doubt::kUnfinishedRetime;
  if (deadline.overdue(situation.now)) deadline.why = Doubt::kOverdue;
  return deadline;
}

std::optional<Deadline> first_untolerated(const LivePod& pod, const TaintHistory& history,
                                          Time now) {
  std::optional<Deadline> first;
  const Taints& taints = history.node.taints;
  for (size_t i = 0; i < taints.size(); ++i) {
    if (countdown(pod.settings.tolerations, taints[i]).tolerated) continue;
    const Time due = std::min(deadline_for(taints[i], pod, history)->latest, now);
    if (!first || due < first->latest)
      first = Deadline{due, due, Doubt::kNone, due, i, std::nullopt, due};
  }
  return first;
}

}  // namespace

std::string_view explain(Doubt doubt) {
  constexpr std::array<std::string_view, static_cast<size_t>(Doubt::kHypothetical) + 1> kTexts{
      "",
      "the taint is dated by another clock than the API server's",
      "another taint may have started the timer, which a swap of taints does not reset",
      "the tolerations may have been edited after the timer started, which it ignores",
      "a taint has no timeAdded, so the start of the timer is unknown",
      "the controller manager restarted, which started the timer again",
      "its retime is unfinished",
      "overdue: the deletion is queued or was refused, or the controller manager is down or "
      "has restarted",
      "counted from now; the node controller taints failed nodes at a limited rate"};
  return kTexts.at(static_cast<size_t>(doubt));
}

std::optional<Deadline> deadline_of(const LivePod& pod, const Situation& situation) {
  if (std::ranges::none_of(situation.taints(), &Taint::evicts)) return std::nullopt;
  if (pod.facts.too_many_tolerations) return std::nullopt;
  const TaintHistory history = situation.history();
  const Tolerations tolerations = timing_tolerations(pod);
  auto deadline = first_untolerated(pod, history, situation.now);
  if (!time_among(history.periods.back().taints, tolerations).is_never()) {
    const Deadline timed = end_of_timer(pod, tolerations, history, situation);
    // A taint that is not tolerated does not put off a deadline that had passed when it came.
    const Time came = deadline ? deadline->latest : kUnknownTime;
    if (!deadline || (timed.guarded_until == timed.nominal ? timed.nominal : timed.latest) < came) {
      deadline = timed;
      deadline->latest = std::min(timed.latest, came);
    }
  }
  if (!deadline) return deadline;
  const auto run = history.run_of([&](const Taints& taints) {
    return !countdown(tolerations, taints).tolerated || !time_among(taints, tolerations).is_never();
  });
  // No hold or retime changes anything for a taint that is not tolerated.
  const Time changed =
      deadline->toleration ? timer_floor(pod, situation.now) : pod.status.scheduled;
  deadline->since = std::max({run.front().since, changed, situation.controller_started});
  return deadline;
}

std::optional<Interval> deadline_for(const Taint& taint, const LivePod& pod,
                                     const TaintHistory& history) {
  const EvictAfter time = countdown(settled_tolerations(pod.settings), taint).after;
  if (time.is_never()) return std::nullopt;
  const Time scheduled = pod.status.scheduled;
  const Interval start = no_sooner_than({scheduled, scheduled}, history.arrival_of(taint));
  return Interval{end_of(start.earliest, time), end_of(start.latest, time)};
}

Time earliest_start(const LivePod& pod, const Tolerations& tolerations,
                    const Situation& situation) {
  const Time floor = not_before(pod, situation.now);
  return possible_timers(pod, tolerations, {floor, floor}, situation.history()).start.earliest;
}

Time furthest_deadline(Time from, std::span<const Toleration> tolerations,
                       const Situation& situation) {
  EvictAfter longest = situation.max;
  for (const Toleration& entry : tolerations) {
    if (const EvictAfter time = effective_time(entry.seconds); !time.is_never())
      longest = std::max(longest, time);
  }
  return end_of(from, longest);
}

Time promised_deadline(const LivePod& pod, const Tolerations& tolerations,
                       const Situation& situation) {
  const auto taints = situation.taints();
  const TaintHistory history = situation.history();
  const Tolerations resting = resting_tolerations(pod.settings);
  const auto run = timed_run(resting, history);
  const size_t oldest = oldest_timed_taint(resting, history);
  Time soonest = kUnknownTime;
  for (size_t i = 0; i < taints.size(); ++i) {
    Time came = history.arrival_of(taints[i]).latest;
    // A swap does not start the outage again.
    if (i == oldest && !run.empty()) came = std::min(came, run.front().since);
    const Time start = std::max(came, not_before(pod, situation.now));
    soonest = std::min(soonest, end_of(start, countdown(tolerations, taints[i]).after));
  }
  return soonest;
}

Time start_of_max(const LivePod& pod, const Situation& situation) {
  if (situation.max.is_never()) return kUnknownTime;
  const TaintHistory history = situation.history();
  const auto run = managed_run(history, situation);
  if (run.empty()) return kUnknownTime;
  return std::max({run.front().since, not_before(pod, situation.now),
                   situation.controller_started + kClockSkew});
}

Time end_of_max(const LivePod& pod, const Situation& situation) {
  const Time start = start_of_max(pod, situation);
  const auto retimed = retimed_timer(pod, situation.now);
  if (start == kUnknownTime || (retimed && retimed->armed >= start)) return kUnknownTime;
  const Tolerations tolerations = settled_tolerations(pod.settings);
  EvictAfter allowed = situation.max;
  const TaintHistory history = situation.history();
  for (const TaintPeriod& period : managed_run(history, situation)) {
    for (const std::string& key : situation.managed_taints) {
      if (!period.seen || contains(period.taints, key, &Taint::key))
        allowed = std::max(allowed, longest_time_for(tolerations, key));
    }
  }
  return end_of(start, allowed);
}

std::optional<Time> aim_of_retime(const LivePod& pod, const Situation& situation) {
  const auto& retime = pod.settings.state->retime;
  if (!retime) return std::nullopt;
  const Tolerations resting = resting_tolerations(pod.settings);
  if (!situation.timer_for(resting).runs()) return std::nullopt;
  const Time recorded = std::min(
      retime->deadline, furthest_deadline(std::min(retime->at, situation.now), resting, situation));
  return std::max(recorded, promised_deadline(pod, resting, situation));
}

Tolerations settled_tolerations(const EvictionSettings& settings) {
  const State& state = *settings.state;
  return state.retime && !state.any_hold() ? resting_tolerations(settings) : settings.tolerations;
}

bool is_evicted_by(const LivePod& pod, std::span<const Taint> taints) {
  return !pod.facts.too_many_tolerations &&
         !countdown(settled_tolerations(pod.settings), taints).after.is_never();
}

}  // namespace reprieve
