// Puts `out-of-service` on the nodes that `guard.fenceOn` proves to be off, and takes it off again.
#pragma once

#include "control/guard/node_taints.h"
#include "control/guard/pause_keeper.h"

namespace reprieve {

// A part of GuardLoop. It sends nothing unless some node may need it.
class Fencer final : private ClusterCache::Listener {
 public:
  Fencer(LeaderView& leader, PauseKeeper& pauses, const Report& report)
      : Listener(leader.cache), leader_(leader), pauses_(pauses), report_(report) {}

  void step();

 private:
  // A node that needs a step as far as the Node object shows.
  struct Candidate {
    FenceStep step = FenceStep::kNone;
    Time next_try = 0;
    bool audited = false;
  };

  void node_changed(const std::string& name) override;
  bool pods_and_pauses_allow(const Node& node, FenceStep step, const ClusterView& view) const;
  void fence(const NodeRef& node, Time pauses_read);
  void unfence(std::vector<NodeRef> nodes);

  LeaderView& leader_;
  PauseKeeper& pauses_;
  const Report& report_;
  std::shared_ptr<const Policy> policy_;
  std::map<std::string, Candidate> candidates_;
  std::set<std::string> being_fenced_;
  Poll volumes_poll_ = leader_.poll();
};

}  // namespace reprieve
