// Keeps running pods, and their running timers, at the policy. docs/reference/reconciler.md
// describes it.
#pragma once

#include "control/move/mover.h"
#include "control/move/reconciler_core.h"
#include "control/runtime/fair_mutex.h"

namespace reprieve {

// ReconcilerCore with a mover. All that a successor needs is on the pods.
class Reconciler {
 public:
  // `mutex` is the cache's, which the mover's threads take. Do not hold it to destroy this.
  Reconciler(LeaderView& leader, FairMutex& mutex, Reconciled tell);

  // One turn of the leader's loop, with the mutex held. True if there is more to do at once.
  bool step();

 private:
  void finished(const Outcome& outcome);

  LeaderView& leader_;
  FairMutex& mutex_;
  const Reconciled tell_;
  ReconcilerCore core_;
  Mover mover_;
};

}  // namespace reprieve
