// Makes and ends the Pauses of `guard.autoPause`.
#pragma once

#include "control/guard/attempts.h"
#include "control/guard/node_census.h"
#include "control/guard/outage_hooks.h"

namespace reprieve {

// It has no thread or timer of its own. It takes `mutex`, which is the cache's, as it needs it, and
// never holds it over a call of the API.
class AutoPauser {
 public:
  AutoPauser(Api& api, ClusterCache& cache, std::mutex& mutex, const OutageHooks& hooks,
             std::stop_token stop = {});
  ~AutoPauser();

  // Call it often: it sends nothing unless a group has tripped or a second has passed.
  void step();

  // The pauses that should be among `stored` and are not yet, for whoever is about to act on
  // `stored`. Any thread may call, with the mutex held.
  Pauses owed(std::span<const Pause> stored, Time now);

 private:
  const NodeGroups* count();
  void tell_audited(Time now);
  bool read_pauses(Time now);
  void make_and_end();

  Api& api_;
  ClusterCache& cache_;
  std::mutex& mutex_;
  const OutageHooks& hooks_;
  const std::stop_token stop_;
  Attempts attempt_;

  // Under the mutex.
  std::unique_ptr<NodeCensus> census_;
  bool has_seen_everything_ = false;
  std::shared_ptr<const Policy> policy_;
  GroupOutages outages_;

  Pauses stored_;
  Time last_read_ = 0;
  bool failed_ = false;  // Then it waits for the next second.
  std::set<std::string> audited_;
};

}  // namespace reprieve
