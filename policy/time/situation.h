// What is known of one pod's node and cluster. docs/internals/eviction-timer.md gives the
// reasoning.
#pragma once

#include "policy/model/draft.h"
#include "policy/model/eviction.h"
#include "policy/model/outage.h"

namespace reprieve {

// How far the controller manager's clock, which dates taints and Events, may be from the API
// server's.
inline constexpr Time kClockSkew = 5;
// Kubernetes cuts times down to the second, so two that are this close may be one moment.
inline constexpr Time kSameMoment = 1;
inline constexpr Time kUnknownTime = INT64_MAX;

struct Interval {
  Time earliest = 0;
  Time latest = 0;

  bool operator==(const Interval&) const = default;
};

// Why a time is not exact.
enum class Doubt : uint8_t {
  kNone,
  kClockSkew,
  kOtherTaint,
  kEdited,
  kNoTimeAdded,
  kControllerRestarted,
  kArrivalUnseen,
  kUnfinishedMove,
  kOverdue,
  kHypothetical,
};
std::string_view explain(Doubt doubt);

// Who has the last word on when a pod goes.
enum class Timekeeper : uint8_t {
  kController,  // Its timer, which starts again when the controller manager does.
  kGuard,       // The count from the node's Outage record.
};

struct Situation {
  Time now = 0;                // On the API server's clock.
  const Node* node = nullptr;  // Null if the pod has none, or it is not known.
  // When the controller manager last took over. 0 if unknown.
  Time controller_started = 0;
  // The pod's Rule::max_on these taints. Nothing that a tenant writes moves a deadline past it.
  EvictAfter max = EvictAfter::never();
  // The keys of the taints that `max` is for. Only the guard's count needs them.
  std::vector<std::string> managed_taints;
  OutageRef record;  // Null unless it matches `node`.
  Timekeeper timekeeper = Timekeeper::kController;
  // The rule's `countFlapsWithin`, and the moment before which it counts nothing. Only a verdict
  // sets them: a plan that saw a deadline brought forward would move it back.
  EvictAfter flap_window;
  Time flaps_from = 0;

  std::span<const Taint> taints() const {
    return node != nullptr ? node->taints : std::span<const Taint>();
  }
};

}  // namespace reprieve
