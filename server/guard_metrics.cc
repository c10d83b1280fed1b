#include "server/guard_metrics.h"

#include <prometheus/counter.h>
#include <prometheus/registry.h>

namespace reprieve {

GuardMetrics::GuardMetrics(Metrics& metrics)
    : metrics_(metrics), counts_(metrics), tasks_(metrics) {
  // A counter that first appears at 1 shows no increase.
  for (const GuardCounter* counter : guard_counters()) {
    if (counter->codes.empty()) count(*counter, "", 0);
    for (const std::string_view code : counter->codes) count(*counter, code, 0);
  }
}

void GuardMetrics::count(const GuardCounter& counter, std::string_view code, double by) {
  prometheus::Labels labels;
  if (counter.label != nullptr) labels.emplace(counter.label, code);
  prometheus::BuildCounter()
      .Name(counter.name)
      .Help(counter.help)
      .Register(metrics_.registry())
      .Add(labels)
      .Increment(by);
}

void GuardMetrics::counted(const GuardLoop::Counts& all) {
  const auto& [counts, pauses, aside] = all;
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
  constexpr Family kAside{"reprieve_pods_set_aside",
                          "Pods that are set aside, by why they stay so."};
  constexpr size_t kMostPauses = 100;
  const auto set = [&](const Family& family, const LeaderGauges::Labels& labels, auto value) {
    counts_.set(family, labels, static_cast<double>(value));
  };
  set(kOverdue, {}, counts.overdue);
  for (size_t i = 0; i < kObstacleNames.size(); ++i)
    set(kBlocked, {{"reason", std::string(kObstacleNames.at(i))}}, counts.blocked.at(i));
  for (size_t i = 0; i < aside.size(); ++i)
    set(kAside, {{"reason", std::string(kStaysAsideNames.at(i))}}, aside.at(i));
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
