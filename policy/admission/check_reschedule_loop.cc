// Ways in which an evicted pod's replacement lands on the same node, again and again.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/change/inject.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

Taint twin_of(std::string_view key, std::string value = "") {
  return {std::string(key), std::move(value), "NoSchedule"};
}

}  // namespace

Findings find_pinned_node(const Pod& pod_template, const Rule& rule) {
  if (pod_template.node.empty() || pod_template.settings.wants_hold() == true) return {};
  const Tolerations& tolerations = pod_template.settings.tolerations;
  const auto wanted = pod_template.settings.wanted_time();
  const bool ever_evicted = std::ranges::any_of(rule.evict_after, [&](const auto& managed) {
    if (wanted && is_builtin(managed.first)) return !wanted->is_never();
    const Countdown own = countdown(tolerations, typical_taint(managed.first));
    return !(own.tolerated ? own.after : managed.second).is_never();
  });
  if (!ever_evicted) return {};
  return {{Code::kRescheduleLoop,
           {"spec", "nodeName"},
           fmt::format("an evicted pod's replacement goes straight back to node {}, to be evicted "
                       "again. Use a nodeSelector or node affinity instead",
                       excerpt(pod_template.node))}};
}

Findings find_tolerated_twins(const EvictionSettings& settings, const Rule& rule,
                              const Policy& policy) {
  for (const auto key : {kUnreachable, kNotReady}) {
    const auto entry = first_match(settings.tolerations, twin_of(key));
    if (!entry || settings.wants_hold() == true) continue;
    Draft made(settings);
    Findings repairs;
    inject(made, rule, policy, &repairs);
    if (resting_time(made, key).is_never()) continue;
    return {{Code::kRescheduleLoop, toleration_field(*entry),
             fmt::format("this also tolerates {}:NoSchedule, so an evicted pod's replacement can "
                         "land on the same dead node. Name the taints that it is meant for",
                         short_taint_name(key)),
             settings.tolerations[*entry].identity()}};
  }
  return {};
}

std::string_view why_it_may_return(const LivePod& pod, std::span<const Taint> taints) {
  if (pod.owner_kind.empty()) return "";
  if (pod.status.pins_node)
    return "its template sets nodeName, so its replacement comes back to the same node";
  // The node controller gives its own taints twins, also where these are only supposed.
  const bool kept_off = std::ranges::any_of(taints, [&](const Taint& taint) {
    return (is_builtin(taint.key) || taint.effect == kNoSchedule) &&
           !first_match(pod.settings.tolerations, twin_of(taint.key, taint.value));
  });
  if (kept_off) return "";
  const auto is_failure = [](const Taint& taint) {
    return taint.evicts() && is_builtin(taint.key);
  };
  return std::ranges::any_of(taints, is_failure)
             ? "it tolerates its node's NoSchedule taint, so its replacement can land on the same "
               "dead node. Narrow that toleration"
             : "no NoSchedule taint keeps its replacement off the same node. Add one, or "
               "cordon the node";
}

Findings find_missing_twins(const Node& node) {
  return mapped(taints_without_twin(node.taints), [](const Taint& taint) -> Finding {
    const std::string text = fmt::format(
        "pods that tolerate {} for a time can be scheduled back here after each eviction. Add the "
        "same taint with effect NoSchedule",
        excerpt(taint.key));
    return {Code::kRescheduleLoop, {"spec", "taints"}, text, taint.key};
  });
}

}  // namespace reprieve
