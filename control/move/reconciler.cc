#include "control/move/reconciler.h"

#include <utility>

#include "control/move/change_events.h"

namespace reprieve {

Reconciler::Reconciler(LeaderView& leader, FairMutex& mutex, ReconcilerHooks hooks)
    : leader_(leader),
      mutex_(mutex),
      hooks_(std::move(hooks)),
      core_(leader, hooks_, Clock::now()),
      mover_(leader.api, {.events_in = "", .yields = true, .finished = [this](const Outcome& each) {
                            finished(each);
                          }}) {}

bool Reconciler::step() {
  const bool more = core_.look(Clock::now());
  while (mover_.has_room()) {
    auto change = core_.next_change(Clock::now());
    if (!change) break;
    const auto plan = [this, unlocked = std::move(change->plan)](const LivePod& pod,
                                                                 const NodeRef& node) {
      const std::lock_guard lock(mutex_);
      return unlocked(pod, node);
    };
    mover_.add(std::move(change->pod), std::move(change->node), plan, change->urgent);
  }
  return more;
}

void Reconciler::finished(const Outcome& outcome) {
  using enum Outcome::Result;
  try {
    if (outcome.first_written != 0) leave_event(leader_.api, outcome, leader_.workers.stop());
  } catch (const std::exception& error) {
    hooks_.trouble("no Event for " + outcome.pod.key() + ": " + error.what());
  }
  if (outcome.result != kAlready && outcome.result != kLeftAlone) hooks_.finished(outcome);
  const std::lock_guard lock(mutex_);
  core_.done(outcome.pod.key(), Clock::now());
  leader_.workers.wake();
}

}  // namespace reprieve
