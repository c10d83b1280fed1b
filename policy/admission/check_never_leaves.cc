// A wildcard that was meant for dedicated nodes also tolerates a dead one, for ever.
#include <fmt/format.h>

#include "policy/admission/checks.h"
#include "policy/model/toleration.h"

namespace reprieve {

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

}  // namespace reprieve
