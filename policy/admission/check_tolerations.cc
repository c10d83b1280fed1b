// Tolerations that would not do what they seem to say.

#include <fmt/format.h>

#include <map>
#include <utility>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/change/authorship.h"
#include "policy/change/inject.h"
#include "policy/model/near_miss.h"
#include "policy/model/toleration.h"

namespace reprieve {

Findings find_bad_seconds(std::span<const Toleration> tolerations) {
  Findings findings;
  for (size_t i = 0; i < tolerations.size(); ++i) {
    const int64_t seconds = tolerations[i].seconds.value_or(0);
    if (seconds >= 0 && seconds <= kMaxSeconds) continue;
    const EvictAfter real = effective_time(seconds);
    std::string effect = "evicts the pod at once";
    if (seconds > 0) {
      effect = fmt::format("overflows in Kubernetes above {}, and happens to mean {}", kMaxSeconds,
                           real.text());
    }
    findings.push_back(
        {seconds < 0 ? Code::kNegative : Code::kOverflow, toleration_field(i),
         fmt::format("tolerationSeconds {} {}. For forever, leave the field out", seconds, effect),
         tolerations[i].identity() + std::to_string(seconds)});
  }
  return findings;
}

Findings find_never_matching(std::span<const Toleration> tolerations) {
  return find_in_each(tolerations, Code::kNeverMatches, [](const Toleration& entry) {
    if (!entry.misses_builtin()) return std::string();
    return fmt::format(
        "the {} taint has no value, so {} {} never matches it and the policy's time applies. Use "
        "operator: Exists",
        short_taint_name(entry.key), entry.op.empty() ? "Equal" : entry.op, excerpt(entry.value));
  });
}

Findings find_builtin_lookalikes(const EvictionSettings& settings, const Rule& rule,
                                 const Policy& policy) {
  if (settings.wanted_time()) return {};
  Draft injected(settings);
  for (const auto key : kBuiltinTaints) apply_rule(injected, key, rule, policy);
  return find_in_each(settings.tolerations, Code::kLooksBuiltin, [&](const Toleration& entry) {
    const auto given = time_in(injected.state.set, entry.key);
    if (!policy.looks_builtin(entry) || !given || given->field() == entry.seconds)
      return std::string();
    return fmt::format(
        "this is exactly what Kubernetes adds by itself, so the policy replaces it with {}. To "
        "keep it, add the annotation reprieve/evict-after: {}",
        given->text(), EvictAfter(*entry.seconds).text());
  });
}

// A wildcard that was meant for dedicated nodes also tolerates a dead one, for ever.
Findings find_never_leaving(const EvictionSettings& settings, const Rule& rule,
                            const Policy& policy) {
  // These annotations say what their author wants, and so does a rule's `never`.
  if (settings.wants_hold() == true || settings.wanted_time()) return {};
  if (policy.enforces_bounds() && !rule.max.is_never()) return {};
  for (const auto key : {kUnreachable, kNotReady}) {
    const auto entry = first_match(settings.tolerations, typical_taint(key));
    if (!entry || settings.tolerations[*entry].seconds ||
        value_in(rule.evict_after, key).is_never())
      continue;
    return {{Code::kNeverLeaves, toleration_field(*entry),
             fmt::format("this tolerates {} for ever, so a pod on a dead node is never replaced. "
                         "Narrow it, or annotate the pods with reprieve/evict-after",
                         short_taint_name(key)),
             settings.tolerations[*entry].identity()}};
  }
  return {};
}

// A toleration's key is free text, so Kubernetes accepts a misspelt one, which then matches
// nothing.
Findings find_unknown_taints(std::span<const Toleration> tolerations, const Rule& rule,
                             bool harmless_too) {
  std::map<std::pair<std::string_view, bool>, std::optional<size_t>> real_matches;
  return find_in_each(tolerations, Code::kUnknownTaint, [&](const Toleration& entry) {
    if (rule.evict_after.contains(entry.key)) return std::string();
    std::string_view meant = taint_meant_by(entry.key);
    // People put their own taints under node.kubernetes.io/ too, but seldom give those a time.
    if (meant.empty() && entry.seconds && entry.key.starts_with("node.kubernetes.io/") &&
        !is_taint_of_kubernetes(entry.key)) {
      return fmt::format(
          "Kubernetes sets no taint {}, so this time does nothing. A failed node gets not-ready or "
          "unreachable",
          excerpt(entry.key));
    }
    if (meant.empty()) return std::string();
    const bool evicts = entry.covers_no_execute();
    const auto has_twin = [&](std::string_view key) {
      const auto [real, fresh] = real_matches.try_emplace({key, evicts});
      if (fresh) {
        real->second =
            first_match(tolerations, {std::string(key), "", evicts ? "NoExecute" : "NoSchedule"});
      }
      return real->second && tolerations[*real->second].seconds == entry.seconds;
    };
    // A blend such as `not-reachable`, next to one built-in taint, stands for the other one.
    if (is_builtin(meant) && has_twin(meant) && !is_spelling_of(entry.key, meant))
      meant = meant == kNotReady ? kUnreachable : kNotReady;
    // Charts list an old spelling beside the new one, for old clusters.
    if (!harmless_too && has_twin(meant)) return std::string();
    return fmt::format("Kubernetes sets no taint {}, so this does nothing. Did you mean {}?",
                       excerpt(entry.key), meant);
  });
}

}  // namespace reprieve
