// What `schedule` finds: the nodes in trouble, the workloads that are short, why, and what to do.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "report/command_view.h"
#include "report/forecast.h"
#include "report/pod_outlook.h"

namespace reprieve {

// These two hold up a workload as a whole, and not one of its pods.
inline constexpr std::string_view kNotReadyYet = "not-ready-yet";
inline constexpr std::string_view kSpareNotCreated = "spare-not-created";

// A concern, or what holds up a replacement, with all the pods that have it. Its text is that of
// the example, which is from the workload that is hit worst.
struct Cause : Concern {
  std::string example;  // NAMESPACE/NAME
  size_t pods = 0;
};

struct AffectedWorkload {
  explicit AffectedWorkload(const Pod& pod)
      : ns(pod.ns), workload(workload_of(pod)), serves(is_replica(pod)) {}

  std::string ns;
  std::string workload;
  // Of its selected pods.
  size_t hit = 0;
  size_t evicted = 0;
  size_t set_aside = 0;
  size_t awaiting_spare = 0;
  Time first_evicted = kUnknownTime;
  Time last_evicted = 0;
  Time first_replaced = kUnknownTime;
  Time last_replaced = 0;  // kUnknownTime if some pod may never be.
  // Each code, with the first pod that it holds up.
  std::map<std::string_view, PodStore::Id> held_up_by;
  std::set<std::string> pauses;
  bool has_left_failed_node = false;  // One of its pods was evicted from one, and was replaced.
  bool serves = false;                // As is_replica.

  // Of all its pods. Nothing if the user may not list them.
  struct Replicas {
    size_t running = 0;  // Those that have a node.
    size_t evicted = 0;
    size_t absent = 0;    // With no node, or Terminating with no replacement made for them.
    size_t starting = 0;  // Not Ready, and not on a failed node.
    std::string first_starting;
    size_t ready_left = 0;
    // Only `aside` counts a pod that is set aside, since its spare stands in for it.
    size_t aside = 0;
    size_t spares = 0;

    size_t missing_spares() const { return aside - std::min(aside, spares); }
    size_t all() const { return running + absent + missing_spares(); }
  };
  std::optional<Replicas> replicas;

  // First comes each selected pod that needs a replacement, or shows that one has been made.
  void add_hit(PodStore::Id id, const PodOutlook& one);
  // Then comes each of its pods.
  void add_replica(const LivePod& pod, const Forecast& forecast);

  bool loses_all() const {
    return replicas && evicted > set_aside + awaiting_spare &&
           replicas->evicted == replicas->running;
  }
  bool has_none_left() const { return serves && replicas && replicas->ready_left == 0; }
};

using AffectedWorkloads = std::unordered_map<std::string, AffectedWorkload>;  // By workload_key.

// Those with the smallest share left come first.
std::vector<AffectedWorkload> worst_first(AffectedWorkloads affected, Time now);

struct NodeSet {
  std::vector<NodeRef> nodes;  // By name.
  // When the first and the last of them failed, or were tainted. 0 if none shows that.
  Time first = 0;
  Time last = 0;

  // The label that best tells them from the other nodes, as KEY=VALUE. Empty if none does.
  std::string label;
  size_t with_label = 0;
  size_t others_with_label = 0;
};

struct TroubledNodes {
  NodeSet down;
  NodeSet tainted;  // Not down, with a NoExecute taint that is new, or that evicts a selected pod.
  size_t all = 0;   // In the cluster. 0 if they may not be listed.
  // How many more the leader has found silent, and Kubernetes has yet to mark.
  int64_t unmarked = 0;
  // So many nodes are silent, and they have so little in common, that the fault is hardly theirs.
  bool blames_control_plane = false;
};

// `evicting` are the nodes whose taints evict a selected pod, or would but for a hold or a pause.
TroubledNodes find_troubled_nodes(const SupposedCluster& cluster,
                                  const std::set<std::string>& evicting);

struct NextStep {
  std::string purpose;  // "If the taint is a mistake, stop the evictions"
  std::string command;
  Right needs = Right::kNone;
};

class ScheduleReport {
 public:
  using Id = PodStore::Id;
  struct Due {
    Time deadline = 0;
    Id id = 0;
  };
  // The pods of the selection's namespaces, on every node. Null if they cannot be read. It is asked
  // only if some pod is hit.
  using WholeScope = std::function<const Selection*()>;

  // With `what_if`, the chosen nodes have that taint from now. Throws ApiError and InputError.
  ScheduleReport(const CommandView& view, const std::optional<Taint>& supposed,
                 const WholeScope& whole);

  const ClusterView& view() const { return cluster_.view(); }
  Time now() const { return view().now; }
  PodOutlook outlook(Id id) const;
  // The one command that is most likely to help. Nothing if waiting is all that is needed.
  std::optional<NextStep> next_step() const;

  const Selection& selection;
  const std::optional<Taint> what_if;
  TroubledNodes nodes;
  // The selected pods' nodes that are down and have no taint for it yet.
  std::set<std::string> untainted_nodes;
  // The same, with those that are supposed to fail, by whether and when their taint comes.
  std::map<TaintOutlook, std::set<std::string>> nodes_by_outlook;

  std::vector<AffectedWorkload> workloads;  // The worst hit first.
  std::vector<Cause> causes;                // In the order of those workloads.

  std::vector<Due> pending;  // Soonest first.
  std::vector<Due> paused;   // These are not among the pending.
  std::vector<Id> held;      // On tainted nodes.
  std::vector<Id> with_concerns;
  std::map<Doubt, size_t> doubts;  // How many of the deadlines are not exact, by why.

  const std::vector<PauseInForce> pauses;
  std::vector<TrippedPause> tripped;
  // Changes when the report does, other than by time passing.
  size_t fingerprint = 0;

 private:
  void add_pod(Id id, AffectedWorkloads& affected, std::set<std::string>& evicting);
  void count_replicas(const Selection* whole, AffectedWorkloads& affected);
  std::optional<Concern> breach_by(const LivePod& pod) const;
  void order_causes();
  template <typename... Facts>
  void note(const Facts&... facts) {
    fingerprint += std::hash<std::string>()(joined(std::tie(facts...)));
  }

  SupposedCluster cluster_;
  mutable Surroundings surroundings_{selection};
  bool counts_budgets_ = false;  // Set when the evictions are taken off the budgets' counts.
};

}  // namespace reprieve
