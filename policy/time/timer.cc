#include "policy/time/timer.h"

#include <algorithm>

#include "policy/time/recorded_deadline.h"

namespace reprieve {
namespace {

void allow_for(PossibleTimer& timer, EvictAfter length) {
  timer.shortest = std::min(timer.shortest, length);
  timer.longest = std::max(timer.longest, length);
}

void doubt(PossibleTimer& timer, Doubt why) { timer.why = std::max(timer.why, why); }

// The first taint starts the timer, and of those that are there at that moment the shortest wins.
PossibleTimer timer_from_taints(const Tolerations& tolerations, Interval start, Time floor,
                                const Situation& situation) {
  PossibleTimer timer{{std::max(start.earliest, floor), std::max(start.latest, floor)},
                      EvictAfter::never(),
                      EvictAfter(0)};
  EvictAfter at_most = EvictAfter::never();
  for (const Taint& taint : situation.taints()) {
    const Countdown own = countdown(tolerations, taint);
    if (!own.runs()) continue;
    const Interval came = arrival_of(taint, situation);
    if (came.earliest <= timer.start.latest) allow_for(timer, own.after);
    if (came.latest < floor) at_most = std::min(at_most, own.after);
  }
  timer.longest = std::min(timer.longest, at_most);
  if (timer.shortest > timer.longest)
    timer.shortest = timer.longest = countdown(tolerations, situation.taints()).after;
  if (timer.start.earliest != timer.start.latest) doubt(timer, Doubt::kClockSkew);
  if (timer.shortest != timer.longest) doubt(timer, Doubt::kOtherTaint);
  return timer;
}

void allow_for_gone_taints(PossibleTimer& timer, const TaintRun& run, Time floor) {
  const PossibleTimer before = timer;
  for (const EvictAfter length : run.gone) {
    timer.start.earliest = floor;
    // With the present taint there from the start, another could only have shortened the timer.
    allow_for(timer, run.start.latest < floor ? std::min(length, timer.longest) : length);
  }
  if (timer != before) doubt(timer, Doubt::kOtherTaint);
}

// A hold does not cover out-of-service, so that timer may be older than the release.
void allow_for_fence(PossibleTimer& timer, const LivePod& pod, const Tolerations& tolerations,
                     const Situation& situation) {
  for (const Taint& taint : situation.taints()) {
    const Countdown own = countdown(tolerations, taint);
    if (taint.key != kOutOfService || !own.runs()) continue;
    const Time start = std::max(arrival_of(taint, situation).earliest, pod.status.scheduled);
    if (start >= timer.start.earliest) continue;
    timer.start.earliest = start;
    allow_for(timer, own.after);
    doubt(timer, Doubt::kEdited);
  }
}

// A running timer ignores an edit, and the value that it started from is then lost.
void allow_for_any(PossibleTimer& timer) {
  allow_for(timer, EvictAfter(0));
  allow_for(timer, EvictAfter::never());
  doubt(timer, Doubt::kEdited);
}

void allow_for_edits(PossibleTimer& timer, const LivePod& pod, Time now) {
  const auto moved = moved_timer(pod, now);
  const Time explained = std::max(timer.start.earliest, moved ? moved->restored : 0);
  // Admission dates an edit in the state, but only if the annotations have room for that.
  if (!pod.status.edits_tracked || !pod.has_room_for_dates() ||
      pod.status.tolerations_written > explained + kSameMoment ||
      pod.settings.state->edited >= explained) {
    allow_for_any(timer);
  }
}

std::optional<PossibleTimer> timer_from_record(const Tolerations& tolerations, Time floor,
                                               const Situation& situation) {
  const auto run =
      situation.record ? recorded_run(tolerations, floor, *situation.record) : std::nullopt;
  if (!run || !run->exact) return std::nullopt;
  const Doubt why = run->shortest == run->longest ? Doubt::kNone : Doubt::kOtherTaint;
  return PossibleTimer{{run->start, run->start}, run->shortest, run->longest, why};
}

PossibleTimer timer_from_node(const Tolerations& tolerations, const TaintRun& run, Time floor,
                              const Situation& situation) {
  PossibleTimer timer = timer_from_taints(tolerations, run.start, floor, situation);
  allow_for_gone_taints(timer, run, floor);
  return timer;
}

}  // namespace

Time last_edit(const LivePod& pod) {
  return std::max(pod.status.tolerations_written, pod.settings.state->edited.value_or(0));
}

Tolerations timing_tolerations(const LivePod& pod) {
  const auto& move = pod.settings.state->move;
  Tolerations tolerations = pod.settings.tolerations;
  if (!move) return tolerations;
  const Tolerations resting = resting_tolerations(pod.settings);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    auto& seconds = tolerations[i].seconds;
    if (!seconds || seconds != move->passing_seconds()) continue;
    seconds = move->phase == Move::Phase::kArmed ? resting[i].seconds : std::nullopt;
  }
  return tolerations;
}

std::optional<MovedTimer> moved_timer(const LivePod& pod, Time now) {
  const State& state = *pod.settings.state;
  std::optional<MovedTimer> moved = state.moved;
  if (const auto& move = state.move) {
    moved = move->phase == Move::Phase::kArmed
                ? std::optional(MovedTimer{move->at, move->at, move->deadline})
                : std::nullopt;
  }
  if (!moved || moved->armed > now + kClockSkew) return std::nullopt;
  // A deadline that had passed gave a timer of no length.
  return MovedTimer{moved->armed, std::clamp(moved->restored, moved->armed, now + kClockSkew),
                    std::max(moved->deadline, moved->armed)};
}

PossibleTimer possible_timer(const LivePod& pod, const Tolerations& tolerations,
                             const TaintRun& run, const Situation& situation) {
  const auto moved = moved_timer(pod, situation.now);
  const Time floor = std::max(not_before(pod, situation.now), moved ? moved->armed : 0);
  const auto recorded = timer_from_record(tolerations, floor, situation);
  PossibleTimer timer = recorded ? *recorded : timer_from_node(tolerations, run, floor, situation);
  allow_for_fence(timer, pod, tolerations, situation);
  if (run.undated && timer.start.earliest != timer.start.latest) doubt(timer, Doubt::kNoTimeAdded);
  allow_for_edits(timer, pod, situation.now);
  return timer;
}

}  // namespace reprieve
