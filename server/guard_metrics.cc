#include "server/guard_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/registry.h>

namespace reprieve {

struct GuardMetrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;

  Counters& counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry& registry;
  Counters& spared = counters("reprieve_pods_spared_total",
                              "Pods that the controller tried to evict, and that stayed.");
  Counters& evicted = counters("reprieve_pods_evicted_total", "Pods that the evictor deleted.");
  Counters& by_kubernetes = counters("reprieve_pods_evicted_by_kubernetes_total",
                                     "Pods that Kubernetes itself evicted for a taint.");
  Counters& pause_changes =
      counters("reprieve_pause_changes_total", "Pauses that were scheduled, began or ended.");
  Counters& failed =
      counters("reprieve_eviction_failures_total", "Tries of the evictor that failed.");
  Counters& lost =
      counters("reprieve_paused_pods_deleted_total",
               "Pods lost under a pause: deleted once they were due, or with their Node.");
  Counters& fenced =
      counters("reprieve_nodes_fenced_total", "Nodes that fenceOn took out of service.");
  Counters& tainted = counters("reprieve_nodes_tainted_total",
                               "Nodes that taintUpTo tainted before Kubernetes did.");
};

GuardMetrics::GuardMetrics(Metrics& metrics)
    : families_(new Families{metrics.registry()}), counts_(metrics), tasks_(metrics) {
  // A counter that first appears at 1 shows no increase.
  for (const auto why : kRefusalNames) families_->spared.Add({{"reason", std::string(why)}});
  for (const auto why : kEvictionReasons) families_->evicted.Add({{"reason", std::string(why)}});
  for (const auto change : kPauseChangeNames)
    families_->pause_changes.Add({{"change", std::string(change)}});
  families_->by_kubernetes.Add({});
  families_->failed.Add({});
  families_->lost.Add({});
  families_->fenced.Add({});
  families_->tainted.Add({});
}

GuardMetrics::~GuardMetrics() = default;

void GuardMetrics::spared(RefusalCode why) {
  families_->spared.Add({{"reason", std::string(name_of(why))}}).Increment();
}

void GuardMetrics::evicted(std::string_view reason) {
  families_->evicted.Add({{"reason", std::string(reason)}}).Increment();
}

void GuardMetrics::evicted_by_kubernetes() { families_->by_kubernetes.Add({}).Increment(); }

void GuardMetrics::pause_changed(PauseChange change) {
  families_->pause_changes.Add({{"change", std::string(name_of(change))}}).Increment();
}

void GuardMetrics::eviction_failed() { families_->failed.Add({}).Increment(); }

void GuardMetrics::paused_pod_deleted() { families_->lost.Add({}).Increment(); }

void GuardMetrics::fenced() { families_->fenced.Add({}).Increment(); }

void GuardMetrics::tainted() { families_->tainted.Add({}).Increment(); }

void GuardMetrics::counted(const OverdueCounts& counts, const Pauses& pauses) {
  using Family = LeaderGauges::Family;
  constexpr Family kOverdue{"reprieve_pods_overdue",
                            "Pods that are past their deadline and under no pause."};
  constexpr Family kBlocked{"reprieve_pods_blocked",
                            "Such pods that cannot be evicted now, by why not."};
  constexpr Family kStart{"reprieve_pause_start_timestamp_seconds", "When a pause in force began."};
  constexpr Family kEnd{"reprieve_pause_end_timestamp_seconds", "When a pause in force runs out."};
  constexpr Family kWaiting{"reprieve_pause_waiting_pods", "Overdue pods that a pause keeps."};
  constexpr Family kAutomatic{"reprieve_pause_automatic",
                              "1 for a pause in force that autoPause made."};
  constexpr size_t kMostPauses = 100;
  const auto set = [&](const Family& family, const LeaderGauges::Labels& labels, auto value) {
    counts_.set(family, labels, static_cast<double>(value));
  };
  set(kOverdue, {}, counts.overdue);
  for (size_t i = 0; i < kObstacleNames.size(); ++i)
    set(kBlocked, {{"reason", std::string(kObstacleNames.at(i))}}, counts.blocked.at(i));
  size_t shown = 0;
  for (const Pause& pause : pauses) {
    if (++shown > kMostPauses) break;
    const LeaderGauges::Labels labels{{"pause", pause.name}};
    set(kStart, labels, pause.start());
    if (!pause.group.empty()) set(kAutomatic, labels, 1);
    set(kWaiting, labels, pause.counts.waiting);
    if (pause.until) set(kEnd, labels, *pause.until);
  }
  counts_.drop_others();
}

void GuardMetrics::failing(const std::map<LeaderTask, std::string>& tasks) {
  constexpr LeaderGauges::Family kFailing{"reprieve_guard_failing",
                                          "1 for a task that the leader is failing to do."};
  for (size_t i = 0; i < kLeaderTaskNames.size(); ++i) {
    tasks_.set(kFailing, {{"task", std::string(kLeaderTaskNames.at(i))}},
               tasks.contains(static_cast<LeaderTask>(i)) ? 1 : 0);
  }
  tasks_.drop_others();
}

void GuardMetrics::stop_leading() {
  counts_.drop_others();
  tasks_.drop_others();
}

}  // namespace reprieve
