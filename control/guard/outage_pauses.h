// Notes in each open Outage which pauses cover a pod on its node. That cannot be worked out later,
// when the pods, the Node or the Pause have gone.
#pragma once

#include <map>
#include <set>

#include "control/guard/pause_keeper.h"

namespace reprieve {

// A part of GuardLoop.
class OutagePauses final : private ClusterCache::Listener {
 public:
  OutagePauses(LeaderView& leader, PauseKeeper& pauses)
      : Listener(leader.cache), leader_(leader), pauses_(pauses) {}

  // Looks at a few of the Outages that are new, or whose pauses may have changed.
  void step();

 private:
  void outage_changed(const OutageRef& record, bool urgent) override;
  void look_at(const std::string& node);

  LeaderView& leader_;
  PauseKeeper& pauses_;
  uint64_t revision_ = 0;
  std::map<std::string, std::string> open_;  // The name of each node's Outage.
  std::set<std::string> to_look_at_;
};

}  // namespace reprieve
