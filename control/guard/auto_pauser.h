// Makes and ends the Pauses of `guard.autoPause`.
#pragma once

#include "control/guard/node_census.h"
#include "control/guard/pause_keeper.h"
#include "policy/guard/auto_pause.h"

namespace reprieve {

// A part of GuardLoop.
class AutoPauser {
 public:
  AutoPauser(LeaderView& leader, PauseKeeper& pauses, const Report& report)
      : leader_(leader), pauses_(pauses), report_(report), census_(leader.cache) {}

  // Afterwards the view has a Pause for each group that has tripped, even if it is not stored yet.
  void step();
  void bring_up_to_date(Pause& pause) const { outages_.bring_up_to_date(pause, reviewed_); }

 private:
  void tell_audited(Time now);

  LeaderView& leader_;
  PauseKeeper& pauses_;
  const Report& report_;
  NodeCensus census_;
  GroupOutages outages_;
  bool has_seen_everything_ = false;
  Time reviewed_ = 0;
  uint64_t reviewed_pauses_ = 0;
  std::set<std::string> audited_;
};

}  // namespace reprieve
