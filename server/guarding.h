// Runs the leader's part of the guard inside the server, with its log, metrics and Events.
#pragma once

#include "control/guard/guard_loop.h"
#include "control/runtime/event_queue.h"
#include "server/guard_metrics.h"

namespace reprieve {

// For one term. Make it while the cache is empty.
class Guarding {
 public:
  Guarding(LeaderView& leader, GuardMetrics& metrics, EventQueue& events);
  ~Guarding() { metrics_.stop_leading(); }

  // As GuardLoop::step.
  bool step();
  GuardLoop& loop() { return loop_; }

 private:
  GuardMetrics& metrics_;
  const Report report_;
  GuardLoop loop_;
  std::atomic<bool> pauses_changed_ = false;
  std::jthread pause_watch_;
};

}  // namespace reprieve
