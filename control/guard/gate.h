// Answers the eviction controller's deletes of pods.
#pragma once

#include "kube/client/api.h"
#include "policy/guard/verdict.h"

namespace reprieve {

struct GateAnswer {
  std::string rule = "none";
  std::optional<Refusal> refusal;
};

// Reads the node, the pauses and the node's Outage afresh, by `deadline`. The controller sends at
// most 20 requests a second, so that costs little, and no watch that lags can let a pod go. `ns` is
// the pod's namespace, or null if that is unknown.
GateAnswer ask_gate(const LivePod& pod, std::shared_ptr<const Policy> policy,
                    std::shared_ptr<const Namespace> ns, Api& api, Clock::time_point deadline);

}  // namespace reprieve
