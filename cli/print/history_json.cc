// `history -o json`. docs/reference/json.md gives the format.
#include <nlohmann/json.hpp>

#include "cli/print/history.h"
#include "policy/guard/pause_journal.h"

namespace reprieve {
namespace {

JsonValue counts_json(const std::string& key, const EvictionCounts& counts) {
  const size_t slash = key.find('/');
  const auto time = [](Time when) { return when == 0 ? JsonValue() : json_time(when); };
  return {{"namespace", json_text(slash == std::string::npos ? "" : key.substr(0, slash))},
          {"workload", key.substr(slash + 1)},
          {"evictedByKubernetes", counts.by_kubernetes},
          {"evictedByReprieve", counts.by_reprieve},
          {"kept", counts.kept},
          {"lost", counts.lost},
          {"setAside", counts.set_aside},
          {"first", time(counts.first)},
          {"last", time(counts.last)}};
}

JsonValue outage_json(const Outage& outage, size_t incident, Time now) {
  JsonValue workloads = JsonValue::array();
  for (const auto& [key, counts] : outage.workloads) workloads.push_back(counts_json(key, counts));
  return {{"name", outage.name},
          {"node", outage.node},
          {"zone", json_text(outage.zone)},
          {"incident", incident},
          {"cause", outage.is_failure() ? "failure" : "taint"},
          {"taints", taint_keys_of(outage)},
          {"began", format_time(outage.began)},
          {"ended", json_time(outage.ended)},
          {"howEnded", how_outage_ended(outage)},
          {"seconds", outage.length(now)},
          {"taintedSeconds", outage.tainted_for(now)},
          {"pauses", outage.pauses},
          {"workloads", std::move(workloads)}};
}

JsonValue past_pause_json(const Pause& pause, Time now) {
  const bool over = pause.is_over(now);
  return {{"name", pause.name},
          {"by", json_text(pause.paused_by)},
          {"automatic", !pause.group.empty()},
          {"reason", json_text(pause.reason)},
          {"covers", pause.scope.description()},
          {"since", format_time(pause.start())},
          {"ended", over ? json_time(pause.end_by(now)) : JsonValue()},
          {"howEnded", json_text(over ? name_of(how_it_ended(pause, now)) : "")},
          {"endedBy", json_text(pause.ended_by)}};
}

JsonValue recoveries_json(const Recoveries& recoveries) {
  const auto within = [&](size_t percent) {
    return recoveries.lengths.empty() ? JsonValue() : JsonValue(recoveries.percentile(percent));
  };
  JsonValue costs = JsonValue::array();
  for (size_t i = 0; i < kUsualTimes.size(); ++i)
    costs.push_back({{"seconds", kUsualTimes.at(i)}, {"wouldEvict", recoveries.would_evict.at(i)}});
  return {{"count", recoveries.lengths.size()},
          {"medianSeconds", within(50)},
          {"p90Seconds", within(90)},
          {"longestSeconds", within(100)},
          {"evictAfter", std::move(costs)}};
}

}  // namespace

void print_history_json(const History& history, JsonOutput& json) {
  json.members({{"now", format_time(history.now)},
                {"since", format_time(history.since)},
                {"unread", json_text(history.has_pauses ? "" : "the pauses")},
                {"unselectedPods", history.unselected},
                {"unnamedPods", history.unnamed}});
  json.list("outages", [&](const auto& add) {
    for (size_t incident = 0; incident < history.incidents.size(); ++incident) {
      for (const size_t index : history.incidents[incident])
        add(outage_json(history.outages[index], incident, history.now));
    }
  });
  json.list("pauses", [&](const auto& add) {
    for (const Pause& pause : history.pauses) add(past_pause_json(pause, history.now));
  });
  json.list("workloads", [&](const auto& add) {
    for (const auto& [key, counts] : history.workloads) add(counts_json(key, counts));
  });
  json.list("flappingNodes", [&](const auto& add) {
    for (const auto& [node, outages, seconds_down, last_began] : history.flapping) {
      add({{"node", node},
           {"outages", outages},
           {"seconds", seconds_down},
           {"last", format_time(last_began)}});
    }
  });
  json.members({{"recoveries",
                 {{"failure", recoveries_json(history.from_failures)},
                  {"taint", recoveries_json(history.from_other_taints)}}}});
  json.end();
}

}  // namespace reprieve
