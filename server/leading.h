// What the replica that holds the Lease does: reconcile and evict, on one view of the cluster.
#pragma once

#include "control/move/reconciler.h"
#include "server/policy_source.h"

namespace reprieve {

// The thread competes for the Lease, runs the policy's features while it has it, and gives it up
// when stopped. The guard covers the same `options.namespaces`.
std::jthread lead_when_elected(Api& api, const ObjectName& lease, const ReconcilerOptions& options,
                               const PolicySource& policy, Metrics& metrics);

}  // namespace reprieve
