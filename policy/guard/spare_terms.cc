// Which pods get a spare when their node fails.

#include <algorithm>
#include <array>

#include "policy/change/authorship.h"
#include "policy/guard/spares.h"

namespace reprieve {
namespace {

// An annotation that cannot be read may have meant `never`.
EvictAfter time_asked_for(const Pod& pod) {
  const auto parse = [&] { return parse_duration(pod.replace_after.value_or("0s")); };
  return if_readable(parse).value_or(EvictAfter::never());
}

// Whoever gives a pod longer on a failed node may mean that it must not run twice.
bool has_longer_time(const Pod& pod, const Rule& rule, const Policy& policy) {
  return std::ranges::any_of(taint_times(pod.settings, policy), [&](const TaintTime& each) {
    const bool is_own =
        each.source == TimeSource::kAuthor || each.source == TimeSource::kAnnotation;
    return is_builtin(each.key) &&
           (each.time.is_never() || (is_own && each.time > rule.evict_after.at(each.key)));
  });
}

bool is_pinned(const LivePod& pod) {
  return pod.status.pins_node || pod.status.names_node ||
         pod.pinned_node_labels.find("kubernetes.io/hostname");
}

bool may_go_to_failed_node(const Pod& pod) {
  return std::ranges::any_of(std::array{kNotReady, kUnreachable, kSilentTaint}, [&](auto key) {
    const Taint taint{.key = std::string(key), .effect = std::string(kNoSchedule)};
    return first_match(pod.settings.tolerations, taint).has_value();
  });
}

std::optional<NoSpare> refusal_of(const LivePod& pod, const Rule& rule, const Policy& policy) {
  if (!pod.facts.of_deployment) return kNoDeployment;
  if (time_asked_for(pod).is_never())
    return NoSpare{"annotation", "its annotation reprieve/replace-after forbids one"};
  if (pod.settings.state->any_hold() || pod.settings.wants_hold() != false || rule.hold)
    return NoSpare{"held", "it is held"};
  if (has_longer_time(pod, rule, policy))
    return NoSpare{"longer-time",
                   "it may stay on a failed node for ever, or for longer than its rule gives"};
  if (is_pinned(pod)) return NoSpare{"pinned", "it is pinned to its node"};
  if (may_go_to_failed_node(pod))
    return NoSpare{
        "tolerates-failure",
        "it tolerates the NoSchedule taint of a failed node, so a spare could land there too"};
  if (pod.status.may_preempt && !rule.may_preempt)
    return NoSpare{"may-preempt",
                   "a spare could preempt other pods, since it has a priority above zero. The "
                   "rule's mayPreempt allows that"};
  return std::nullopt;
}

}  // namespace

SpareTerms spare_terms(const LivePod& pod, const ClusterView& view) {
  const PolicyView policy = view.policy_for(pod);
  const RuleChoice rule = policy.rule_for(pod, view.node(pod.node).get());
  if (pod.ns == kUnguardedNamespace || !policy.governs(pod) || !pod.left_alone().empty() ||
      rule->replace_after.is_never()) {
    return {kSparesOff};
  }
  return {refusal_of(pod, *rule, *view.policy), std::max(rule->replace_after, time_asked_for(pod)),
          rule->withdraws ? EvictAfter(0) : rule->count_flaps_within, rule->mode == Mode::kAudit};
}

std::optional<NoSpare> objection_to_spare(const LivePod& pod, const Owners& owners,
                                          const Neighbours& neighbours) {
  const std::string hash(pod.labels.find(kHashLabel).value_or(""));
  // The ReplicaSet's name is worked out from these two when the pod is taken back.
  if (!owners.set || !owners.deployment || !selects(owners.set->selector, pod.labels) ||
      owners.set->name != owners.set->deployment + '-' + hash) {
    return kNoDeployment;
  }
  if (!owners.deployment->may_surge)
    return NoSpare{
        "no-surge",
        "its Deployment has the strategy Recreate or no maxSurge, so it never runs an extra pod"};
  if (owners.is_old_revision())
    return NoSpare{"old-revision", "its Deployment has a newer revision"};
  if (pod.has_single_attach(neighbours.shared_claims))
    return NoSpare{"one-node-volume", "it has a volume that attaches to one node at a time"};
  const Labels aside = with_hash(pod.labels, std::string(kSetAsidePrefix) + hash);
  const auto would_notice = [&](const Selector& selector) {
    return selects(selector, pod.labels) != selects(selector, aside);
  };
  if (std::ranges::any_of(neighbours.hash_selectors, would_notice))
    return NoSpare{"selected-by-hash",
                   "a Service, NetworkPolicy or disruption budget selects it by pod-template-hash"};
  return std::nullopt;
}

Labels with_hash(const Labels& labels, std::string_view hash) {
  Labels changed;
  labels.for_each(
      [&](auto key, auto value) { changed.add(key, key == kHashLabel ? hash : value); });
  return changed;
}

}  // namespace reprieve
