// The evictor's acts: deleting a pod as the eviction controller, a drain or the pod garbage
// collector would, and writing the conditions of a pod that stays.
#pragma once

#include <array>
#include <functional>

#include "kube/client/api.h"
#include "policy/guard/verdict.h"

namespace reprieve {

inline constexpr std::string_view kEvictedOverdue = "overdue";
inline constexpr std::string_view kEvictedAfterPause = "pause-ended";
inline constexpr std::string_view kEvictedByFence = "out-of-service";
inline constexpr std::string_view kEvictedWithinBudgets = "budget-allows";
inline constexpr std::string_view kEvictedDespiteBudgets = "budget-wait-over";
inline constexpr std::string_view kEvictedByForce = "forced";
inline constexpr std::array kEvictionReasons{kEvictedOverdue,        kEvictedAfterPause,
                                             kEvictedByFence,        kEvictedWithinBudgets,
                                             kEvictedDespiteBudgets, kEvictedByForce};

inline constexpr const char* kApiIsTooSlow =
    "the API server takes over 2 s to answer, so a pause may have begun since they were read";

// A decision, with the pod that it was made from. The verdict has the node.
struct Eviction {
  LivePod pod;
  Verdict verdict;
  // Whether the decision also holds for a newer version of the pod.
  std::function<bool(const LivePod&)> holds_for;
  Time pauses_read = 0;
  std::string_view reason = kEvictedOverdue;
  std::string silent_lease;  // For a delete by force: the version of its node's Lease.

  enum class Result : uint8_t {
    kEvicted,
    kOutdated,  // The pod or its node is not as it was, or the node's kubelet may be alive.
    kWaits,     // For its disruption budgets, and `error` is what the API server says of them.
    kTooSlow,   // The list of pauses had grown old before the delete could be sent.
    kFailed,
  };
  Result result = Result::kOutdated;
  std::string error;
};

// Returns it with its `result` and `error`. Any thread may call.
Eviction evict(Api& api, Eviction eviction, const std::stop_token& stop);

// Writes what `upkeep` asks for. The proof names `outage`, unless that is empty. Throws ApiError.
void write_conditions(Api& api, const LivePod& pod, const Upkeep& upkeep, const std::string& outage,
                      Call terms);

}  // namespace reprieve
