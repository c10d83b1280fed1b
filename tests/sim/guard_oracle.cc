#include "tests/sim/guard_oracle.h"

#include <algorithm>

#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {

bool GuardOracle::is_evicted_by_taint(const StoredPod& pod) const {
  return pod.node && std::ranges::any_of(kKeys, [&](Key key) {
           const StoredNode& node = server_.node(*pod.node);
           if (node.find(key) == nullptr || (is_node_condition(key) && node.ready == "True"))
             return false;
           const bool timed_after_move =
               pod.recorded.moving() &&
               (times_.forged(pod.slot) || times_.least(pod.slot, key) != kForever);
           return timed_after_move || time_for(pod.tolerations, key) != kForever;
         });
}

bool GuardOracle::is_fenced_off(const StoredPod& pod) const {
  const Seconds time = time_for(pod.tolerations, kFenceKey);
  if (!pod.node || server_.node(*pod.node).find(kFenceKey) == nullptr || time == kForever)
    return false;
  // A running timer ignores an edit, so the seconds of an edited pod say nothing.
  return edited_.at(pod.slot) ||
         std::max(timers_.tainted_since(*pod.node, kFenceKey), pod.scheduled) + time <= scene_.now;
}

void GuardOracle::deleting(const StoredPod& pod, const Sender& sender) {
  const bool by_leader = sender.user.name == kLeader.name;
  // The gate fails open, and no delete can depend on a node or a Pause that has just changed.
  const bool unstoppable = by_leader ? sender.intent.raced || sender.intent.raced_pause
                                     : !server_.webhook_up && !scene_.setup.admission_policies;
  if (!scene_.setup.guard || unstoppable || sender.intent.way == Intent::Way::kByForce) return;
  const bool fenced = pod.node && server_.node(*pod.node).find(kFenceKey) != nullptr &&
                      time_for(pod.tolerations, kFenceKey) != kForever;
  if (server_.pauses.in_force_over(pod) && !fenced) {
    scene_.fail("guard/paused", "{} goes under a pause", pod.name());
  }
  // Of a pod that is only audited, or too large to read, the gate asks only whether it is paused.
  const bool gated = server_.webhook_up && server_.policy->spec.rule_for(pod).mode != "audit" &&
                     pod.tolerations.size() <= kMaxTolerations;
  if (!by_leader && !gated) return;
  if (!is_evicted_by_taint(pod))
    scene_.fail("guard/recovered", "{} goes, and no taint evicts it", pod.name());
  if (times_.forged(pod.slot) || scene_.failure) return;
  if (by_leader) return check_evictor(pod);
  check_gate(pod);
}

// The gate sees no history. Where a swap or an edit cannot be ruled out, a delete that is left over
// from an earlier outage looks like one that is due. Full annotations leave no room to date an
// edit.
void GuardOracle::check_gate(const StoredPod& pod) {
  if (edited_.at(pod.slot) || pod.filler > 0) return;
  Seconds least = std::max<Seconds>(time_on(pod.tolerations, server_.node(*pod.node)), 0);
  for (const Toleration& entry : pod.tolerations) least = std::min(least, time_of(entry));
  if (scene_.now - pod.scheduled < least) {
    scene_.fail("guard/gate-early", "{} goes before any of its tolerations can have run out",
                pod.name());
  }
}

void GuardOracle::check_evictor(const StoredPod& pod) {
  const StoredNode& node = server_.node(*pod.node);
  const bool at_once = time_on(pod.tolerations, node) == kUntolerated || is_fenced_off(pod);
  // The record of a longer timer may be a forgery, so none is believed past the max of today.
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  const bool past_max = rule.max != kForever && std::ranges::any_of(kKeys, [&](Key key) {
                          return rule.times[key] && node.find(key) != nullptr &&
                                 timers_.run_start(pod, key) + rule.max <= scene_.now;
                        });
  if (!at_once && !past_max && !timers_.is_beyond_knowing(pod.slot) &&
      scene_.now < timers_.own_time(pod)) {
    scene_.fail("guard/early", "{} is evicted, and was not due before {}", pod.name(),
                instant_text(timers_.own_time(pod)));
  }
  // The Lease lasts 15 s, and is dated by another clock.
  constexpr Seconds kUntilLeaseIsStale = 26;
  const bool only_conditions = std::ranges::all_of(
      kKeys, [&](Key key) { return is_node_condition(key) || node.find(key) == nullptr; });
  if (only_conditions &&
      scene_.now - server_.controller_down_since.value_or(scene_.now) > kUntilLeaseIsStale) {
    scene_.fail("guard/manager-away", "{} is evicted for a taint that nobody is there to remove",
                pod.name());
  }
}

}  // namespace reprieve::sim
