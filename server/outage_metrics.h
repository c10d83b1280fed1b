// The leader's metrics of how long nodes were down, and of which fail again and again.
#pragma once

#include <deque>

#include "control/cache/cluster_cache.h"
#include "server/leader_gauges.h"

namespace prometheus {
class Histogram;
}

namespace reprieve {

// The caller holds the cache's lock.
class OutageMetrics final : private ClusterCache::Listener {
 public:
  OutageMetrics(ClusterCache& cache, Metrics& metrics);

  void publish(Time now);

 private:
  void outage_changed(const OutageRef& record, bool urgent) override;

  prometheus::Histogram& failures_;
  prometheus::Histogram& other_taints_;
  LeaderGauges gauges_;
  // The outages that nodes have come back from lately: when, and which node.
  std::deque<std::pair<Time, std::string>> recoveries_;
  std::map<std::string, size_t> recoveries_by_node_;
};

}  // namespace reprieve
