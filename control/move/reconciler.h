// Keeps running pods, and their running timers, at the policy. docs/reconciler.md describes it.
#pragma once

#include "control/cache/watched_cluster.h"
#include "control/move/reconciler_core.h"

namespace reprieve {

// Runs until the stop. All that a successor needs is on the pods.
void reconcile(Api& api, WatchedCluster& cluster, const ReconcilerOptions& options,
               const ReconcilerHooks& hooks, const std::stop_token& stop);

}  // namespace reprieve
