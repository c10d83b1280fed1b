// Keeps count of the nodes that are down, for `guard.autoPause`.
#pragma once

#include "control/cache/cluster_cache.h"
#include "policy/guard/auto_pause.h"
#include "policy/rules/policy.h"

namespace reprieve {

// A change costs at most a pass over the pods of one node, and nothing if that node has no trouble.
// It has no thread, clock or lock: the caller holds the cache's, also to make and destroy it.
class NodeCensus final : private ClusterCache::Listener {
 public:
  NodeCensus(ClusterCache& cache, const Api& clock);
  ~NodeCensus() override { cache_.remove_listener(*this); }

  // Takes in the changes since the last call.
  const NodeGroups& count(std::shared_ptr<const Policy> policy);

 private:
  using Id = PodStore::Id;
  struct Notes {
    NodeTrouble trouble;
    NodeRef counted;  // The version that is in `groups_`, if any.
    NodeHealth health = NodeHealth::kUp;
  };

  void pod_changed(Id id, const LivePod& /*pod*/) override { pod_deleted(id); }
  void pod_deleted(Id id) override;
  void node_changed(const std::string& name) override;
  void recount(const std::string& name);

  ClusterCache& cache_;
  const Api& clock_;
  std::shared_ptr<const Policy> policy_;
  NodeGroups groups_;
  std::unordered_map<std::string, Notes> nodes_;
  std::set<std::string> changed_;
};

}  // namespace reprieve
