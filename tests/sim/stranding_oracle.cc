#include "tests/sim/stranding_oracle.h"

#include <algorithm>
#include <utility>

#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {
namespace {

// The evictor waits up to 64 s after a failure, and 75 s for a controller manager that is new.
constexpr Seconds kLongestRest = 90;
// A delete that hangs is given up after 30 s.
constexpr Seconds kToTell = 45;

}  // namespace

void StrandingOracle::written(const Write& write) {
  Notes& notes = pods_.at(write.after.slot);
  if (write.before == nullptr) notes = {};
  notes.refused_when_due = kForever;
}

void StrandingOracle::refused(const StoredPod& pod) {
  if (pod.node && clock_.was_seen(pod) && clock_.latest(pod, 0) <= scene_.now)
    pods_.at(pod.slot).refused_when_due = scene_.now;
}

Time StrandingOracle::due_by(const StoredPod& pod) const {
  if (pod.deleted || !pod.node) return kForever;
  if (server_.node(*pod.node).is_ready_with_failure_taint() ||
      pod.tolerations.size() > kMaxTolerations)
    return kForever;
  // Kubernetes starts the timer of a pod that is only audited again with each controller manager.
  const Time restarted = server_.controller_lease_acquired;
  if (!server_.governs(pod) && restarted > pod.scheduled - 10) return kForever;
  // Without a max, a forger may put its own pod's deadline where it likes.
  Time due = times_.forged(pod.slot) ? kForever : clock_.latest(pod, calm_since_);
  if (bounds_.binds(pod) && !pod.recorded.holds()) {
    const Seconds max = server_.policy->spec.rule_for(pod).max;
    due = std::min(due, std::max({bounds_.limit(pod), calm_since_ + max}));
  }
  return due == kForever ? due : std::max({due, calm_since_, pods_.at(pod.slot).last_paused});
}

bool StrandingOracle::has_obstacle(const StoredPod& pod, Time due) const {
  const StoredNode& node = server_.node(*pod.node);
  const bool failed = node.find(kNotReadyKey) != nullptr || node.find(kUnreachableKey) != nullptr;
  const Seconds budgets = server_.policy->spec.rule_for(pod).respect_budgets_for;
  const bool must_make_up =
      pods_.at(pod.slot).refused_when_due != kForever &&
      pods_.at(pod.slot).refused_when_due >= server_.last_node_write(*pod.node) &&
      !server_.pauses.any_deleted && server_.pauses.last_unlistable == 0 && clock_.was_seen(pod);
  return (failed && (server_.controller_down_since || server_.every_node_is_down())) ||
         (!server_.governs(pod) && !must_make_up) || server_.pauses.unlistable ||
         server_.stops_deletes(pod) ||
         (pod.ready && !server_.budgets_allow &&
          scene_.now <= due + budgets + kLongestRest + kToTell);
}

void StrandingOracle::check(const std::function<bool(int)>& is_told_of) {
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* pod = server_.pod(slot);
    Notes& notes = pods_.at(slot);
    // A leader that cannot list the Pauses cannot learn that one has ended.
    const bool paused =
        pod != nullptr && (server_.pauses.in_force_over(*pod) ||
                           (server_.pauses.unlistable && server_.pauses.ever_named(*pod)));
    // A Pause can run out at any time between two checks.
    if (std::exchange(notes.paused, paused) || paused) notes.last_paused = scene_.now;
    const Time due = pod != nullptr ? due_by(*pod) : kForever;
    const bool overdue = due != kForever && scene_.now > due + kLongestRest;
    notes.overdue_since = overdue ? std::min(notes.overdue_since, scene_.now) : kForever;
    const bool untold = overdue && !is_told_of(pod->uid);
    notes.untold_since = untold ? std::min(notes.untold_since, scene_.now) : kForever;
    if (!overdue || scene_.now < notes.overdue_since + kToTell) continue;
    if (!has_obstacle(*pod, due)) {
      scene_.fail("stranded/stays", "{} was due by {}, and nothing evicts it", pod->name(),
                  instant_text(due));
    } else if (untold && scene_.now >= notes.untold_since + kToTell) {
      scene_.fail("stranded/untold", "{} was due by {}, and nothing says why it stays", pod->name(),
                  instant_text(due));
    }
  }
}

Time StrandingOracle::next_check() const {
  Time next = kForever;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* pod = server_.pod(slot);
    if (pod == nullptr || server_.pauses.in_force_over(*pod)) continue;
    if (const Time due = due_by(*pod); due != kForever && due + kLongestRest >= scene_.now)
      next = std::min(next, due + kLongestRest + 1);
  }
  return next;
}

}  // namespace reprieve::sim
