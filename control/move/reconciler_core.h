// The reconciler's decisions: which pods to look at, and which to hand to the mover.
#pragma once

#include <set>

#include "control/cache/cluster_cache.h"
#include "control/move/pod_change.h"
#include "control/move/reconcile_queue.h"
#include "policy/timing/policy_plan.h"

namespace reprieve {

struct ReconcilerOptions {
  int pods_per_second = 50;
  Selector namespaces;  // The webhook's namespaceSelector.
};

struct Census {
  size_t pending = 0;
  size_t held = 0;
  size_t unfinished = 0;
  bool operator==(const Census&) const = default;
};

// Called from several threads.
struct ReconcilerHooks {
  std::function<std::shared_ptr<const Policy>()> policy;
  // For each pod that was changed, or needed a change and did not get it.
  std::function<void(const Outcome&)> finished;
  std::function<void(const Census&)> counted;
  std::function<void(std::string_view)> trouble;
};

// It has no thread or lock of its own: the caller holds the cache's, also to make and destroy it.
// It only asks `api` the time.
class ReconcilerCore final : private ClusterCache::Listener {
 public:
  using Instant = ReconcileQueue::Instant;

  // What the mover is to be given. `plan` needs the lock too.
  struct Change {
    LivePod pod;
    NodeRef node;
    PlanPod plan;
    bool urgent = false;
  };

  ReconcilerCore(const Api& api, ClusterCache& cache, const ReconcilerOptions& options,
                 const ReconcilerHooks& hooks, Instant now);
  ~ReconcilerCore() override { cache_.remove_listener(*this); }

  void set_controller_started(Time time) { controller_started_ = time; }
  // Looks at some of the pods that may need a change. True if there are more.
  bool look(Instant now);
  // The next pod to change, if the rates allow one. Call `done` once the mover has finished it.
  std::optional<Change> next_change(Instant now);
  void done(const std::string& pod, Instant now);

 private:
  using Id = PodStore::Id;
  struct Marks {
    bool pending = false;
    bool held = false;
    bool unfinished = false;
    bool refusal_told = false;
  };

  void pod_changed(Id id, const LivePod& pod) override;
  void pod_deleted(Id id) override;
  void pod_affected(Id id) override;

  Marks& marks(Id id);
  void mark(Id id, Marks now);
  PolicyView view(const Policy& policy, const LivePod& pod) const;
  Plan plan(const Policy& policy, const LivePod& pod, const NodeRef& node,
            bool allow_earlier) const;
  bool is_anothers(const Move& move, Time now) const;
  void look_at(Id id, Instant now);

  const Api& api_;
  ClusterCache& cache_;
  const ReconcilerOptions& options_;
  const ReconcilerHooks& hooks_;
  Time controller_started_ = 0;
  std::shared_ptr<const Policy> policy_;
  ReconcileQueue queue_;
  std::vector<Marks> marks_;
  std::set<std::string> under_way_;
  Time others_last_step_ = 0;
  Census census_;
  std::optional<Census> census_told_;
};

}  // namespace reprieve
