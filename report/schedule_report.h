// What `schedule` finds: the nodes in trouble, the workloads that are short, why, and what to do.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "report/affected_workloads.h"
#include "report/behind_pauses.h"
#include "report/forecast.h"

namespace reprieve {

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
  void note(std::string_view fact) { fingerprint += std::hash<std::string_view>()(fact); }

  SupposedCluster cluster_;
  mutable Surroundings surroundings_{selection};
  BudgetTally* budgets_ = nullptr;  // Set once it has counted the evictions.
};

}  // namespace reprieve
