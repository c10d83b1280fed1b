// What the replica that holds the Lease does: guard and reconcile, in one loop over one view.
#pragma once

#include "control/cache/leader_view.h"
#include "server/policy_source.h"

namespace reprieve {

// The thread competes for the Lease, runs the policy's features while it has it, and gives it up
// when stopped.
std::jthread lead_when_elected(Api& api, const ObjectName& lease, const LeaderOptions& options,
                               const PolicySource& policy, Metrics& metrics);

}  // namespace reprieve
