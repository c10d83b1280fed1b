// The leader's part of the guard. docs/reference/guard.md describes it.
#pragma once

#include "control/guard/auto_pauser.h"
#include "control/guard/evictor.h"
#include "control/guard/fencer.h"
#include "control/guard/outage_pauses.h"
#include "control/guard/outage_writer.h"
#include "control/guard/tainter.h"

namespace reprieve {

// It decides, and hands each call of the API to the workers. It has no thread or timer of its own,
// and the caller holds the cache's lock. Make it while the cache is empty.
class GuardLoop {
 public:
  // The arguments must outlive it.
  GuardLoop(LeaderView& leader, const GuardHooks& hooks);

  // Does what is due. `now` only paces it: deadlines are on the API server's clock. True if there
  // is more to do at once.
  bool step(Clock::time_point now);

  // Some Pause has changed, so they should be read again. Without such calls they are read twice a
  // minute, and before each eviction or fence.
  void pauses_changed() { pauses_.read_soon(); }

 private:
  void read_install_time();

  LeaderView& leader_;
  const GuardHooks& hooks_;
  PauseKeeper pauses_;
  OutageWriter outages_;
  OutagePauses pause_notes_;
  AutoPauser pauser_;
  Fencer fencer_;
  Tainter tainter_;
  DuePods due_;
  Evictor evictor_;
  Time next_install_read_ = 0;
  Time last_counted_ = 0;
};

}  // namespace reprieve
