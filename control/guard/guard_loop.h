// The leader's part of the guard. docs/reference/guard.md describes it.
#pragma once

#include "control/guard/auto_pauser.h"
#include "control/guard/evictor.h"
#include "control/guard/fencer.h"
#include "control/guard/outage_pauses.h"
#include "control/guard/outage_writer.h"
#include "control/guard/spare_keeper.h"
#include "control/guard/tainter.h"

namespace reprieve {

// It decides, and hands each call of the API to the workers. It has no thread or timer of its own,
// and the caller holds the cache's lock. Make it while the cache is empty.
class GuardLoop {
 public:
  // The arguments must outlive it.
  GuardLoop(LeaderView& leader, const Report& report);

  // Does what is due. `now` only paces it: deadlines are on the API server's clock. True if there
  // is more to do at once.
  bool step(Clock::time_point now);

  // Some Pause has changed, so they should be read again. Without such calls they are read twice a
  // minute, and before each eviction or fence.
  void pauses_changed() { pauses_.read_soon(); }

  // For the gauges. Each is brought up to date once a second, while the view is current.
  struct Counts {
    OverdueCounts pods;
    Pauses pauses;  // Those in force.
    AsideCounts aside{};
  };
  const std::optional<Counts>& counts() const { return counts_; }
  const NodeReport& node_report() const { return tainter_.report(); }
  // No early taint is written until then, since an earlier leader said so or none was watching.
  void hold_back_until(Time time) { tainter_.hold_back_until(time); }

 private:
  void count();

  LeaderView& leader_;
  PauseKeeper pauses_;
  OutageWriter outages_;
  OutagePauses pause_notes_;
  AutoPauser pauser_;
  Fencer fencer_;
  Tainter tainter_;
  SpareKeeper spares_;
  PodKeeper keeper_;
  DuePods due_;
  Evictor evictor_;
  std::optional<Counts> counts_;
  Time last_counted_ = 0;
};

}  // namespace reprieve
