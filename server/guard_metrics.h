// The guard's Prometheus metrics. Any thread may call.
#pragma once

#include "control/guard/guard_loop.h"
#include "server/leader_gauges.h"

namespace reprieve {

class GuardMetrics {
 public:
  explicit GuardMetrics(Metrics& metrics);

  void count(const GuardCounter& counter, std::string_view code, double by = 1);

  // Only the leader has these gauges, and one thread sets them.
  void counted(const GuardLoop::Counts& all);
  void failing(const std::map<LeaderTask, std::string>& tasks);
  void stop_leading();

 private:
  Metrics& metrics_;
  LeaderGauges counts_;
  LeaderGauges tasks_;
};

}  // namespace reprieve
