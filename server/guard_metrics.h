// The guard's Prometheus metrics. Any thread may call.
#pragma once

#include "policy/guard/guard.h"
#include "server/metrics.h"

namespace reprieve {

class GuardMetrics {
 public:
  explicit GuardMetrics(Metrics& metrics);
  ~GuardMetrics();

  void spared(RefusalCode why);
  void evicted(std::string_view reason);
  void eviction_failed();
  void paused_pod_deleted();
  void fenced();

  // Only the leader has these gauges, and one thread sets them.
  void counted(size_t overdue, const Pauses& pauses);
  void stop_counting();

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace reprieve
