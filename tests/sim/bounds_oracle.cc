#include "tests/sim/bounds_oracle.h"

#include <algorithm>

#include "tests/sim/kubernetes_rules.h"
#include "tests/sim/times_oracle.h"

namespace reprieve::sim {
namespace {

// A deadline errs late by the stated skew, from a timeAdded that may itself be as far ahead.
constexpr Time kTwoSkews = 10;

bool manages_more(const RuleSpec& before, const RuleSpec& after) {
  return after.max < before.max || (after.times[kManagedKey] && !before.times[kManagedKey]);
}

}  // namespace

bool BoundsOracle::is_beyond(const StoredPod& pod) const {
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  return std::ranges::any_of(
      kKeys, [&](Key key) { return rule.times[key] && time_for(pod.tolerations, key) > rule.max; });
}

// Nothing on its Node says when one of the taints came, so a command counts from now.
bool BoundsOracle::is_undated(const StoredPod& pod) const {
  return scene_.setup.bare_nodes && pod.node &&
         std::ranges::any_of(server_.node(*pod.node).taints,
                             [](const auto& taint) { return !taint.added; });
}

void BoundsOracle::written(const Write& write) {
  const StoredPod& pod = write.after;
  const PolicySpec& policy = server_.policy->spec;
  const Intent& intent = write.sender.intent;
  Notes& notes = pods_.at(pod.slot);
  if (write.before == nullptr) {
    // Nothing in a new pod tells a DaemonSet's from one that claims to be.
    notes = {.excused = pod.owner == "Node" || pod.owner == "DaemonSet"};
  } else if (manages_more(policy.rule_for(*write.before), policy.rule_for(pod))) {
    // It was free under its old rule until now, and so was the timer that it brings along.
    notes.counts_from = scene_.now;
    if (controller_.timer(pod.slot) || pod.recorded.moving() || pod.is_left_alone())
      notes.excused = true;
    // Times that the old rule gave are the policy's to replace, and `status` names the pod till
    // then.
    const RuleSpec old_rule = policy.rule_for(*write.before);
    const auto given = [&](Key key) {
      return !old_rule.times[key] || old_rule.times[key] == time_for(pod.tolerations, key);
    };
    if (std::ranges::all_of(kKeys, given)) notes.excused = true;
  }
  if (write.before != nullptr && write.before->recorded.held_by_policy && notes.under_policy_hold) {
    notes.counts_from = scene_.now;
  }
  const bool syncs = intent.kind == Intent::Kind::kSync;
  const bool enforced = server_.webhook_up && policy.rule_for(pod).mode == "enforce";
  const bool old_policy =
      syncs && std::ranges::any_of(intent.policies, [&](const PolicySpec& each) {
        return each.rule_for(pod).hold || manages_more(each.rule_for(pod), policy.rule_for(pod));
      });
  if ((syncs && write.sender.user.has_verb ? old_policy || policy.rule_for(pod).mode == "warn"
                                           : !enforced || write.sender.user.has_verb) ||
      (syncs && is_undated(pod)) || is_constrained(scene_, server_, pod) ||
      pod.tolerations.size() > kMaxTolerations || pod.deleted) {
    notes.excused = true;
  }
  notes.under_policy_hold =
      pod.recorded.held_by_policy && (notes.under_policy_hold || policy.rule_for(pod).hold);
  review(pod);
  if (notes.excused || notes.under_policy_hold) return;

  // The forever of a move is only a step, if there is a leader or an operator to finish it.
  const bool passing =
      pod.recorded.moving() && (scene_.setup.reconciler || write.sender.user.has_verb ||
                                (write.before != nullptr && write.before->recorded.moving()));
  if (is_beyond(pod) && !passing) {
    scene_.fail("bounds/time", "{} is beyond the max of {}", pod.name(),
                text_of(policy.rule_for(pod).max));
  }
  const bool stalls = !write.sender.user.has_verb && write.before != nullptr &&
                      pod.recorded.moving() &&
                      pod.recorded.phase_written != write.before->recorded.phase_written;
  // The evictor does not wait for a move to be finished.
  if (stalls && !scene_.setup.guard && scene_.now > limit(pod)) {
    scene_.fail("bounds/stalled", "{} was due by {}, and its tenant can still start its move again",
                pod.name(), instant_text(limit(pod)));
  }
}

// Admission never sees a binding.
void BoundsOracle::bound(const StoredPod& before, const StoredPod& after) {
  const PolicySpec& policy = server_.policy->spec;
  rule_changed(after, policy.rule_for(before), policy.rule_for(after));
}

void BoundsOracle::policy_changed(const PolicySpec& before) {
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    if (const StoredPod* pod = server_.pod(slot)) {
      rule_changed(*pod, before.rule_for(*pod), server_.policy->spec.rule_for(*pod));
    }
  }
}

void BoundsOracle::rule_changed(const StoredPod& pod, const RuleSpec& before,
                                const RuleSpec& after) {
  if (manages_more(before, after)) pods_.at(pod.slot).excused = true;
  review(pod);
}

void BoundsOracle::node_changed(const StoredNode&, const StoredNode& after) {
  node_written_.at(after.index) = scene_.now;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    if (const StoredPod* pod = server_.pod(slot)) review(*pod);
  }
}

void BoundsOracle::review(const StoredPod& pod) {
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  bool tainted = false;
  bool& excused = pods_.at(pod.slot).excused;
  for (const Key key : kKeys) {
    if (!pod.node || server_.node(*pod.node).find(key) == nullptr) continue;
    tainted = true;
    // A timer that an unmanaged taint started stands when a managed one arrives.
    if (!rule.times[key] && time_for(pod.tolerations, key) != kForever) excused = true;
    if (!rule.times[key] && pod.recorded.moving()) excused = true;
  }
  if (!tainted && !pod.recorded.suspended() && !is_beyond(pod) && !pod.is_left_alone() &&
      pod.evict != "false") {
    excused = false;
  }
}

// Any write to a node may have been that of its taints, and no tenant can send one.
Time BoundsOracle::limit(const StoredPod& pod) const {
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  const bool managed = pod.node && std::ranges::any_of(kKeys, [&](Key key) {
                         return rule.times[key] && server_.node(*pod.node).find(key) != nullptr;
                       });
  if (!managed || rule.max == kForever) return kForever;
  return std::max({node_written_.at(*pod.node), pod.scheduled, pods_.at(pod.slot).counts_from,
                   server_.controller_lease_acquired}) +
         rule.max + kTwoSkews;
}

void BoundsOracle::started(const StoredPod& pod, const EvictionController::Timer& timer) {
  const Notes& notes = pods_.at(pod.slot);
  if (notes.excused || notes.under_policy_hold || pod.deleted || pod.recorded.phase == "probing" ||
      controller_.blurred(pod.slot) || timer.due <= std::max(limit(pod), scene_.now)) {
    return;
  }
  scene_.fail("bounds/timer", "the timer of {} ends at {}, and its max allows {}", pod.name(),
              instant_text(timer.due), instant_text(limit(pod)));
}

}  // namespace reprieve::sim
