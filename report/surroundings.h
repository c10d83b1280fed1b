// What else in the cluster decides whether a pod can be replaced: its volumes, its Job, its budgets
// and its Deployment.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "policy/guard/spares.h"
#include "policy/model/pod.h"
#include "report/selection.h"

namespace reprieve {

// With the counts that the disruption controller last wrote in its status.
struct DisruptionBudget {
  std::string ns;
  std::string name;
  Selector selector;
  int64_t healthy = 0;
  int64_t needed = 0;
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
  Surroundings(const Surroundings&) = delete;

  // A claim that cannot be read is taken to attach to one node at a time, as most do.
  Succession succession_of(const LivePod& pod);
  // How many PodDisruptionBudgets there are. Nothing if they cannot be read.
  std::optional<size_t> read_budgets();
  // Of those, the ones that cover the pod. The caller may take evictions off their counts.
  std::vector<DisruptionBudget*> budgets_of(const Pod& pod);
  // What the evictor has said since `time` of why it cannot delete the pod. Empty if nothing.
  std::string evictors_complaint(const LivePod& pod, Time time);
  // With every reason that the pod would get no spare, on its node as `view` has that.
  SpareTerms spare_terms_of(const LivePod& pod, const ClusterView& view);
  // Why each selected pod that is set aside is still so, by NAMESPACE/NAME. The selection must have
  // all pods of their workloads.
  std::map<std::string, std::optional<StaysAside>> pods_aside(const ClusterView& view);

 private:
  // Each returns whether `what` could be read, now or before. `what` must be a literal.
  bool read_once(std::string_view what, const std::function<bool()>& read);
  bool list_once(std::string_view what, const std::string& path,
                 const std::function<void(Json)>& visit);
  // Null if they cannot be read.
  const Owners* owners_of(const std::string& set);

  const Selection& selection_;
  std::map<std::string_view, bool> was_read_;
  Neighbours claims_;
  std::set<std::string> waiting_jobs_;
  std::deque<DisruptionBudget> budgets_;
  // So that few are tried for each pod, a budget is filed under its namespace and the key and value
  // of a label that its pods must have. Both are empty if there is no such label.
  std::multimap<std::array<std::string_view, 3>, DisruptionBudget*> budgets_by_label_;
  std::map<std::string, std::pair<Time, std::string>> complaints_;  // By the pod's uid.
  std::map<std::string, Owners> owners_;
  std::map<std::string, Neighbours> neighbours_;
};

// For a plan that takes pods back, and sets none aside.
SpareScene scene_without_leader(const ClusterView& view, const Owners& owners);

}  // namespace reprieve
