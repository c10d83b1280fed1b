// Writes the node controller's taint early, for `guard.taintUpTo`, and takes it off again if every
// node goes down.
#pragma once

#include "control/guard/node_taints.h"
#include "control/guard/pause_keeper.h"
#include "policy/guard/early_taints.h"

namespace reprieve {

// A part of GuardLoop. It sends nothing unless some node is down and has no taint for that.
class Tainter final : private ClusterCache::Listener {
 public:
  Tainter(LeaderView& leader, const PauseKeeper& pauses, const GuardHooks& hooks)
      : Listener(leader.cache), leader_(leader), pauses_(pauses), hooks_(hooks) {}

  void step();

 private:
  struct Candidate {
    Time failed_since = 0;  // When this leader first saw that.
    Time ready_changed = 0;
    bool audited = false;
  };

  void node_changed(const std::string& name) override;
  void count(const NodesByName& nodes, const ClusterView& view);
  bool is_wanted(const std::string& name, const ClusterView& view) const;
  bool may_taint(const Node& node, const ClusterView& view) const;
  void list_leases();
  void list_nodes(Time began);
  void taint(const StoredNode& stored, const ClusterView& view);
  void take_taints_off();

  LeaderView& leader_;
  const PauseKeeper& pauses_;
  const GuardHooks& hooks_;
  EarlyTaints rules_;
  std::map<std::string, Candidate> candidates_;
  std::set<std::string> failed_;
  std::set<std::string> tainted_;
  std::set<std::string> being_written_;
  // From a fresh list of nodes, and to be tainted before `confirmed_until_`.
  std::vector<StoredNode> confirmed_;
  Time confirmed_until_ = 0;
  DownCount last_count_;
  int counted_for_percent_ = 0;  // 0 while the count may be missing something.
  bool told_of_hold_ = false;
  Time last_step_ = 0;
  Time next_list_ = 0;
};

}  // namespace reprieve
