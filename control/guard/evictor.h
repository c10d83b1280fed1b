// Evicts the pods that are overdue and still there, since the controller forgets a refused pod.
// docs/guard.md describes it.
#pragma once

#include "control/cache/watched_cluster.h"
#include "control/guard/attempts.h"
#include "control/guard/evictor_core.h"

namespace reprieve {

// It has no thread or timer of its own. It takes `mutex`, which is the cache's, as it needs it,
// and never holds it over a call of the API.
class Evictor {
 public:
  // Calls `evict` for each, in any order or at once, and returns when all are done.
  using EvictAll = std::function<void(std::span<Eviction>)>;

  // With no `evict_all`, one after another.
  Evictor(Api& api, ClusterCache& cache, std::mutex& mutex, const Selector& namespaces,
          const EvictorHooks& hooks, std::stop_token stop = {}, EvictAll evict_all = {});
  ~Evictor();

  // Does what is due. `now` only paces it: deadlines are on the API server's clock. True if there
  // is more to do at once.
  bool step(Clock::time_point now);

 private:
  bool view_is_current() const;
  void read_lease();
  void read_pauses();
  void keep_records();
  std::vector<Eviction> take_batch();
  void evict_batch();

  Api& api_;
  ClusterCache& cache_;
  std::mutex& mutex_;
  const EvictorHooks& hooks_;
  const std::stop_token stop_;
  const EvictAll evict_all_;
  std::unique_ptr<EvictorCore> core_;
  std::optional<Clock::time_point> last_step_;
  Clock::time_point next_routine_;
  bool records_are_due_ = false;
  std::optional<Time> pauses_read_;  // Nothing if the last try failed.
  double allowance_ = 1;             // How many evictions the rate permits now.
  Attempts attempt_{hooks_.trouble, stop_};
};

// Runs until the stop. It stores nothing: a successor knows less, and so evicts no sooner.
void run_evictor(Api& api, WatchedCluster& cluster, const Selector& namespaces,
                 const EvictorHooks& hooks, const std::stop_token& stop);

}  // namespace reprieve
