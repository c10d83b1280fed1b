#include "control/guard/guard_loop.h"

#include <utility>

namespace reprieve {

GuardLoop::GuardLoop(LeaderView& leader, const GuardHooks& hooks)
    : leader_(leader),
      hooks_(hooks),
      pauses_(leader, hooks),
      outages_(leader),
      pause_notes_(leader, pauses_),
      pauser_(leader, pauses_, hooks),
      fencer_(leader, pauses_, hooks),
      tainter_(leader, pauses_, hooks),
      due_(leader, pauses_, hooks),
      evictor_(leader, pauses_, due_, hooks) {
  ClusterView& view = leader.current();
  view.guard_installed = kUnknownTime;
  // Replicas may have been missing for any time before this one took the lead.
  if (leader.options.gate_fails_closed) view.gate_failed_until = view.now;
}

bool GuardLoop::step(Clock::time_point now) {
  read_install_time();
  const ClusterView& view = leader_.current();
  leader_.cache.outages().count_flaps(*view.policy, view.now);
  outages_.load();
  pauser_.step();
  fencer_.step();
  tainter_.step();
  bool more = false;
  if (leader_.cache.is_current() && outages_.is_ready()) {
    // The oldest deadline may be among the pods that have yet to be looked at.
    more = due_.look();
    if (!more) evictor_.step(now);
    if (const Time second = leader_.api.now();
        !more && std::exchange(last_counted_, second) != second) {
      Pauses wanted = pauses_.ledger().current(second);
      for (Pause& pause : wanted) pauser_.bring_up_to_date(pause);
      pauses_.write(wanted);
      std::erase_if(wanted, [&](const Pause& pause) { return !pause.in_force(second); });
      hooks_.counted(due_.queue().counts(), wanted);
    }
  }
  pause_notes_.step();
  pauses_.step();
  outages_.write(now);
  return more;
}

// The chart makes the Pause resource with the guard, and keeps it through upgrades.
void GuardLoop::read_install_time() {
  const Time now = leader_.api.now();
  if (now < next_install_read_) return;
  next_install_read_ = kUnknownTime;
  Call call = leader_.workers.one_try();
  call.path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/pauses.eviction.reprieve";
  leader_.workers.ask(
      [&api = leader_.api, call] {
        return JsonParser().parse(api.send(call).body)["metadata"]["creationTimestamp"].time();
      },
      [this, now](std::optional<Time> installed, const ApiError* failure) {
        if (failure != nullptr && failure->status() != 403 && failure->status() != 404) {
          next_install_read_ = now + 2;
        } else {
          leader_.current().guard_installed = installed.value_or(0);
        }
      });
}

}  // namespace reprieve
