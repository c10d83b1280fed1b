#include "policy/model/toleration.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace reprieve {

std::string_view short_taint_name(std::string_view key) {
  return is_builtin(key) ? key.substr(key.find('/') + 1) : key;
}

std::string_view full_taint_key(std::string_view name) {
  for (const std::string_view key : kBuiltinTaints) {
    if (name == short_taint_name(key)) return key;
  }
  return name;
}

Taint typical_taint(std::string_view key) {
  return {.key = std::string(key), .value = is_builtin(key) ? "" : "(any value)"};
}

Toleration Toleration::exists(std::string_view key, std::optional<int64_t> seconds) {
  return {std::string(key), "Exists", "", std::string(kNoExecute), seconds};
}

bool Toleration::tolerates(const Taint& taint) const {
  if (!is_wildcard() && key != taint.key) return false;
  if (!effect.empty() && effect != taint.effect) return false;
  if (op == kExists) return true;
  if (op.empty() || op == kEqual) return value == taint.value;
  const auto threshold = canonical_integer(value);
  const auto actual = canonical_integer(taint.value);
  if (!threshold || !actual) return false;
  return (op == "Gt" && *actual > *threshold) || (op == "Lt" && *actual < *threshold);
}

bool Toleration::misses_builtin() const {
  return op != kExists && is_builtin(key) && covers_no_execute() && !tolerates(typical_taint(key));
}

bool Toleration::same_entry(const Toleration& other) const {
  return key == other.key && op == other.op && value == other.value && effect == other.effect;
}

std::string Toleration::pattern() const {
  if (op == kExists) return is_wildcard() ? "*" : key;
  if (op == "Gt") return key + '>' + value;
  if (op == "Lt") return key + '<' + value;
  return key + '=' + value;
}

std::optional<size_t> first_match(std::span<const Toleration> tolerations, const Taint& taint) {
  for (size_t i = 0; i < tolerations.size(); ++i) {
    if (tolerations[i].tolerates(taint)) return i;
  }
  return std::nullopt;
}

std::vector<size_t> deciding(std::span<const Toleration> tolerations, std::string_view key) {
  const auto catch_all = first_match(tolerations, typical_taint(key));
  std::vector<size_t> found;
  if (!is_builtin(key)) {
    std::unordered_set<std::string> seen;
    for (size_t i = 0; i < catch_all.value_or(tolerations.size()); ++i) {
      const Toleration& entry = tolerations[i];
      if (entry.key == key && entry.covers_no_execute() && seen.insert(entry.pattern()).second) {
        found.push_back(i);
      }
    }
  }
  if (catch_all) found.push_back(*catch_all);
  return found;
}

std::vector<size_t> origins(std::span<const Toleration> written,
                            std::span<const Toleration> grown) {
  std::vector<size_t> origin;
  size_t next = 0;
  for (const Toleration& entry : grown) {
    origin.push_back(next);
    if (next < written.size() && written[next].same_entry(entry)) ++next;
  }
  return origin;
}

bool any_timed(std::span<const Toleration> tolerations) {
  return std::ranges::any_of(tolerations, [](auto& entry) { return entry.seconds.has_value(); });
}

EvictAfter effective_time(std::optional<int64_t> seconds) {
  constexpr int64_t kNanoseconds = 1'000'000'000;
  if (!seconds) return EvictAfter::never();
  if (*seconds <= 0) return EvictAfter(0);
  const auto wrapped = static_cast<int64_t>(static_cast<uint64_t>(*seconds) * kNanoseconds);
  return wrapped < 0 ? EvictAfter::never() : EvictAfter(wrapped / kNanoseconds);
}

Countdown countdown(std::span<const Toleration> tolerations, std::span<const Taint> taints) {
  // The smallest is chosen before it is converted, so before it can overflow.
  std::optional<int64_t> smallest;
  for (const Taint& taint : taints) {
    if (!taint.evicts()) continue;
    const auto match = first_match(tolerations, taint);
    if (!match) return {.tolerated = false, .after = EvictAfter(0)};
    const auto& seconds = tolerations[*match].seconds;
    if (seconds && (!smallest || *seconds < *smallest)) smallest = seconds;
  }
  return {.after = effective_time(smallest)};
}

Countdown countdown(std::span<const Toleration> tolerations, const Taint& taint) {
  return countdown(tolerations, std::span(&taint, 1));
}

EvictAfter longest_time_for(std::span<const Toleration> tolerations, std::string_view key) {
  EvictAfter longest;
  for (const size_t index : deciding(tolerations, key))
    longest = std::max(longest, effective_time(tolerations[index].seconds));
  return longest;
}

bool is_timed_by_fence(std::span<const Toleration> tolerations, std::span<const Taint> taints) {
  return std::ranges::any_of(taints, [&](const Taint& taint) {
    return taint.key == kOutOfService && countdown(tolerations, taint).runs();
  });
}

bool could_retime_timer(std::span<const Toleration> before, std::span<const Toleration> after) {
  if (!any_timed(before) || !any_timed(after)) return false;
  std::unordered_map<std::string, size_t> old_position;
  for (size_t i = 0; i < before.size(); ++i) old_position.emplace(before[i].identity(), i);

  std::unordered_set<std::string> seen;
  std::unordered_set<std::string_view> added_keys;
  size_t previous = 0;
  for (const Toleration& entry : after) {
    if (!entry.covers_no_execute() || !seen.insert(entry.identity()).second) continue;
    const auto old = old_position.find(entry.identity());
    if (old == old_position.end()) {
      added_keys.insert(entry.key);
      continue;
    }
    const bool overtaken = added_keys.contains(entry.key) || added_keys.contains("") ||
                           (entry.is_wildcard() && !added_keys.empty()) || old->second < previous;
    if (overtaken || before[old->second].seconds != entry.seconds) return true;
    previous = old->second;
  }
  return false;
}

Taints taints_without_twin(std::span<const Taint> taints) {
  std::unordered_set<std::string_view> unschedulable;
  for (const Taint& taint : taints) {
    if (taint.effect == kNoSchedule) unschedulable.insert(taint.key);
  }
  return filtered(taints, [&](const Taint& taint) {
    return taint.evicts() && !is_builtin(taint.key) && !unschedulable.contains(taint.key);
  });
}

}  // namespace reprieve
