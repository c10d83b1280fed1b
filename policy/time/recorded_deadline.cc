#include "policy/time/recorded_deadline.h"

#include <algorithm>

#include "policy/time/deadline.h"
#include "policy/time/flaps.h"
#include "policy/time/timer.h"

namespace reprieve {
namespace {

Doubt doubt_unless(bool seen) { return seen ? Doubt::kNone : Doubt::kArrivalUnseen; }

// Ignores the taints that are not tolerated: those evict at once, and start no timer.
EvictAfter time_in(const TaintPeriod& period, std::span<const Toleration> tolerations) {
  Taints tolerated = period.taints;
  std::erase_if(tolerated, [&](const Taint& taint) { return !first_match(tolerations, taint); });
  return countdown(tolerations, tolerated).after;
}

// The first of the newest periods that all pass the test. The number of periods if the newest
// fails.
template <typename Test>
size_t first_of_run(const Outage& record, Test passes) {
  size_t first = record.periods.size();
  while (first > 0 && passes(record.periods[first - 1])) {
    if (!record.periods[--first].seen) break;
  }
  return first;
}

// When nobody saw the taints come, any of them may have come first and started the timer. So may
// the built-in taint that the node controller has since swapped for the other.
EvictAfter longest_unseen_time(const LivePod& pod, const Tolerations& tolerations,
                               const TaintPeriod& period, const Node& node) {
  EvictAfter longest;
  const auto allow_for = [&](const Taint& taint) {
    if (const Countdown own = countdown(tolerations, taint); own.runs())
      longest = std::max(longest, own.after);
  };
  for (const Taint& taint : period.taints) {
    allow_for(taint);
    if (!is_builtin(taint.key) || !may_be_swapped_in(taint, pod, node)) continue;
    for (const auto key : kBuiltinTaints) allow_for(typical_taint(key));
  }
  return longest;
}

Time counts_from(const LivePod& pod, const Situation& situation) {
  const Time restart = situation.timekeeper == Timekeeper::kController
                           ? situation.controller_started + kClockSkew
                           : 0;
  return std::max({not_before(pod, situation.now), kept_for(pod, situation).start, restart});
}

// `max` after the run of managed taints began, or after `from` if that is later. Only a user with
// the verb `reprieve` gets a longer toleration for a managed taint past admission, so such a
// toleration stretches the bound. One for any other taint does not. Once a managed taint is there,
// only such a user can move the timer either, so a move at `moved_at` has a looser bound.
Time bound_of(const Tolerations& tolerations, Time from, Time moved_at,
              const Situation& situation) {
  if (situation.max.is_never()) return kUnknownTime;
  const auto is_bounded = [&](const Taint& taint) {
    return std::ranges::count(situation.managed_taints, taint.key) > 0 &&
           countdown(tolerations, taint).runs();
  };
  const auto& periods = situation.record->periods;
  const size_t first = first_of_run(*situation.record, [&](const TaintPeriod& period) {
    return std::ranges::any_of(period.taints, is_bounded);
  });
  if (first == periods.size()) return kUnknownTime;
  if (moved_at >= periods[first].since) return furthest_deadline(moved_at, tolerations, situation);
  EvictAfter allowed = situation.max;
  for (const TaintPeriod& period : std::span(periods).subspan(first)) {
    for (const Taint& taint : period.taints) {
      if (is_bounded(taint)) allowed = std::max(allowed, countdown(tolerations, taint).after);
    }
  }
  return std::max(periods[first].since, from) + allowed.seconds();
}

// When the last step of a move was written, and where the move leads.
struct MoveAim {
  Time at = 0;
  Time deadline = 0;
};

std::optional<MoveAim> last_move(const LivePod& pod, const Situation& situation) {
  if (const auto& move = pod.settings.state->move) {
    return MoveAim{std::min(move->at, situation.now),
                   aim_of_move(pod, situation).value_or(move->deadline)};
  }
  const auto moved = moved_timer(pod, situation.now);
  return moved ? std::optional(MoveAim{moved->armed, moved->deadline}) : std::nullopt;
}

// The present taint that has timed the pod for longest.
size_t oldest_timed_taint(const Tolerations& tolerations, const Situation& situation) {
  const auto taints = situation.taints();
  const auto rank = [&](const Taint& taint) {
    const Countdown own = countdown(tolerations, taint);
    return std::pair(own.runs() ? arrival_period(taint, *situation.record).since : kUnknownTime,
                     own.after);
  };
  return std::ranges::min_element(taints, {}, rank) - taints.begin();
}

// No hold or move may put off an eviction by out-of-service.
void allow_for_fence(RecordedDeadline& deadline, const LivePod& pod, const Tolerations& tolerations,
                     bool moved, const Situation& situation) {
  const auto taints = situation.taints();
  for (size_t i = 0; i < taints.size(); ++i) {
    const Countdown own = countdown(tolerations, taints[i]);
    if (taints[i].key != kOutOfService || !own.runs()) continue;
    const TaintPeriod& came = arrival_period(taints[i], *situation.record);
    const Time due = std::max(came.since, pod.status.scheduled) + own.after.seconds();
    const bool released_since = pod.settings.state->released > came.since;
    if (due < deadline.due && (moved || released_since))
      deadline = {due, doubt_unless(came.seen), i, first_match(tolerations, taints[i])};
  }
}

std::optional<RecordedDeadline> timed_deadline(const LivePod& pod, const Tolerations& tolerations,
                                               const Situation& situation) {
  const Outage& record = *situation.record;
  const Time from = counts_from(pod, situation);
  const auto run = recorded_run(tolerations, from, record);
  if (!run) return std::nullopt;
  const EvictAfter time =
      run->exact ? run->longest
                 : longest_unseen_time(pod, tolerations, record.periods[run->first_period],
                                       *situation.node);
  const size_t taint = oldest_timed_taint(tolerations, situation);
  RecordedDeadline deadline{run->start + time.seconds(), doubt_unless(run->exact), taint,
                            first_match(tolerations, situation.taints()[taint])};
  if (run->exact && run->shortest != run->longest) deadline.why = Doubt::kOtherTaint;

  // A move or an edit counts only for the run in which it was made. If that is in doubt, the later
  // deadline stands.
  const auto may_be_in_run = [&](Time at) { return at >= run->start || !run->exact; };
  const auto move = last_move(pod, situation);
  const bool moved = move && (may_be_in_run(move->at) || pod.settings.state->move);
  if (moved) {
    const bool surely = move->at > run->start;
    deadline.due = surely ? move->deadline : std::max(deadline.due, move->deadline);
    if (surely) deadline.why = Doubt::kNone;
  }
  if (const KeptTime kept = kept_for(pod, situation);
      may_be_in_run(kept.edited) && (!moved || kept.edited >= move->at)) {
    deadline.due = std::max(deadline.due, kept.deadline);
  }
  deadline.due =
      std::min(deadline.due, bound_of(tolerations, from, moved ? move->at : 0, situation));
  // Whoever moved or edited the timer in this run was told of a deadline, and that one stands.
  if (!moved && run->exact && !record.kept.contains(pod.uid)) {
    const Time due = flaps_add_up(time, *run, from, tolerations, situation);
    deadline.by_flaps = due < deadline.due;
    deadline.due = std::min(deadline.due, due);
  }
  allow_for_fence(deadline, pod, tolerations, moved, situation);
  return deadline;
}

}  // namespace

Tolerations settled_tolerations(const EvictionSettings& settings) {
  const State& state = *settings.state;
  return state.move && !state.any_hold() ? resting_tolerations(settings) : settings.tolerations;
}

KeptTime kept_for(const LivePod& pod, const Situation& situation) {
  if (!situation.record) return {};
  const auto found = situation.record->kept.find(pod.uid);
  return found == situation.record->kept.end() ? KeptTime() : found->second;
}

bool is_evicted_by(const LivePod& pod, std::span<const Taint> taints) {
  return !pod.facts.too_many_tolerations &&
         !countdown(settled_tolerations(pod.settings), taints).after.is_never();
}

const TaintPeriod& arrival_period(const Taint& taint, const Outage& record) {
  const size_t first = first_of_run(record, [&](const TaintPeriod& period) {
    return std::ranges::any_of(period.taints, [&](const Taint& other) {
      return other.key == taint.key && other.value == taint.value;
    });
  });
  return record.periods.at(first);
}

std::optional<RecordedRun> recorded_run(std::span<const Toleration> tolerations, Time not_before,
                                        const Outage& record) {
  const auto& periods = record.periods;
  const size_t first = first_of_run(
      record, [&](const TaintPeriod& period) { return !time_in(period, tolerations).is_never(); });
  if (first == periods.size()) return std::nullopt;
  const Time began = periods[first].since;
  RecordedRun run{.began = began,
                  .start = std::max(began, not_before),
                  .exact = periods[first].seen || not_before > began,
                  .first_period = first};
  for (size_t i = first; i < periods.size() && periods[i].since <= run.start; ++i) {
    if (i + 1 < periods.size() && periods[i + 1].since < run.start) continue;
    const EvictAfter time = time_in(periods[i], tolerations);
    run.shortest = std::min(run.shortest, time);
    run.longest = std::max(run.longest, time);
    // The record does know the order of its own periods.
    if (not_before < began) break;
  }
  return run;
}

std::optional<RecordedDeadline> recorded_deadline(const LivePod& pod, const Situation& situation) {
  if (pod.facts.too_many_tolerations) return std::nullopt;
  const Tolerations tolerations = settled_tolerations(pod.settings);
  auto deadline = timed_deadline(pod, tolerations, situation);
  const auto taints = situation.taints();
  for (size_t i = 0; i < taints.size(); ++i) {
    if (countdown(tolerations, taints[i]).tolerated) continue;
    const TaintPeriod& came = arrival_period(taints[i], *situation.record);
    const RecordedDeadline at_once{std::max(came.since, pod.status.scheduled),
                                   doubt_unless(came.seen || pod.status.scheduled > came.since), i};
    if (!deadline || at_once.due < deadline->due) {
      deadline = at_once;
    } else if (deadline->toleration) {
      deadline = {deadline->due, deadline->why, i, std::nullopt, deadline->by_flaps};
    }
  }
  return deadline;
}

Time recorded_end_of_max(const LivePod& pod, const Situation& situation) {
  const Tolerations of_no_time{{.op = std::string(kExists), .seconds = 0}};
  return bound_of(of_no_time, counts_from(pod, situation), 0, situation);
}

Time recorded_bound_of_move(const LivePod& pod, const Situation& situation) {
  const Move& move = *pod.settings.state->move;
  const Tolerations resting = resting_tolerations(pod.settings);
  const Time at = std::min(move.at, situation.now);
  // Anyone may ask the reconciler for a move.
  if (move.phase == Move::Phase::kRequested) return bound_of(resting, at, 0, situation);
  return bound_of(resting, counts_from(pod, situation), at, situation);
}

std::optional<KeptTime> time_to_keep(const LivePod& before, const LivePod& after,
                                     const Situation& situation) {
  const State& was = *before.settings.state;
  const State& is = *after.settings.state;
  const Tolerations old_tolerations = settled_tolerations(before.settings);
  const Tolerations tolerations = settled_tolerations(after.settings);
  const Time now = situation.now;

  // The edited pod is judged without what was kept for it so far.
  auto fresh = std::make_shared<Outage>(Outage{.periods = situation.record->periods});
  Situation afresh = situation;
  afresh.record = fresh;
  const auto shown = timed_deadline(after, tolerations, afresh);
  const bool is_moved = (is.move && is.move != was.move) || (is.moved && was.move);
  const bool is_released = is.released > was.released && not_before(after, now) == is.released;
  if (!shown || is_moved || is_released) return std::nullopt;

  const auto had = timed_deadline(before, old_tolerations, situation);
  if (!had) return KeptTime{.edited = now, .start = now};
  KeptTime kept{now, kept_for(before, situation).start, had->due};
  // After a move the state still has that move's deadline, so a longer time must be kept too.
  if (time_in(fresh->periods.back(), tolerations) >
      time_in(fresh->periods.back(), old_tolerations)) {
    const auto run = recorded_run(tolerations, counts_from(after, situation), *fresh);
    kept.deadline = std::max(kept.deadline, run->start + run->longest.seconds());
  }
  return kept.start != 0 || kept.deadline > shown->due ? std::optional(kept) : std::nullopt;
}

}  // namespace reprieve
