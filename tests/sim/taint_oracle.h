// `taintUpTo`: the leader writes the node controller's taint only when that is safe, and then does.
#pragma once

#include "tests/sim/api_server.h"

namespace reprieve::sim {

class TaintOracle {
 public:
  TaintOracle(Scene& scene, const ApiServer& server) : scene_(scene), server_(server) {}

  void node_changed(const StoredNode& before, const StoredNode& after);
  void policy_changed();
  // Judges a write of the leader's. False if it is not about not-ready or unreachable.
  bool writing(const StoredNode& sent, const Sender& sender, bool lagging, bool leases_lag);
  // Once the leader has had time for everything.
  void check_nothing_is_owed();

 private:
  // A silent node counts once it has been so for `silent_for`.
  bool too_many_are_down(Seconds silent_for) const;
  void check_taint(const StoredNode& node, const StoredNode& sent, bool lagging);

  Scene& scene_;
  const ApiServer& server_;
  std::array<Time, kNodeCount> failed_since_{};
  Time last_change_ = 0;
  // By the Ready conditions, under the present limit and with the present Nodes.
  bool were_too_many_ = false;
  Time last_too_many_ = 0;
  int limit_ = 0;
};

}  // namespace reprieve::sim
