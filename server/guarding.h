// Runs the evictor inside the server, with its log, metrics and Events.
#pragma once

#include "control/cache/watched_cluster.h"
#include "server/guard_metrics.h"
#include "server/policy_source.h"

namespace reprieve {

// For one term as the leader.
void guard_cluster(Api& api, WatchedCluster& cluster, const Selector& namespaces,
                   const PolicySource& policy, GuardMetrics& metrics, const std::stop_token& term);

}  // namespace reprieve
