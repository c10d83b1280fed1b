// Every transition of a pod's TimerState, and who may make which. A retime has three steps: cancel
// the timer, arm a new one, and restore the tolerations. An unconfirmed cancel is probed and
// repeated. docs/internals/eviction-timer.md says why.
#pragma once

#include <functional>

#include "policy/time/deadline.h"

namespace reprieve {

// Records who holds the pod. A hold ends any retime, and time counts afresh from a release.
void set_holds(TimerState& state, bool by_person, bool by_policy, Time now);
// Writes `reprieve/evict: "false"`, or removes that annotation, and records the hold or its end.
void set_persons_hold(Draft& draft, bool held, Time now);

// Dates a write that finds no timer running. The pod's next timer starts from the new times.
void note_no_timer(TimerState& state, Time now);
// Dates a write that a running timer may have ignored. managedFields do not show admission's edits.
inline void note_edit(TimerState& state, Time now) { state.edited = now; }
// Whether this write ends a hold, or ends a retime that has not armed a timer. If a timer is
// running all the same, because it could not be cancelled, the write needs `note_edit`.
bool lets_go(const TimerState& before, const TimerState& after);

// The deadline for a pod that gets new tolerations while its timer runs or is being retimed.
struct NewDeadline {
  Time deadline = 0;
  bool shorter = false;  // Less time is asked for than the pod had.
  // More is asked for, but the running timer may end later still: it is unknown, or past `max`.
  bool unsure = false;

  bool may_be_earlier() const { return shorter || unsure; }
};
// Asking for longer never shortens. `tolerations` must give the pod a timer.
NewDeadline new_deadline(const LivePod& pod, const Tolerations& tolerations,
                         const Situation& situation);

// Makes every toleration forever, and records where the timer is going.
EvictionSettings cancel_timer(Draft draft, Time deadline, Time now,
                              Retime::Phase phase = Retime::Phase::kCancelled);
// Starts a timer too long to fire, so that there is one to cancel.
EvictionSettings probe_timer(const Draft& draft, Time deadline, const Situation& situation);
// Starts a timer with the time that remains.
EvictionSettings arm_timer(const Draft& draft, Time deadline, const Situation& situation);
// Ends the retime. The full times come back, which a timer that it armed ignores.
void end_retime(TimerState& state, Time now);
EvictionSettings restore_times(Draft draft, Time now);
// Whether an update only gives back the times that a hold or a retime took off. That is not allowed
// during a probe, whose long timer would keep running, unless the node is `fenced`: then nothing
// can cancel that timer.
bool gives_times_back(const EvictionSettings& before, const EvictionSettings& after, bool fenced);

// Who sent an update, and under which rule.
struct Sender {
  Time now = 0;
  bool wants_hold = false;
  bool rule_holds = false;
  // Whether no `max` binds this user. It is asked only if the answer matters.
  std::function<bool()> unbound;
};

// The state that an update may store, given the state that it sent. Dates are recomputed, so that a
// stale or forged copy is not believed. A step of a retime is kept, for `needs_verb` to judge.
TimerState next_timer_state(const TimerState& before, const TimerState& sent, const Sender& sender);

// Whether this transition needs the verb `reprieve`. Anyone may request a retime that the
// reconciler will finish, as long as its deadline does not pass `max`.
bool needs_verb(const TimerState& before, const TimerState& after, bool rearms);
bool passes_max(const LivePod& before, const Draft& after, const Situation& situation);

}  // namespace reprieve
