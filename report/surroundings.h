// What else in the cluster decides whether a pod can be replaced: its volumes, its Job, its budgets
// and its Deployment.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "policy/guard/spares.h"
#include "policy/model/pod.h"
#include "report/selection.h"

namespace reprieve {

// With the counts that the disruption controller last wrote in its status.
struct DisruptionBudget {
  std::string name;
  Selector selector;
  int64_t healthy = 0;
  int64_t needed = 0;
};

// Which PodDisruptionBudgets some evictions would break. Taint evictions ask no budget.
class BudgetTally {
 public:
  void add_budget(const std::string& ns, DisruptionBudget budget);

  bool empty() const { return budgets_.empty(); }

  // The name of a budget that covers the pod. Empty if none does.
  std::string budget_of(const Pod& pod) const;

  void add_eviction(const LivePod& pod);
  // After every eviction has been added: how that of this pod helps to break one. Empty if not.
  std::string breach(const Pod& pod) const;

 private:
  // Filed under a label that a pod must have, or under nothing, so that few are tried.
  using Shelves = std::multimap<std::pair<std::string, std::string>, size_t>;
  std::vector<size_t> covering(const Pod& pod) const;

  std::vector<DisruptionBudget> budgets_;
  std::unordered_map<std::string, Shelves> by_namespace_;
};

// What happens when a pod is evicted from a failed node, where it stays Terminating.
enum class Succession : uint8_t {
  kNone,  // It has no controller.
  kAtOnce,
  kControllerWaits,  // No replacement is created.
  kVolumeWaits,      // One is created, and cannot attach the pod's volume.
};
inline bool waits(Succession succession) { return succession >= Succession::kControllerWaits; }

// It lists each kind of object once, when the first pod needs it. A list that fails is only warned
// of, so that commands work in an outage. For one thread.
class Surroundings {
 public:
  // `selection` must outlive it.
  explicit Surroundings(const Selection& selection) : selection_(selection) {}

  // A claim that cannot be read is taken to attach to one node at a time, as most do.
  Succession succession_of(const LivePod& pod);
  // Whether the pod is Terminating on a failed node, and in the way of its replacement.
  bool is_stuck(const LivePod& pod, const Node* node);
  // Null if they cannot be read.
  BudgetTally* budgets();
  // What the evictor has said since `time` of why it cannot delete the pod. Empty if nothing.
  std::string evictors_complaint(const LivePod& pod, Time time);
  // With every reason that the pod would get no spare, on its node as `view` has that.
  SpareTerms spare_terms_of(const LivePod& pod, const ClusterView& view);
  // Why each selected pod that is set aside is still so, by NAMESPACE/NAME. The selection must have
  // all pods of their workloads.
  std::map<std::string, std::optional<StaysAside>> pods_aside(const ClusterView& view);

 private:
  // Each is false if reading `what` has failed, now or before. `what` must be a literal.
  bool attempt(std::string_view what, const std::function<void()>& read);
  bool read_once(std::string_view what, const std::function<void()>& read);
  bool list_once(std::string_view what, const std::string& path,
                 const std::function<void(Json)>& visit);
  // Null if they cannot be read.
  const Owners* owners_of(const std::string& set);

  const Selection& selection_;
  std::set<std::string_view> tried_;
  std::set<std::string_view> failed_;
  Neighbours claims_;
  std::set<std::string> waiting_jobs_;
  BudgetTally budgets_;
  std::map<std::string, std::pair<Time, std::string>> complaints_;  // By the pod's uid.
  std::map<std::string, Owners> owners_;
  std::map<std::string, Neighbours> neighbours_;
};

// For a plan that takes pods back, and sets none aside.
SpareScene scene_without_leader(const ClusterView& view, const Owners& owners);

}  // namespace reprieve
