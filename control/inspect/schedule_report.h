// What `schedule` finds: the pending evictions, their totals, and what needs attention.
#pragma once

#include "control/inspect/affected_workloads.h"
#include "control/inspect/behind_pauses.h"
#include "control/inspect/claims_and_budgets.h"
#include "control/inspect/outage_forecast.h"
#include "control/inspect/spare_outlook.h"
#include "policy/admission/concerns.h"

namespace reprieve {

// One pod, worked out when it is needed so that a large cluster's need not all be kept.
struct ScheduleEntry : Forecast {
  LivePod pod;

  const State& state() const { return *pod.settings.state; }
  const Taint& evicting_taint() const { return taints()[deadline->taint]; }
};

class ScheduleReport {
 public:
  struct Pending {
    Time deadline = 0;
    PodStore::Id id = 0;
  };
  // The pods of the selection's namespaces, on every node. Null if they cannot be read. It is asked
  // only if some pod is hit.
  using WholeScope = std::function<const Selection*()>;

  // With `what_if`, the chosen nodes have that taint from now. Throws ApiError and InputError.
  ScheduleReport(const CommandView& view, std::optional<Taint> what_if, const WholeScope& whole);

  Time now() const { return view_.now; }
  const std::optional<Taint>& what_if() const { return what_if_; }
  const Selection& selection() const { return selection_; }
  ScheduleEntry entry(PodStore::Id id) const { return entry_in(selection_, view_, id); }
  std::vector<Concern> concerns(const ScheduleEntry& one) const;

  // Soonest first.
  const std::vector<Pending>& pending() const { return pending_; }
  // The worst hit first.
  const std::vector<AffectedWorkload>& workloads() const { return workloads_; }
  // Those that a pause keeps, which are not among the pending.
  const std::vector<Pending>& paused() const { return paused_; }
  const std::vector<PauseInForce>& pauses() const { return pauses_; }
  Pauses scheduled() const { return scheduled_pauses(view_); }
  const std::vector<TrippedPause>& tripped() const { return tripped_; }
  // Held pods on tainted nodes.
  const std::vector<PodStore::Id>& held() const { return held_; }
  const std::vector<PodStore::Id>& with_concerns() const { return with_concerns_; }
  // The selected pods' nodes that are down and have no taint for it yet.
  const std::set<std::string>& untainted_nodes() const { return untainted_nodes_; }
  // The same, with those that are supposed to fail, by whether and when their taint comes.
  using NodesByOutlook = std::map<TaintOutlook, std::set<std::string>>;
  const NodesByOutlook& nodes_by_outlook() const { return nodes_by_outlook_; }
  // Nothing if its Lease cannot be read.
  std::optional<bool> manager_is_away() const;
  // What the user could not read, so that some times may be wrong.
  const Unread& unread() const { return view_.unread; }

  // Changes when the report does, other than by time passing.
  size_t fingerprint() const { return fingerprint_; }

 private:
  ScheduleEntry entry_in(const Selection& selection, const ClusterView& view,
                         PodStore::Id id) const;
  std::optional<Concern> budget_concern(const ScheduleEntry& one) const;
  void foresee_outage();
  void count_replicas(const Selection* whole, AffectedWorkloads& affected);
  void find_concerns();
  std::optional<Time> spare_starts(const ScheduleEntry& one);
  void find_replacement(const ScheduleEntry& one, AffectedWorkloads& affected);

  const Selection& selection_;
  ClusterView view_;  // With the automatic pauses that are about to begin.
  const std::vector<PauseInForce> pauses_;
  std::vector<TrippedPause> tripped_;
  const std::optional<Taint> what_if_;
  mutable Volumes volumes_;
  SpareOutlook spares_{selection_, view_};
  std::optional<BudgetTally> budgets_;  // Nothing if they were not read.
  std::vector<Pending> pending_;
  std::vector<Pending> paused_;
  std::vector<AffectedWorkload> workloads_;
  std::vector<PodStore::Id> held_;
  std::vector<PodStore::Id> with_concerns_;
  std::set<std::string> untainted_nodes_;
  TaintOutlooks outlooks_;
  NodesByOutlook nodes_by_outlook_;
  size_t fingerprint_ = 0;
};

}  // namespace reprieve
