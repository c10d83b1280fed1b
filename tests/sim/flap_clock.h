// When `countFlapsWithin` makes a pod due, from the taints that its node really had.
#pragma once

#include "tests/sim/api_server.h"

namespace reprieve::sim {

class FlapClock {
 public:
  FlapClock(const Scene& scene, const ApiServer& server) : scene_(scene), server_(server) {}

  // `watched` is whether a leader sees the change as it happens.
  void node_changed(const StoredNode& before, const StoredNode& after, bool watched);
  void policy_changed();
  void leader_lost();
  void leader_has_looked(bool is_watching);

  // When the tainted time reaches `time`, in a run that began at `start`. kForever if the earlier
  // taints bring nothing forward.
  Time adds_up(const StoredPod& pod, Time start, Seconds time) const;
  // Whether the leader must have counted just the same. Otherwise it may have counted less.
  bool is_exact(const StoredPod& pod) const;

 private:
  struct Spell {
    Time from = 0;
    Time to = 0;  // kForever until a watch that lags has brought its end.
    std::vector<Key> keys;
  };
  struct NodeNotes {
    std::vector<Spell> spells;
    Time changed = 0;
    bool exact = true;
  };

  const Scene& scene_;
  const ApiServer& server_;
  std::array<NodeNotes, kNodeCount> nodes_;
  std::string settings_;
  Time loaded_ = 0;
  std::map<std::string, Time> first_loaded_;
  bool was_disturbed_ = false;
  bool has_leader_ = false;
};

}  // namespace reprieve::sim
