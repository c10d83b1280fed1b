// Answers the eviction controller's deletes of pods.
#pragma once

#include "policy/guard/guard.h"
#include "server/lookups.h"

namespace reprieve {

struct GateAnswer {
  std::string rule = "none";
  std::optional<Refusal> refusal;
};

// Reads the pauses and the node afresh, by `deadline`. The controller sends at most 20 requests a
// second, so that costs little, and no watch that lags can let a pod go.
GateAnswer ask_gate(const LivePod& pod, const Policy& policy, Api& api, Lookups& lookups,
                    Clock::time_point deadline);

}  // namespace reprieve
