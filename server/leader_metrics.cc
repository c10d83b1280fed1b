// The metrics of the replica that holds the Lease.

#include <algorithm>
#include <array>

#include "server/leading.h"

namespace reprieve {
namespace {

Series census_series(const PodCensus::Group& group) {
  // In the order of PodCensus::Kind.
  constexpr auto kKinds = std::to_array<std::pair<const char*, const char*>>(
      {{"reprieve_namespace_pods_pending_eviction", "Pods that a taint evicts."},
       {"reprieve_namespace_pods_held", "Held pods, by whose hold it is."},
       {"reprieve_namespace_pods_stuck",
        "Pods that are Terminating on a failed node, and keep their replacement from starting."},
       {"reprieve_namespace_workloads_down",
        "Workloads that have no Ready replica because of a failed node."}});
  const auto [name, help] = kKinds.at(static_cast<size_t>(group.kind));
  // Prometheus uses the label `namespace` for the namespace of the replica.
  Series series{name, help, {{"pod_namespace", group.ns}}};
  if (group.kind == PodCensus::Kind::kHeld) series.labels["source"] = group.hold;
  return series;
}

void observe_outage(Metrics& metrics, bool is_failure, std::optional<double> seconds) {
  std::vector<double> bounds(kUsualTimes.begin(), kUsualTimes.end());
  bounds.insert(bounds.end(), {6 * 3600.0, 24 * 3600.0});
  metrics.observe({"reprieve_node_outage_duration_seconds",
                   "How long a node was down or tainted, until it recovered or was deleted.",
                   {{"cause", is_failure ? "failure" : "taint"}}},
                  bounds, seconds);
}

}  // namespace

void show_leadership(Metrics& metrics, bool leads, bool view_is_stale) {
  metrics.set({"reprieve_reconciler_leader", "1 on the replica that holds the Lease."},
              leads ? 1 : 0);
  metrics.set({"reprieve_view_stale", "1 while the leader may have missed a change."},
              view_is_stale ? 1 : 0);
}

void count_reconciled(Metrics& metrics, bool changed, double by) {
  metrics.count({"reprieve_reconciler_pods_total",
                 "Pods that the reconciler tried to change.",
                 {{"result", changed ? "changed" : "failed"}}},
                by);
}

void count_for_guard(Metrics& metrics, const GuardCounter& counter, std::string_view code,
                     double by) {
  Series series{counter.name, counter.help};
  if (counter.label != nullptr) series.labels.emplace(counter.label, code);
  metrics.count(series, by);
}

void add_leader_metrics(Metrics& metrics, bool has_guard) {
  show_leadership(metrics, false, false);
  for (const bool changed : {true, false}) count_reconciled(metrics, changed, 0);
  if (!has_guard) return;
  for (const GuardCounter* counter : guard_counters()) {
    if (counter->codes.empty()) count_for_guard(metrics, *counter, "", 0);
    for (const std::string_view code : counter->codes) count_for_guard(metrics, *counter, code, 0);
  }
}

LeaderMetrics::LeaderMetrics(ClusterCache& cache, Metrics& metrics, bool with_totals)
    : Listener(cache), metrics_(metrics), with_totals_(with_totals), census_(cache) {
  for (const bool is_failure : {true, false}) observe_outage(metrics, is_failure, std::nullopt);
}

void LeaderMetrics::show(Time now, const GuardLoop* guard,
                         const std::map<LeaderTask, std::string>& failing) {
  if (cache().complete()) show_pods();
  add_flapping_nodes(now);
  if (guard != nullptr && guard->counts()) add_guard(*guard->counts());
  for (size_t i = 0; guard != nullptr && i < kLeaderTaskNames.size(); ++i) {
    gauges_.add({"reprieve_guard_failing",
                 "1 for a task that the leader is failing to do.",
                 {{"task", std::string(kLeaderTaskNames.at(i))}}},
                failing.contains(static_cast<LeaderTask>(i)));
  }
  gauges_.show();
}

void LeaderMetrics::show_pods() {
  using enum PodCensus::Kind;
  std::map<PodCensus::Kind, size_t> totals;
  for (const auto& [group, pods] : census_.counts()) {
    pod_gauges_.add(census_series(group), pods);
    totals[group.kind] += pods;
  }
  if (with_totals_) {
    pod_gauges_.add({"reprieve_pods_pending_eviction", "Pods whose timer is running."},
                    totals[kPending]);
    pod_gauges_.add({"reprieve_pods_held", "Pods held by annotation or policy."}, totals[kHeld]);
    pod_gauges_.add({"reprieve_pods_unfinished", "Pods in the middle of a retime."},
                    census_.unfinished_retimes());
  }
  pod_gauges_.show();
}

void LeaderMetrics::outage_changed(const OutageRef& record, bool /*urgent*/) {
  const std::optional<Time> ended = record->ended;
  // If no leader saw the outage end, `ended` is only when a leader noticed, so the length is
  // unknown.
  if (!ended || record->how_ended == Outage::End::kUnseen) return;
  observe_outage(metrics_, record->is_failure(), static_cast<double>(*ended - record->began));
  if (record->how_ended == Outage::End::kRecovered) recoveries_.emplace_back(*ended, record->node);
}

void LeaderMetrics::add_flapping_nodes(Time now) {
  constexpr Time kWindow = 3600;
  constexpr size_t kMostNodes = 100;
  std::erase_if(recoveries_, [&](const auto& each) { return each.first + kWindow < now; });
  std::map<std::string_view, size_t> by_node;
  for (const auto& [time, node] : recoveries_) ++by_node[node];
  size_t shown = 0;
  for (const auto& [node, count] : by_node) {
    if (count < kOutagesOfAFlappingNode || ++shown > kMostNodes) continue;
    gauges_.add({"reprieve_flapping_node_outages",
                 "How often a node has come back within an hour, if that is three times or more.",
                 {{"node", std::string(node)}}},
                count);
  }
}

void LeaderMetrics::add_guard(const GuardCounts& counts) {
  constexpr size_t kMostPauses = 100;
  const auto add_by_reason = [&](const char* name, const char* help, const auto& reasons,
                                 const auto& pods) {
    for (size_t i = 0; i < reasons.size(); ++i)
      gauges_.add({name, help, {{"reason", std::string(reasons.at(i))}}}, pods.at(i));
  };
  gauges_.add({"reprieve_pods_overdue", "Pods that are past their deadline and under no pause."},
              counts.pods.overdue);
  add_by_reason("reprieve_pods_blocked", "Such pods that cannot be evicted now, by why not.",
                kObstacleNames, counts.pods.blocked);
  add_by_reason("reprieve_pods_set_aside", "Pods that are set aside, by why they stay so.",
                kStaysAsideNames, counts.aside);
  for (const Pause& pause :
       std::span(counts.pauses).first(std::min(counts.pauses.size(), kMostPauses))) {
    const auto add = [&](const char* name, const char* help, int64_t value) {
      gauges_.add({name, help, {{"pause", pause.name}}}, value);
    };
    add("reprieve_pause_start_timestamp_seconds", "When a pause in force began.", pause.start());
    add("reprieve_pause_waiting_pods", "Overdue pods that a pause keeps.", pause.counts.waiting);
    if (!pause.group.empty())
      add("reprieve_pause_automatic", "1 for a pause in force that autoPause made.", 1);
    if (pause.until)
      add("reprieve_pause_end_timestamp_seconds", "When a pause in force runs out.", *pause.until);
  }
}

}  // namespace reprieve
