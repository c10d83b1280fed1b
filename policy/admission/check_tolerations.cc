// Checks that need one toleration at a time.
#include <fmt/format.h>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/change/authorship.h"
#include "policy/change/inject.h"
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

}  // namespace reprieve
