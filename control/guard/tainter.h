// Keeps `guard.taintUpTo`: failed nodes get the node controller's taint early while few are down,
// and lose it again when too many are.
#pragma once

#include "control/guard/node_taints.h"
#include "control/guard/pause_keeper.h"
#include "policy/guard/early_taints.h"

namespace reprieve {

// A part of GuardLoop. It sends nothing unless some node's taint must come or go.
class Tainter final : private ClusterCache::Listener {
 public:
  Tainter(LeaderView& leader, const PauseKeeper& pauses, const Report& report)
      : Listener(leader.cache), leader_(leader), pauses_(pauses), report_(report) {}

  void step();
  const NodeReport& report() const { return nodes_; }
  void hold_back_until(Time time) {
    nodes_.holds_back_until = std::max(nodes_.holds_back_until, time);
  }

 private:
  struct Candidate {
    Time failed_since = 0;  // When this leader first saw that.
    Time ready_changed = 0;
    bool audited = false;
  };

  void node_changed(const std::string& name) override;
  void count(const NodesByName& nodes, bool with_past);
  bool may_taint(const Node& node) const;
  void confirm(std::vector<StoredNode> listed);
  void taint(const StoredNode& stored);
  void take_taints_off();

  LeaderView& leader_;
  const PauseKeeper& pauses_;
  const Report& report_;
  NodeReport nodes_;
  int percent_ = 0;  // The limit. 0 if there is none, or the view may be missing something.
  std::map<std::string, Candidate> candidates_;
  std::set<std::string> tainted_;
  std::set<std::string> being_written_;
  Poll nodes_poll_ = leader_.poll();
  // From a fresh list of nodes, and to be tainted before `confirmed_until_`.
  std::vector<StoredNode> confirmed_;
  Time confirmed_until_ = 0;
  bool told_of_hold_ = false;
  Time last_counted_ = 0;
};

}  // namespace reprieve
