// Keeps a ClusterCache up to date, by watches on threads of their own.
#pragma once

#include <thread>

#include "control/cache/cluster_cache.h"
#include "control/runtime/fair_mutex.h"

namespace reprieve {

// Make it after the cache's listeners. They are called with `mutex` held, which whoever else uses
// the cache must hold too.
class WatchedCluster {
 public:
  // `trouble` is called from several threads. With `ns`, it has only that namespace's pods.
  WatchedCluster(Api& api, ClusterCache& cache, FairMutex& mutex,
                 std::function<void(std::string_view)> trouble, const std::string& ns,
                 bool with_leases = false);

 private:
  void keep(Api& api, const std::string& path, ClusterCache::Resource resource,
            const std::stop_token& stop);

  ClusterCache& cache_;
  FairMutex& mutex_;
  const std::function<void(std::string_view)> trouble_;
  std::vector<std::jthread> threads_;
};

}  // namespace reprieve
