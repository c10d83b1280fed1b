// The leader's gauges of pending and held pods.
#pragma once

#include "control/cache/watched_cluster.h"
#include "server/metrics.h"

namespace reprieve {

// Keeps them up to date until the stop, and then takes them away.
void publish_census(WatchedCluster& cluster, Metrics& metrics, const std::stop_token& stop);

}  // namespace reprieve
