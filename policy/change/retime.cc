#include "policy/change/retime.h"

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

using Phase = Retime::Phase;

EvictionSettings start_timer(const Draft& draft, Phase phase, Time deadline,
                             const Situation& situation) {
  EvictionSettings out = cancel_timer(draft, deadline, situation.now, phase);
  if (situation.node == nullptr) return out;
  Taints timed = situation.node->taints;
  // A swap must not cancel the new timer.
  if (situation.node->has_builtin_taint()) {
    for (const auto key : kBuiltinTaints) timed.push_back(typical_taint(key));
  }
  for (const Taint& taint : timed) {
    if (taint.key == kOutOfService || !countdown(draft.resting.tolerations, taint).runs()) continue;
    // If the limits made a toleration keep its seconds through the cancel, leave them as they are.
    auto& seconds = out.tolerations[*first_match(out.tolerations, taint)].seconds;
    if (!seconds) seconds = Retime{phase, situation.now, deadline}.passing_seconds();
  }
  return out;
}

// A timer is started only after a cancel, and no step is dated ahead.
bool is_legal_step(const TimerState& before, const Retime& step, Time now) {
  const bool starts_timer = step.phase == Phase::kProbing || step.phase == Phase::kArmed;
  return (before.retime || !starts_timer) && step.at <= now + kClockSkew;
}

// Keeps the sender's date for a write if it is within a second of now, since admission can be
// called twice for one write.
Time date_of(const TimerState& sent, Time now) {
  const Time own = sent.retimed ? sent.retimed->restored : sent.released.value_or(0);
  return std::abs(own - now) <= kSameMoment ? own : now;
}

}  // namespace

void set_holds(TimerState& state, bool by_person, bool by_policy, Time now) {
  if (by_person || by_policy) {
    state = {.held = by_person, .held_by_policy = by_policy, .edited = state.edited};
  } else if (state.any_hold()) {
    note_no_timer(state, now);
  }
}

void set_persons_hold(Draft& draft, bool held, Time now) {
  if (!held) draft.resting.evict.reset();
  if (held && draft.resting.wants_hold() != true) draft.resting.evict = "false";
  set_holds(draft.state, held, draft.state.held_by_policy, now);
}

void note_no_timer(TimerState& state, Time now) { state = {.released = now}; }

bool lets_go(const TimerState& before, const TimerState& after) {
  return before.suspended() && !after.suspended() && !after.retimed;
}

NewDeadline new_deadline(const LivePod& pod, const Tolerations& tolerations,
                         const Situation& situation) {
  const EvictAfter had = situation.timer_for(resting_tolerations(pod.settings)).after;
  NewDeadline next{promised_deadline(pod, tolerations, situation),
                   situation.timer_for(tolerations).after < had};
  if (next.shorter) return next;
  next.deadline = std::max(next.deadline, aim_of_retime(pod, situation).value_or(0));
  if (const auto running = deadline_of(pod, situation)) {
    next.unsure = running->latest == kUnknownTime;
    next.deadline = std::max(next.deadline, next.unsure ? running->nominal : running->latest);
    // A controller manager may have restarted unseen, and just now.
    if (next.unsure || running->overdue(situation.now)) {
      next.deadline = std::max(next.deadline, situation.now + had.seconds());
    }
  }
  const Time furthest = furthest_deadline(situation.now, tolerations, situation);
  next.unsure = next.unsure || next.deadline - kSameMoment > furthest;
  next.deadline = std::min(next.deadline, furthest);
  return next;
}

EvictionSettings cancel_timer(Draft draft, Time deadline, Time now, Retime::Phase phase) {
  draft.state.retime = {phase, now, deadline};
  draft.state.retimed.reset();
  return std::move(draft).settings();
}

EvictionSettings probe_timer(const Draft& draft, Time deadline, const Situation& situation) {
  return start_timer(draft, Phase::kProbing, deadline, situation);
}

EvictionSettings arm_timer(const Draft& draft, Time deadline, const Situation& situation) {
  EvictionSettings armed = start_timer(draft, Phase::kArmed, deadline, situation);
  if (draft.limits.faults_in(armed.tolerations) == 0) return armed;
  // The API server drops an entry unless it is longer than a wildcard that has kept its seconds.
  for (const Toleration& entry : cancel_timer(draft, deadline, situation.now).tolerations) {
    if (entry.seconds)
      deadline = std::max(deadline, situation.now + std::min(*entry.seconds, kMaxSeconds) + 1);
  }
  return start_timer(draft, Phase::kArmed, deadline, situation);
}

void end_retime(TimerState& state, Time now) {
  const auto retime = std::exchange(state.retime, std::nullopt);
  if (retime && retime->phase == Phase::kArmed) {
    state.retimed = {retime->at, now, retime->deadline};
  } else if (retime) {
    note_no_timer(state, now);
  }
}

EvictionSettings restore_times(Draft draft, Time now) {
  end_retime(draft.state, now);
  return std::move(draft).settings();
}

bool gives_times_back(const EvictionSettings& before, const EvictionSettings& after, bool fenced) {
  const auto& retime = before.state->retime;
  return before.state->suspended() && (fenced || !retime || retime->phase != Phase::kProbing) &&
         resting_tolerations(before) == after.tolerations;
}

TimerState next_timer_state(const TimerState& before, const TimerState& sent,
                            const Sender& sender) {
  const Time now = date_of(sent, sender.now);
  const bool by_policy = sent.held_by_policy == before.held_by_policy ||
                                 sent.held_by_policy == sender.rule_holds || sender.unbound()
                             ? sent.held_by_policy
                             : before.held_by_policy;
  TimerState next = before;
  set_holds(next, sender.wants_hold, by_policy, now);
  if (next.any_hold() || (sent.retime && sent.retime == before.retime)) return next;
  if (!sent.retime) {
    const bool found_no_timer = !sent.retimed && sent.released == now;
    if (next == sent || !(found_no_timer || next.retime) || !sender.unbound()) return next;
    end_retime(next, now);
    if (found_no_timer) note_no_timer(next, now);
    return next;
  }
  next.retimed.reset();
  next.retime = is_legal_step(before, *sent.retime, sender.now)
                    ? *sent.retime
                    : Retime{Phase::kRequested, sender.now, sent.retime->deadline};
  return next;
}

bool needs_verb(const TimerState& before, const TimerState& after, bool rearms) {
  if (after.any_hold()) return false;
  if (after.retime) {
    const bool will_be_finished =
        after.retime->phase == Phase::kRequested && (rearms || before.retime);
    return after.retime != before.retime && !will_be_finished;
  }
  return after.retimed && after.retimed != before.retimed;
}

bool passes_max(const LivePod& before, const Draft& after, const Situation& situation) {
  const Tolerations& tolerations = after.resting.tolerations;
  const Countdown timer = situation.timer_for(tolerations);
  if (!timer.runs() || situation.max.is_never()) return false;
  // The deadline has passed. Repeated edits must not keep the retime from ever being armed.
  const auto had_aim = aim_of_retime(before, situation);
  if (had_aim && *had_aim <= situation.now) return true;
  const auto running = deadline_of(before, situation);
  // A retime cannot end before it begins, whatever it aims at.
  const bool was_due = running && running->latest < situation.now;
  const Time aim = std::max(after.state.retime->deadline, was_due ? situation.now : 0);
  if (aim <= had_aim.value_or(running ? running->earliest : 0)) return false;
  const Time began = earliest_start(before, tolerations, situation);
  return aim > began + std::max(situation.max, timer.after).seconds() + 2 * kClockSkew;
}

}  // namespace reprieve
