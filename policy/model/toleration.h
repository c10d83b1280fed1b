// Taints and tolerations, matched as Kubernetes matches them.
#pragma once

#include <array>

#include "base/duration.h"
#include "base/ranges.h"
#include "base/text.h"

namespace reprieve {

inline constexpr std::string_view kNotReady = "node.kubernetes.io/not-ready";
inline constexpr std::string_view kUnreachable = "node.kubernetes.io/unreachable";
inline constexpr std::string_view kOutOfService = "node.kubernetes.io/out-of-service";
// No node has this taint. policy/guard/verdict.h says what its toleration is for.
inline constexpr std::string_view kNudgeKey = "reprieve/nudge";
// Keeps spares off a silent node. The cluster autoscaler does not copy a key with this prefix to
// the nodes that it plans.
inline constexpr std::string_view kSilentTaint =
    "status-taint.cluster-autoscaler.kubernetes.io/reprieve-silent";
inline constexpr std::array kBuiltinTaints{kNotReady, kUnreachable};
inline constexpr std::string_view kNoExecute = "NoExecute";
inline constexpr std::string_view kNoSchedule = "NoSchedule";
inline constexpr std::string_view kExists = "Exists";
inline constexpr std::string_view kEqual = "Equal";

inline bool is_builtin(std::string_view key) { return key == kNotReady || key == kUnreachable; }
// `not-ready` and `unreachable` stand for the built-in keys wherever people read or write one.
std::string_view short_taint_name(std::string_view key);
std::string_view full_taint_key(std::string_view name);

struct Taint {
  std::string key;
  std::string value;
  std::string effect{kNoExecute};
  std::optional<Time> added;

  bool evicts() const { return effect == kNoExecute; }
  bool operator==(const Taint&) const = default;
};
using Taints = std::vector<Taint>;

// The taint that stands for a key: the real one for a built-in key, and otherwise one with a value
// that only `Exists` matches.
Taint typical_taint(std::string_view key);

struct Toleration {
  std::string key;
  std::string op;  // As written: empty means Equal.
  std::string value;
  std::string effect;
  std::optional<int64_t> seconds;

  // `key Exists NoExecute`, the shape that the built-in plugin and Reprieve add.
  static Toleration exists(std::string_view key, std::optional<int64_t> seconds);

  bool tolerates(const Taint& taint) const;
  // It names a built-in taint and asks for a value, which that taint never has.
  bool misses_builtin() const;
  // A taint that it is written for. `Gt` and `Lt` do not match their own value.
  Taint own_taint() const { return op == kExists ? typical_taint(key) : Taint{key, value}; }
  bool is_wildcard() const { return key.empty(); }
  bool covers_no_execute() const { return effect.empty() || effect == kNoExecute; }
  bool has_plugin_shape() const { return !is_wildcard() && op == kExists && effect == kNoExecute; }
  // The API server's test for "the same toleration" in an update: all but the seconds.
  bool same_entry(const Toleration& other) const;
  // What it matches, whatever its effect: `key`, `key=value`, `key>5`, `key<5` or `*`.
  std::string pattern() const;
  // Pattern and effect.
  std::string identity() const { return pattern() + ':' + effect; }

  auto operator<=>(const Toleration&) const = default;
};
using Tolerations = std::vector<Toleration>;

// The eviction controller uses the first match, not the smallest.
std::optional<size_t> first_match(std::span<const Toleration> tolerations, const Taint& taint);

// The tolerations that decide the time for some taint with this key, in order. A custom taint can
// have any value, so there may be several.
std::vector<size_t> deciding(std::span<const Toleration> tolerations, std::string_view key);

// `grown` is `written` with entries inserted. Gives the index in `written` of each entry of
// `grown`. An inserted entry gets the index of the entry after it.
std::vector<size_t> origins(std::span<const Toleration> written, std::span<const Toleration> grown);

// The model of Kubernetes' taint eviction controller. docs/internals/eviction-timer.md explains it.

// The time that the controller takes a `tolerationSeconds` to mean. A negative one evicts at once.
// One that overflows means never, or wraps round to a shorter time.
EvictAfter effective_time(std::optional<int64_t> seconds);

// The timer that the controller would start now for a pod on a node.
struct Countdown {
  // False if some NoExecute taint has no toleration: the pod goes at once, timer or not.
  bool tolerated = true;
  EvictAfter after = EvictAfter::never();

  bool runs() const { return tolerated && !after.is_never(); }
  bool operator==(const Countdown&) const = default;
};
Countdown countdown(std::span<const Toleration> tolerations, std::span<const Taint> taints);
Countdown countdown(std::span<const Toleration> tolerations, const Taint& taint);
// The longest that a taint with this key is tolerated for, whatever its value.
EvictAfter longest_time_for(std::span<const Toleration> tolerations, std::string_view key);

bool any_timed(std::span<const Toleration> tolerations);
// Whether out-of-service is among the taints, and is tolerated for a time.
bool is_timed_by_fence(std::span<const Toleration> tolerations, std::span<const Taint> taints);

// False if, whatever the node's taints are, this edit cannot contradict a running timer.
bool could_retime_timer(std::span<const Toleration> before, std::span<const Toleration> after);

// The NoExecute taints with no NoSchedule twin. The scheduler ignores seconds, so it may send the
// replacement of an evicted pod straight back. The node controller gives its own taints twins.
Taints taints_without_twin(std::span<const Taint> taints);

}  // namespace reprieve
