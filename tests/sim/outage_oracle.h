// The guard's own acts in an outage: autoPause, respectBudgetsFor, forceDeleteAfter and fenceOn.
#pragma once

#include "tests/sim/guard_clock.h"

namespace reprieve::sim {

class OutageOracle {
 public:
  OutageOracle(Scene& scene, const ApiServer& server, const TimesOracle& times,
               const GuardClock& clock)
      : scene_(scene), server_(server), times_(times), clock_(clock) {}

  // After each change of a pod, a node or the policy.
  void changed();
  // `lagging` is whether the leader's watches have yet to bring something.
  void pause_made(const StoredPause& pause, bool lagging);
  // The leader is ending it before its time.
  void found_healthy(const StoredPause& pause, bool lagging);
  // A Pause whose write has failed is made later, for the nodes that were down then.
  void ambushed() { was_ambushed_ = true; }
  // Only the leader that saw it remembers that it was there.
  void pause_deleted() { nodes_.fill({.ever_paused = true}); }
  void deleting(const StoredPod& pod, const Sender& sender, bool lagging);
  void fencing(const StoredNode& sent, const Sender& sender, bool lagging);

  // Once the leader has had time for everything.
  void check_nothing_is_owed();
  // And the nodes are well again.
  void check_all_is_lifted();

 private:
  struct NodeNotes {
    bool ever_paused = false;
    bool paused_in_this_outage = false;
  };

  bool is_ignored(size_t node) const;
  bool is_down(size_t node) const;
  std::set<size_t> down_in_pool_of(size_t node) const;
  bool is_owed_a_pause(size_t node) const;
  bool may_fence(const StoredNode& node) const;
  bool any_paused(const StoredNode& node) const;
  Time forced_from(const StoredPod& pod) const;
  void check_budget(const StoredPod& pod, bool by_leader);

  Scene& scene_;
  const ApiServer& server_;
  const TimesOracle& times_;
  const GuardClock& clock_;
  std::array<NodeNotes, kNodeCount> nodes_;
  // For each automatic pause, the nodes that tripped it and have not been Ready since.
  std::map<std::string, std::set<size_t>> tripped_by_;
  std::set<std::string_view> pause_made_in_;  // Pools.
  std::pair<int, bool> rule_;                 // Its minNodes, and whether it ignores a taint.
  bool was_ambushed_ = false;
};

}  // namespace reprieve::sim
