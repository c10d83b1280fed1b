// The evictor's acts: deleting a pod as the eviction controller, a drain or the pod garbage
// collector would.
#pragma once

#include "control/cache/pod_store.h"
#include "control/cache/recent_nodes.h"
#include "policy/guard/guard.h"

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

// A decision, with the pod and the node that it was made from.
struct Eviction {
  PodStore::Id id = 0;
  LivePod pod;
  NodeRef node;
  Fate fate;
  Time decided = 0;
  std::string_view reason = kEvictedOverdue;

  enum class Result : uint8_t {
    kEvicted,
    kOutdated,  // The pod or its node is not as it was, or the decision has grown old.
    kWaits,     // For its disruption budgets, and `error` is what the API server says of them.
    kFailed,
  };
  Result result = Result::kOutdated;
  std::string error;
};

// Sets `result` and `error`. Any thread may call.
void evict(Api& api, Eviction& eviction, const std::stop_token& stop);

}  // namespace reprieve
