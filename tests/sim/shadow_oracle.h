// Never sooner than Kubernetes. A second eviction controller sees the same nodes and pods, and is
// never refused. The evictor may delete a running pod only once that one would have.
#pragma once

#include "tests/sim/eviction_controller.h"

namespace reprieve::sim {

class ShadowOracle {
 public:
  ShadowOracle(Scene& scene, const ApiServer& server, const ManagerState& manager);

  // Give it whatever the real one is given.
  EvictionController controller;

  // After each change of a pod or a node.
  void changed();
  // A proof may come back with an older copy of etcd, and nothing then shows that it had lapsed.
  void restored() { was_restored_ = true; }
  void deleting(const StoredPod& pod, const Sender& sender);

 private:
  struct Notes {
    int deleted_uid = 0;
    Time deleted_at = 0;
    bool in_this_run = false;  // Some taint has evicted the pod ever since.
    Time last_spared = 0;      // When no taint last did.
    bool spared = true;
    Time last_fenced = 0;
    bool fenced = false;
  };

  Scene& scene_;
  const ApiServer& server_;
  std::array<Notes, kPodCount> pods_;
  bool was_restored_ = false;
};

}  // namespace reprieve::sim
