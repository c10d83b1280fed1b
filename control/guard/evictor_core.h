// The evictor's view: the fate of each pod that a taint evicts, and what became of refused ones.
#pragma once

#include "control/cache/cluster_cache.h"
#include "control/guard/eviction_queue.h"
#include "control/guard/pause_ledger.h"
#include "control/guard/pod_eviction.h"

namespace reprieve {

// None may block, since some are called with the cache's lock held. Only `policy` is required.
struct EvictorHooks {
  std::function<std::shared_ptr<const Policy>()> policy;
  // Once for each time that the controller tried to evict a pod that is to stay.
  std::function<void(const LivePod&, const Refusal&)> spared = [](auto&, auto&) {};
  // For each eviction that was made, or failed, and the first time that one waits for a budget.
  std::function<void(const Eviction&)> finished = [](auto&) {};
  // A pod was deleted although a pause covered it.
  std::function<void(const std::string& pod)> lost = [](auto&) {};
  // About once a second: how many pods are overdue under no pause, and the pauses.
  std::function<void(size_t, const Pauses&)> counted = [](auto, auto&) {};
  std::function<void(std::string_view)> trouble = [](auto) {};
  // That field of its rule would have acted on the pod, but for `mode: audit`.
  std::function<void(const LivePod&, std::string_view field)> audited = [](auto&, auto) {};
  // AutoPauser::owed. No pod goes that one of those will cover.
  std::function<Pauses(std::span<const Pause>, Time)> owed = [](auto, auto) { return Pauses(); };
};

// It has no thread, clock, lock or I/O: the caller holds the cache's lock, also to make and
// destroy it.
class EvictorCore final : private ClusterCache::Listener {
 public:
  // `namespaces` is the webhook's namespaceSelector.
  EvictorCore(ClusterCache& cache, const Selector& namespaces, const EvictorHooks& hooks);
  ~EvictorCore() override { cache_.remove_listener(*this); }

  // What no watch tells of.
  void take_pauses(Pauses pauses, Time now);
  void set_manager_is_away(bool away);

  // Looks at some of the pods whose fate may have changed. True if there are more.
  bool look(Time now);
  // Whether `next_eviction` would give one. Only a fenced pod may exceed the rate.
  bool has_eviction(bool within_rate) const;
  // Judges the first pod in line again. Nothing if it is no longer to go.
  std::optional<Eviction> next_eviction(Time now);
  bool is_first_wait(const Eviction& eviction) { return queue_.is_first_wait(eviction.id); }

  size_t overdue() const { return queue_.overdue(); }
  const PauseLedger& ledger() const { return ledger_; }
  const Policy& policy() const { return *policy_; }

 private:
  using Id = PodStore::Id;

  void pod_changed(Id id, const LivePod& pod) override;
  void pod_deleted(Id id) override;
  void pod_affected(Id id) override;

  void remember_deleted(const Pauses& remaining, Time now);
  void pod_left(Id id, const LivePod& pod);
  bool is_on_tainted_node(Id id) const;
  std::optional<GuardCase> case_of(const LivePod& pod, const NodeRef& node, Time now) const;
  bool note_refusal(Id id, const GuardCase& known);
  Fate fate_if_terminating(Id id, const GuardCase& known);
  Eviction look_at(Id id, Time now);

  ClusterCache& cache_;
  const Selector& namespaces_;
  const EvictorHooks& hooks_;
  std::shared_ptr<const Policy> policy_;
  bool manager_is_away_ = false;
  // The uid and generation of each pause that was in force at `pauses_read_`.
  std::vector<std::pair<std::string, int64_t>> in_force_;
  Time pauses_read_ = 0;
  PauseLedger ledger_;
  Pauses deleted_pauses_;
  EvictionQueue queue_;
  std::vector<bool> alive_;
  // For each pod that the controller has tried to evict, which try was told of.
  std::unordered_map<Id, Time> tried_;
  std::set<Id> audited_;  // Terminating pods that were told of.
};

}  // namespace reprieve
