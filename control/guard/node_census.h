// Keeps count of the nodes that are down, for `guard.autoPause`.
#pragma once

#include "control/cache/cluster_cache.h"
#include "policy/guard/node_groups.h"

namespace reprieve {

// A change costs at most a pass over the pods of one node, and nothing if that node has no trouble.
// It has no thread, clock or lock: the caller holds the cache's.
class NodeCensus final : private ClusterCache::Listener {
 public:
  explicit NodeCensus(ClusterCache& cache) : Listener(cache) {}

  // Takes in the changes since the last call. True if there were any.
  bool count(std::shared_ptr<const Policy> policy, Time now);
  const NodeGroups& groups() const { return groups_; }

 private:
  using Id = PodStore::Id;
  struct Counted {
    NodeRef node;
    NodeTrouble trouble;
  };

  void pod_changed(Id id, const LivePod& /*pod*/) override { pod_deleted(id); }
  void pod_deleted(Id id) override;
  void node_changed(const std::string& name) override { changed_.insert(name); }
  void recount(const std::string& name, Time now, bool is_first_count);

  std::shared_ptr<const Policy> policy_;
  NodeGroups groups_;
  std::unordered_map<std::string, Counted> counted_;
  std::set<std::string> changed_;
  std::set<std::pair<Time, std::string>> to_recount_after_;
};

}  // namespace reprieve
