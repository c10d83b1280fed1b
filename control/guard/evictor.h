// Evicts the pods that Kubernetes has tried to evict and that are overdue, since the controller
// forgets a refused pod. docs/reference/guard.md describes it.
#pragma once

#include "control/guard/due_pods.h"
#include "control/runtime/rate_limit.h"

namespace reprieve {

// A part of GuardLoop.
class Evictor {
 public:
  static constexpr size_t kMostAtOnce = 128;
  static constexpr size_t kMostAtOnceInANamespace = 32;

  Evictor(LeaderView& leader, PauseKeeper& pauses, DuePods& due, const Report& report)
      : leader_(leader), pauses_(pauses), due_(due), report_(report) {}

  // Starts the evictions that the rate allows. The view must be current.
  void step(Clock::time_point now);

 private:
  using Id = PodStore::Id;

  std::optional<EvictionQueue::Due> next_in_line(Clock::time_point now) const;
  void start(Id id, Eviction eviction, Clock::time_point now);
  void finished(Id id, const Eviction& eviction);
  void tell_of_unread_pauses();

  LeaderView& leader_;
  PauseKeeper& pauses_;
  DuePods& due_;
  const Report& report_;
  RateLimit rate_;
  // By namespace, when each eviction that is under way began.
  std::map<std::string, std::multiset<Clock::time_point>> under_way_;
  size_t all_under_way_ = 0;
  Time last_told_ = 0;
};

}  // namespace reprieve
