// How many pods are pending eviction or held, by namespace, for the leader's gauges.
#pragma once

#include <map>

#include "control/cache/cluster_cache.h"

namespace reprieve {

// It has no thread or lock: the caller holds the cache's, also to make and destroy it.
class PodCensus final : private ClusterCache::Listener {
 public:
  static constexpr size_t kMostNamespaces = 100;
  static constexpr std::string_view kOtherNamespaces = "(other)";

  struct Group {
    std::string ns;
    std::string_view hold;  // As `hold_source` gives it. Empty for pods that are pending eviction.
    auto operator<=>(const Group&) const = default;
  };
  using Counts = std::map<Group, size_t>;

  explicit PodCensus(ClusterCache& cache);
  ~PodCensus() override { cache_.remove_listener(*this); }

  // Anyone may make namespaces, so all but those with the most such pods are counted as one.
  Counts counts() const;

 private:
  using Id = PodStore::Id;

  void pod_changed(Id id, const LivePod& pod) override;
  void pod_deleted(Id id) override;
  void pod_affected(Id id) override;

  ClusterCache& cache_;
  Counts counts_;
  // A pod can be in two: a hold does not stop a taint that it does not tolerate.
  std::vector<std::array<Counts::value_type*, 2>> groups_of_;
};

}  // namespace reprieve
