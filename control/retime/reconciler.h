// Keeps running pods, and their running timers, at the policy. docs/reference/reconciler.md
// describes it.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <set>
#include <utility>

#include "control/cache/leader_view.h"
#include "control/cache/pod_store.h"
#include "control/retime/pod_change.h"
#include "control/retime/retimer.h"
#include "control/runtime/workers.h"
#include "policy/change/policy_plan.h"

namespace reprieve {

// Which pods the reconciler has yet to look at, and which to change next. It has no clock and no
// lock of its own.
class ReconcileQueue {
 public:
  using Id = PodStore::Id;
  using Instant = Clock::time_point;
  struct Due {
    Id id;
    bool earlier;  // It may bring a running timer forward.
  };

  explicit ReconcileQueue(int per_second) : per_second_(per_second) {}

  // Pods on tainted nodes are urgent: all are looked at before any pod is changed.
  void touch(Id id, bool urgent);
  void touch_at(Id id, Instant when);
  // Resets the pod's backoff, as a new policy should.
  void forgive(Id id);
  void forget(Id id);
  std::optional<Id> next_to_look_at(Instant now);
  bool has_urgent() const { return !to_look_at_.front().empty(); }

  // Queues a change for a pod that `next_to_look_at` gave, and that is not being changed.
  void needs_change(Id id, Time deadline, bool earlier, Instant now);

  // The pod with the nearest deadline, if the rates allow one. Call `done` for it later.
  std::optional<Due> next_to_change(Instant now, int earlier_per_minute);
  void done(Id id, Instant now);

 private:
  struct Notes {
    Instant not_before;
    Instant wake;
    Time deadline = 0;
    uint8_t changes = 0;  // How many it has had in a row, for the backoff.
    bool touched = false;
  };
  Notes& notes(Id id);
  void unqueue(Id id);

  const double per_second_;
  RateLimit changes_;
  RateLimit earlier_changes_{0};  // A new leader starts with none, so a crash loop gains nothing.
  std::deque<Notes> notes_;
  std::array<std::deque<Id>, 2> to_look_at_;
  std::set<std::pair<Instant, Id>> asleep_;
  std::set<std::pair<Time, Id>> ordinary_;
  std::set<std::pair<Time, Id>> earlier_;
};

// Chooses which pods the leader changes. For the reconciler, those are the pods that differ from
// the policy. For the guard, they are pods on tainted nodes that are above their `max` or in an
// abandoned retime. All that a successor needs is on the pods. The caller holds the cache's lock.
class Reconciler final : private ClusterCache::Listener {
 public:
  // Is told of each pod that the retimer has finished, or that needs a change and can get none.
  using Tell = std::function<void(const Outcome&)>;

  // `mutex` is the cache's, which workers take to plan. Do not hold it to destroy this.
  Reconciler(LeaderView& leader, FairMutex& mutex, Tell tell);

  // One turn of the leader's loop. True if there is more to do at once.
  bool step();
  Retimer& retimer() { return retimer_; }

 private:
  using Id = PodStore::Id;

  void pod_changed(Id id, const LivePod& pod) override;
  void pod_deleted(Id id) override;
  void pod_affected(Id id) override;

  Plan plan(const ClusterView& view, const LivePod& pod, const NodeRef& node,
            bool allow_earlier) const;
  bool is_anothers(const Retime& retime, Time now) const;
  void look_at(Id id, Clock::time_point now);
  void change(ReconcileQueue::Due due);
  void finished(const Outcome& outcome);

  LeaderView& leader_;
  FairMutex& mutex_;
  const Tell tell_;
  std::shared_ptr<const Policy> policy_;
  ReconcileQueue queue_{leader_.options.reconciled_per_second};
  std::set<Id> refused_;  // The pods whose refusal has been reported, so that it is reported once.
  Time others_last_step_ = 0;
  Retimer retimer_{leader_.api,
                   leader_.workers,
                   {.yields = true, .finished = [this](const Outcome& each) { finished(each); }}};
};

}  // namespace reprieve
