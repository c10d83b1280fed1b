// The leader's one view of the cluster, which the guard and the reconciler share.
#pragma once

#include <functional>
#include <set>

#include "control/cache/cluster_cache.h"
#include "control/runtime/workers.h"

namespace reprieve {

struct LeaderOptions {
  Selector namespaces;  // The webhook's namespaceSelector.
  bool guard = false;
  bool reconciles = false;
  int reconciled_per_second = 50;
  bool may_patch_nodes = true;
};

// All that it is made from must outlive it. The caller holds the cache's lock.
class LeaderView {
 public:
  using CurrentPolicy = std::function<std::shared_ptr<const Policy>()>;
  LeaderView(Api& cluster, ClusterCache& objects, Workers& callers, Troubles& failing,
             LeaderOptions given, CurrentPolicy policy);

  Api& api;
  ClusterCache& cache;
  Workers& workers;
  Troubles& troubles;
  const LeaderOptions options;

  // Call it in each turn of the loop. It reads the controller manager's Lease now and then.
  void step();
  // With the time and the policy as they are now. The guard fills in its own parts.
  ClusterView& current();
  Poll poll() const { return {api, workers}; }

 private:
  const CurrentPolicy policy_;
  ClusterView view_;
  Poll manager_poll_ = poll();
};

// The calls of one task that are under way: one at most for each subject, such as "node edge-7".
class Calls {
 public:
  Calls(LeaderView& leader, LeaderTask task, size_t most)
      : leader_(leader), task_(task), most_(most) {}

  bool is_full() const { return subjects_.size() >= most_; }
  bool has_room_for(const std::string& subject) const {
    return !is_full() && !subjects_.contains(subject);
  }

  // As Workers::ask, if there is room. A failure is noted as the task's trouble, and `done` is
  // given only the result, which is then empty.
  template <typename Ask, typename Take>
  void start(const std::string& subject, Ask call, Take done) {
    if (is_full() || !subjects_.insert(subject).second) return;
    leader_.workers.ask(leader_.api, call,
                        [this, subject, done](auto result, const ApiError* failure) {
                          subjects_.erase(subject);
                          leader_.troubles.note(task_, subject, failure);
                          done(std::move(result));
                        });
  }

 private:
  LeaderView& leader_;
  const LeaderTask task_;
  const size_t most_;
  std::set<std::string> subjects_;
};

}  // namespace reprieve
