// What the API server's plugin PodTolerationRestriction lets a pod have.

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "policy/model/draft.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

// The plugin gives this to every pod that is not BestEffort.
const Toleration& memory_pressure() {
  static const Toleration kEntry{"node.kubernetes.io/memory-pressure", "Exists", "", "NoSchedule"};
  return kEntry;
}

// Finds covering entries without comparing every pair, since a pod may have thousands. It follows
// isSuperset in Kubernetes' pkg/util/tolerations.
class Coverage {
 public:
  explicit Coverage(std::span<const Toleration> tolerations) {
    for (const Toleration& entry : tolerations) {
      if (entry.op == kExists) groups_[{entry.key, entry.effect, std::nullopt}].add(entry);
      if (entry.op == kEqual || entry.op.empty()) {
        groups_[{entry.key, entry.effect, entry.value}].add(entry);
      }
      ++copies_[entry];
    }
  }

  // `entry` may be one of the list's own, and does not cover itself.
  bool covers(const Toleration& entry, bool is_own) const {
    if (value_in(copies_, entry) > (is_own ? 1 : 0)) return true;
    return std::ranges::any_of(
        std::array<std::string_view, 2>{entry.effect, ""}, [&](std::string_view effect) {
          return group_covers({"", effect, std::nullopt}, entry) ||
                 group_covers({entry.key, effect, std::nullopt}, entry) ||
                 (entry.op == kEqual && group_covers({entry.key, effect, entry.value}, entry));
        });
  }

 private:
  // Key, effect, and a value unless the operator is Exists.
  using Scope = std::tuple<std::string_view, std::string_view, std::optional<std::string_view>>;
  struct Longest {
    const Toleration* first = nullptr;
    const Toleration* second = nullptr;

    void add(const Toleration& entry) {
      if (second == nullptr || !lasts_as_long_as(*second, entry)) second = &entry;
      if (first == nullptr || !lasts_as_long_as(*first, *second)) std::swap(first, second);
    }
  };

  static bool lasts_as_long_as(const Toleration& a, const Toleration& b) {
    return !a.seconds || (b.seconds && *b.seconds <= *a.seconds);
  }

  bool group_covers(const Scope& scope, const Toleration& entry) const {
    const auto [first, second] = value_in(groups_, scope);
    const Toleration* other = first == &entry ? second : first;
    return other != nullptr && lasts_as_long_as(*other, entry);
  }

  std::map<Scope, Longest> groups_;
  std::map<Toleration, int> copies_;
};

}  // namespace

TolerationLimits TolerationLimits::of(const Pod& pod, const Namespace* ns) {
  const Tolerations& list = pod.settings.tolerations;
  const bool marked = !pod.facts.best_effort && contains(list, memory_pressure());
  TolerationLimits limits{.merged = marked || pod.settings.state->merged};
  // If the plugin were on, it would have dropped these entries already.
  if (limits.merged && limits.faults_in(list) > 0) limits.merged = false;
  if (ns != nullptr && TolerationLimits{.whitelist = ns->whitelist}.faults_in(list) == 0) {
    limits.whitelist = ns->whitelist;
  }
  return limits;
}

size_t TolerationLimits::faults_in(std::span<const Toleration> tolerations) const {
  if (!any()) return 0;
  const Coverage own(tolerations);
  const Coverage allowed(whitelist);
  return std::ranges::count_if(tolerations, [&](const Toleration& entry) {
    return (merged && own.covers(entry, true)) ||
           (!whitelist.empty() && !allowed.covers(entry, false));
  });
}

void TolerationLimits::uncover(Tolerations& tolerations) const {
  if (!merged || TolerationLimits{.merged = true}.faults_in(tolerations) == 0) return;
  const Tolerations covered = tolerations;
  const Coverage coverage(covered);
  std::map<std::string_view, int64_t> longest;  // By key, of the entries for any value.
  for (const Toleration& entry : covered) {
    if (entry.op != kExists || !entry.seconds) continue;
    longest[entry.key] = std::max(longest[entry.key], std::min(*entry.seconds, kMaxSeconds - 2));
  }
  for (size_t i = 0; i < covered.size(); ++i) {
    const Toleration& entry = covered[i];
    if (!entry.seconds || !coverage.covers(entry, true)) continue;
    const int64_t any_value = longest[""] + 1;
    tolerations[i].seconds =
        entry.op == kExists ? any_value : std::max(any_value, longest[entry.key]) + 1;
  }
}

std::vector<bool> TolerationLimits::may_be_forever(std::span<const Toleration> tolerations) const {
  std::vector<bool> may(tolerations.size(), true);
  if (!any()) return may;
  std::map<std::string_view, size_t> by_key;
  std::map<std::string, size_t> by_pattern;
  size_t evicting = 0;
  for (const Toleration& entry : tolerations) {
    if (entry.effect != kNoExecute) continue;
    ++evicting;
    ++by_key[entry.key];
    ++by_pattern[entry.pattern()];
  }
  const Coverage allowed(whitelist);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    if (tolerations[i].effect != kNoExecute) continue;
    Toleration entry = tolerations[i];
    entry.seconds.reset();
    const size_t in_scope = entry.is_wildcard()   ? evicting
                            : entry.op == kExists ? by_key[tolerations[i].key]
                                                  : by_pattern[entry.pattern()];
    may[i] = !(merged && in_scope > 1) && (whitelist.empty() || allowed.covers(entry, false));
  }
  return may;
}

bool lost_an_entry(const Pod& pod) {
  const State& state = *pod.settings.state;
  if (pod.facts.best_effort || (state.set.empty() && state.chosen.empty())) return false;
  const Tolerations list = resting_tolerations(pod.settings);
  const auto wildcard = first_match(list, typical_taint("*"));
  if (!wildcard || !Coverage(list).covers(memory_pressure(), false)) return false;
  std::set<std::string_view> named;
  for (const Toleration& entry : list) {
    if (entry.effect == kNoExecute) named.insert(entry.key);
  }
  const auto is_lost = [&](const auto& given) {
    return !named.contains(given.first) &&
           (given.first == kOutOfService ||
            effective_time(list[*wildcard].seconds) != given.second);
  };
  return std::ranges::any_of(state.set, is_lost) || std::ranges::any_of(state.chosen, is_lost);
}

}  // namespace reprieve
