// The leader's gauges of pending and held pods.
#pragma once

#include "control/cache/pod_census.h"
#include "server/leader_gauges.h"

namespace reprieve {

// The caller holds the cache's lock.
class CensusMetrics {
 public:
  // The totals over all namespaces are among the reconciler's metrics.
  CensusMetrics(ClusterCache& cache, Metrics& metrics, bool with_totals)
      : census_(cache), metrics_(metrics), with_totals_(with_totals), gauges_(metrics) {}

  void publish();

 private:
  PodCensus census_;
  Metrics& metrics_;
  const bool with_totals_;
  LeaderGauges gauges_;
};

}  // namespace reprieve
