#include "policy/timing/timer.h"

#include <algorithm>

#include "policy/timing/deadline.h"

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

void allow_for_gone_taints(PossibleTimer& timer, const TaintRun& outage, Time floor) {
  const PossibleTimer before = timer;
  for (const EvictAfter length : outage.gone) {
    timer.start.earliest = floor;
    // With the present taint there from the start, another could only have shortened the timer.
    allow_for(timer, outage.start.latest < floor ? std::min(length, timer.longest) : length);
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
  // `edited` is written only under a running timer, and needs room.
  if (!pod.status.edits_tracked || !pod.has_room_for_dates() ||
      pod.status.tolerations_written > explained + kSameMoment ||
      pod.settings.state->edited >= explained) {
    allow_for_any(timer);
  }
}

PossibleTimer unseen_timer(const LivePod& pod, const Tolerations& tolerations,
                           const TaintRun& outage, const Situation& situation) {
  const auto moved = moved_timer(pod, situation.now);
  const Time floor = std::max(not_before(pod, situation.now), moved ? moved->armed : 0);
  PossibleTimer timer = timer_from_taints(tolerations, outage.start, floor, situation);
  allow_for_gone_taints(timer, outage, floor);
  allow_for_fence(timer, pod, tolerations, situation);
  if (outage.undated && timer.start.earliest != timer.start.latest)
    doubt(timer, Doubt::kNoTimeAdded);
  allow_for_edits(timer, pod, situation.now);
  return timer;
}

// The watcher has just seen the write that brought the first taint.
Interval seen_arrival(const TaintRun& outage, const Situation& situation) {
  const Time written = situation.node->taints_written;
  const bool exact = outage.start.earliest == outage.start.latest;
  return exact || written == 0 ? outage.start : Interval{written, written};
}

// The pod had no timer when it was last seen, so no earlier taint can have started this one.
PossibleTimer new_timer(const LivePod& pod, const Tolerations& tolerations, const TaintRun& outage,
                        bool by_taint, const Situation& situation) {
  const Time floor = not_before(pod, situation.now);
  if (by_taint) {
    PossibleTimer timer =
        timer_from_taints(tolerations, seen_arrival(outage, situation), floor, situation);
    if (outage.undated && timer.why == Doubt::kClockSkew) timer.why = Doubt::kNoTimeAdded;
    allow_for_edits(timer, pod, situation.now);
    return timer;
  }
  const Time written =
      std::clamp(pod.status.tolerations_written, floor, std::max(floor, situation.now));
  const EvictAfter length = countdown(tolerations, situation.taints()).after;
  PossibleTimer timer{{written, written}, length, length};
  // The watch may lag, and a tenant may have written managedFields.
  if (situation.now > written + kSameMoment || !pod.has_room_for_dates()) {
    timer.start.latest = situation.now;
    doubt(timer, Doubt::kEdited);
    if (situation.node->taints_written >= written) {
      const PossibleTimer unseen = unseen_timer(pod, tolerations, outage, situation);
      for (const EvictAfter other : {unseen.shortest, unseen.longest}) allow_for(timer, other);
    }
  }
  // A probe's timer is not seen as one.
  if (const State& state = *pod.settings.state; state.edited && state.edited == state.released)
    allow_for_any(timer);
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
                             const TaintRun& outage, const Situation& situation) {
  const auto& seen = situation.seen;
  if (!seen_start(pod, situation) || !seen->timer || seen->pod_hash != pod_hash(pod))
    return unseen_timer(pod, tolerations, outage, situation);
  if (!seen->timer->longest.is_never()) return *seen->timer;
  // A watcher must not wait for ever on a pod whose deadline `status` takes for known.
  const PossibleTimer unseen = unseen_timer(pod, tolerations, outage, situation);
  return unseen.longest.is_never() ? *seen->timer : unseen;
}

Sighting observe(const std::optional<Sighting>& before, const LivePod& pod,
                 const Situation& situation) {
  Sighting next{node_hash(pod, situation), pod_hash(pod)};
  if (std::ranges::none_of(situation.taints(), &Taint::evicts)) return next;
  const bool by_taint = before && before->node_hash != next.node_hash;
  const bool by_edit = before && before->pod_hash != next.pod_hash;

  if (const auto run = taint_run_of(pod, resting_tolerations(pod.settings), situation)) {
    const Interval unseen{run->gone.empty() ? run->start.earliest : 0, run->start.latest};
    next.outage = before && before->outage ? before->outage
                  : by_taint               ? seen_arrival(*run, situation)
                                           : unseen;
  }
  const Tolerations tolerations = timing_tolerations(pod);
  const auto outage = taint_run_of(pod, tolerations, situation);
  if (!outage) return next;
  if (!before || (!before->timer && by_taint == by_edit)) {
    next.timer = unseen_timer(pod, tolerations, *outage, situation);
  } else if (!before->timer) {
    next.timer = new_timer(pod, tolerations, *outage, by_taint, situation);
  } else {
    next.timer = before->timer;
    next.eviction_tried = before->eviction_tried;
    // Pods and nodes have a watch each, so an edit that is seen later may have come first.
    if (by_edit && (pod.status.tolerations_written <= next.timer->start.latest + kSameMoment)) {
      allow_for(*next.timer, countdown(tolerations, situation.taints()).after);
      next.timer->start.latest = std::max(next.timer->start.latest,
                                          std::min(not_before(pod, situation.now), situation.now));
      if (next.timer != before->timer) doubt(*next.timer, Doubt::kEdited);
    }
    // So may a change of the taints.
    const Time tainted = situation.node->taints_written;
    if (by_taint && tainted != 0 && tainted <= next.timer->start.latest + kSameMoment) {
      allow_for(*next.timer, countdown(tolerations, situation.taints()).after);
      if (next.timer != before->timer) doubt(*next.timer, Doubt::kOtherTaint);
    }
  }
  // A taint that times the pod during a probe finds the probe's timer running.
  const auto& move = pod.settings.state->move;
  if (move && move->phase == Move::Phase::kProbing) allow_for_any(*next.timer);
  // The record of a move can be lost, and the timer that it armed stands. Only seconds that the pod
  // really had can lengthen it.
  if (move && move->phase == Move::Phase::kArmed)
    allow_for(*next.timer, countdown(pod.settings.tolerations, situation.taints()).after);
  if (const auto moved = moved_timer(pod, situation.now);
      moved && next.timer->start.earliest <= moved->restored + kSameMoment) {
    const Time remainder = std::max<Time>(moved->deadline - next.timer->start.latest, 0);
    next.timer->shortest = std::min(next.timer->shortest, EvictAfter(remainder));
  }
  next.eviction_tried = std::max(next.eviction_tried, pod.status.eviction_tried);
  return next;
}

}  // namespace reprieve
