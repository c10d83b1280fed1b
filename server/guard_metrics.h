// The guard's Prometheus metrics. Any thread may call.
#pragma once

#include "control/guard/guard_hooks.h"
#include "control/runtime/troubles.h"
#include "server/leader_gauges.h"

namespace reprieve {

class GuardMetrics {
 public:
  explicit GuardMetrics(Metrics& metrics);
  ~GuardMetrics();

  void spared(RefusalCode why);
  void evicted(std::string_view reason);
  void evicted_by_kubernetes();
  void pause_changed(PauseChange change);
  void eviction_failed();
  void paused_pod_deleted();
  void fenced();
  void tainted();

  // Only the leader has these gauges, and one thread sets them.
  void counted(const OverdueCounts& counts, const Pauses& pauses);
  void failing(const std::map<LeaderTask, std::string>& tasks);
  void stop_leading();

 private:
  struct Families;
  std::unique_ptr<Families> families_;
  LeaderGauges counts_;
  LeaderGauges tasks_;
};

}  // namespace reprieve
