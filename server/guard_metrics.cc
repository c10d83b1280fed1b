#include "server/guard_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <map>
#include <utility>

#include "control/guard/pod_eviction.h"

namespace reprieve {

struct GuardMetrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;
  using Gauges = prometheus::Family<prometheus::Gauge>;

  Counters& counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Gauges& gauges(const char* name, const char* help) const {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }
  // Takes away the series that are not among these.
  void keep_only(std::map<prometheus::Gauge*, Gauges*> series) {
    for (const auto& [gauge, family] : std::exchange(shown, std::move(series))) {
      if (!shown.contains(gauge)) family->Remove(gauge);
    }
  }

  prometheus::Registry& registry;
  Counters& spared = counters("reprieve_pods_spared_total",
                              "Pods that the controller tried to evict, and that stayed.");
  Counters& evicted = counters("reprieve_pods_evicted_total", "Pods that the evictor deleted.");
  Counters& failed =
      counters("reprieve_eviction_failures_total", "Tries of the evictor that failed.");
  Counters& lost = counters("reprieve_paused_pods_deleted_total",
                            "Pods deleted under a pause after the controller tried to evict them.");
  Counters& fenced =
      counters("reprieve_nodes_fenced_total", "Nodes that fenceOn took out of service.");
  Gauges& overdue =
      gauges("reprieve_pods_overdue", "Pods that are past their deadline and under no pause.");
  Gauges& start = gauges("reprieve_pause_start_timestamp_seconds", "When a pause in force began.");
  Gauges& end = gauges("reprieve_pause_end_timestamp_seconds", "When a pause in force runs out.");
  Gauges& waiting = gauges("reprieve_pause_waiting_pods", "Overdue pods that a pause keeps.");
  Gauges& automatic =
      gauges("reprieve_pause_automatic", "1 for a pause in force that autoPause made.");
  std::map<prometheus::Gauge*, Gauges*> shown;
};

GuardMetrics::GuardMetrics(Metrics& metrics) : families_(new Families{metrics.registry()}) {
  // A counter that first appears at 1 shows no increase.
  for (const auto why : kRefusalNames) families_->spared.Add({{"reason", std::string(why)}});
  for (const auto why : kEvictionReasons) families_->evicted.Add({{"reason", std::string(why)}});
  families_->failed.Add({});
  families_->lost.Add({});
  families_->fenced.Add({});
}

GuardMetrics::~GuardMetrics() = default;

void GuardMetrics::spared(RefusalCode why) {
  families_->spared.Add({{"reason", std::string(name_of(why))}}).Increment();
}

void GuardMetrics::evicted(std::string_view reason) {
  families_->evicted.Add({{"reason", std::string(reason)}}).Increment();
}

void GuardMetrics::eviction_failed() { families_->failed.Add({}).Increment(); }

void GuardMetrics::paused_pod_deleted() { families_->lost.Add({}).Increment(); }

void GuardMetrics::fenced() { families_->fenced.Add({}).Increment(); }

void GuardMetrics::counted(size_t overdue, const Pauses& pauses) {
  constexpr size_t kMostSeries = 300;
  std::map<prometheus::Gauge*, Families::Gauges*> series;
  const auto set = [&](Families::Gauges& family, const prometheus::Labels& labels, auto value) {
    prometheus::Gauge& gauge = family.Add(labels);
    gauge.Set(static_cast<double>(value));
    series.emplace(&gauge, &family);
  };
  set(families_->overdue, {}, overdue);
  for (const Pause& pause : pauses) {
    if (pause.ended || series.size() > kMostSeries) continue;
    const prometheus::Labels labels{{"pause", pause.name}};
    set(families_->start, labels, pause.created);
    if (!pause.group.empty()) set(families_->automatic, labels, 1);
    set(families_->waiting, labels, pause.counts.waiting);
    if (pause.until) set(families_->end, labels, *pause.until);
  }
  families_->keep_only(std::move(series));
}

void GuardMetrics::stop_counting() { families_->keep_only({}); }

}  // namespace reprieve
