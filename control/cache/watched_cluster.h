// A ClusterCache, kept up to date by three watches on threads of their own.
#pragma once

#include <thread>

#include "control/cache/cluster_cache.h"

namespace reprieve {

class WatchedCluster {
 public:
  // Called from several threads.
  struct Hooks {
    std::function<void(std::string_view)> trouble;
    // Optional. Is given `may_be_stale` at the start and at each change, with the mutex held.
    std::function<void(bool)> stale;
  };

  WatchedCluster(Api& api, Hooks hooks);

  // Hold it to use the cache. Listeners are called with it held.
  std::mutex& mutex() { return mutex_; }
  ClusterCache& cache() { return cache_; }

 private:
  void keep(Api& api, std::string_view name, ClusterCache::Resource resource,
            const std::stop_token& stop);

  const Hooks hooks_;
  std::mutex mutex_;
  ClusterCache cache_;
  std::vector<std::jthread> threads_;
};

}  // namespace reprieve
