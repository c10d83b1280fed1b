// A toleration's key is free text, so Kubernetes accepts a misspelt one, which then matches
// nothing.
#include <fmt/format.h>

#include <map>
#include <utility>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/model/near_miss.h"

namespace reprieve {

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
