// What the replica that holds the Lease does: guard and reconcile, in one loop over one view.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "control/cache/leader_view.h"
#include "control/cache/pod_census.h"
#include "control/guard/guard_loop.h"
#include "kube/client/lease.h"
#include "kube/objects/objects.h"
#include "server/metrics.h"
#include "server/policy_source.h"

namespace reprieve {

// Makes the leader's counters appear at 0, since a counter that first appears at 1 shows no
// increase. Call it once on each replica that may come to lead.
void add_leader_metrics(Metrics& metrics, bool has_guard);

void show_leadership(Metrics& metrics, bool leads, bool view_is_stale);
void count_reconciled(Metrics& metrics, bool changed, double by = 1);
void count_for_guard(Metrics& metrics, const GuardCounter& counter, std::string_view code,
                     double by = 1);

// The gauges and the outages of one term. The caller holds the cache's lock.
class LeaderMetrics final : private ClusterCache::Listener {
 public:
  // The totals of pods over all namespaces are shown only `with_totals`, for the reconciler.
  LeaderMetrics(ClusterCache& cache, Metrics& metrics, bool with_totals);

  // Sets the gauges afresh. `guard` is null if that is off.
  void show(Time now, const GuardLoop* guard, const std::map<LeaderTask, std::string>& failing);

 private:
  void show_pods();
  void add_flapping_nodes(Time now);
  void add_guard(const GuardCounts& counts);
  void outage_changed(const OutageRef& record, bool urgent) override;

  Metrics& metrics_;
  const bool with_totals_;
  PodCensus census_;
  GaugeGroup pod_gauges_{metrics_};  // These stay as they are during a list.
  GaugeGroup gauges_{metrics_};
  // The outages that nodes have come back from in the last hour: when, and which node.
  std::deque<std::pair<Time, std::string>> recoveries_;
};

// The thread competes for the Lease, runs the policy's features while it has it, and gives it up
// when stopped.
std::jthread lead_when_elected(Api& api, const ObjectName& lease, const LeaderOptions& options,
                               const PolicySource& policy, Metrics& metrics);

// What a replica writes on the Lease while it leads, and what it learns there from the last leader.
// Any thread may call.
class LeaderNotes {
 public:
  // For Leadership::notes.
  LeaseNotes next(Json stored, Time now);
  // `report` has no count between terms.
  void set(std::string trouble, const NodeReport& report);

  struct Handover {
    Time holds_back_until;
    Time last_led;  // When the Lease had been renewed, before the last write. 0 if it never was.
  };
  Handover handover() const;

 private:
  mutable std::mutex mutex_;
  std::string trouble_;
  NodeReport report_;
  Time last_led_ = 0;
};

}  // namespace reprieve
