// The time that a stored pod has for each taint, and where it came from.
#pragma once

#include <array>

#include "policy/rules/policy.h"

namespace reprieve {

enum class TimeSource : uint8_t { kAuthor, kAnnotation, kRule, kDefault, kUntolerated };
inline constexpr std::array<std::string_view, 5> kTimeSourceNames{"author", "annotation", "rule",
                                                                  "default", "untolerated"};
inline std::string_view name_of(TimeSource source) {
  return kTimeSourceNames.at(static_cast<size_t>(source));
}

struct TaintTime {
  std::string key;
  EvictAfter time;  // The time that applies when the pod is not held.
  TimeSource source = TimeSource::kAuthor;

  bool operator==(const TaintTime&) const = default;
};

// For the built-in taints, and the first 62 others that a NoExecute toleration names. The policy
// only says what the API server's default is.
std::vector<TaintTime> taint_times(const EvictionSettings& settings, const Policy& policy);

// The time that one of the state's records, such as `set`, has for a taint key.
std::optional<EvictAfter> time_in(const TimeByTaint& record, std::string_view key);
// Whether this is a NoExecute toleration with the time that the record has for its key.
bool recorded_in(const TimeByTaint& record, const Toleration& entry);

// "not-ready 1h, unreachable 1h"
std::string each_time_text(std::span<const TaintTime> times);
// "2m" if there are only the built-in taints and they agree, or else "not-ready 1h, unreachable
// 40s".
std::string times_text(std::span<const TaintTime> times);
std::string times_text(const EvictionSettings& settings);
// "rule", "author, rule"
std::string sources_text(std::span<const TaintTime> times);

// "held (2m)" for a pod that is held, or else just its `times`.
inline std::string with_hold(const EvictionSettings& settings, const std::string& times) {
  return settings.state->any_hold() ? "held (" + times + ")" : times;
}

}  // namespace reprieve
