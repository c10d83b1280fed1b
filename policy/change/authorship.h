// Which times a stored pod has, and whose they are.
#pragma once

#include <array>

#include "policy/model/draft.h"
#include "policy/rules/policy.h"

namespace reprieve {

// The time that a stored pod has for each taint, and where it came from.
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

// The record of a pod that is as its author wants it.
Authored as_authored(const EvictionSettings& settings);

// The record after a change from `before` to `after`. Changed tolerations are recorded only
// `with_times`, as for `set`: `undo` does not take back the times that the policy gives.
Authored record_of_change(const Draft& before, const Draft& after, bool with_times);

// Puts back what the record holds, and starts a new one. The holds in the state are left for the
// caller to bring in line. False, with nothing changed, if the draft's limits do not allow it.
bool return_to_author(Draft& draft);

// Whose an annotation is.
enum class Origin : uint8_t {
  kAuthor,
  kOperator,  // Or anyone else who changed the running pod.
  kUnknown,   // It was first seen by a release that kept no record.
};
Origin origin_of_hold(const EvictionSettings& settings);
Origin origin_of_time(const EvictionSettings& settings);

// "author", "operator", "unknown" or "policy". Empty if the pod is not held.
std::string_view hold_source(const EvictionSettings& settings);

}  // namespace reprieve
