// `history`, for people and as JSON. docs/reference/json.md gives that format.

#include "report/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "policy/model/pause.h"

namespace reprieve {
namespace {

// "ongoing" if it has not.
std::string_view how_outage_ended(const Outage& outage) {
  return outage.ended ? Outage::kEndNames.at(static_cast<size_t>(outage.how_ended)) : "ongoing";
}

// The keys of the NoExecute taints that the node had.
std::set<std::string> taint_keys_of(const Outage& outage) {
  std::set<std::string> keys;
  for (const TaintPeriod& period : outage.periods) {
    for (const Taint& taint : period.taints) keys.insert(taint.key);
  }
  return keys;
}

JsonValue counts_json(const std::pair<const std::string, EvictionCounts>& workload) {
  const auto& [key, counts] = workload;
  const size_t slash = key.find('/');
  return {{"namespace", text_or_null(slash == std::string::npos ? "" : key.substr(0, slash))},
          {"workload", key.substr(slash + 1)},
          {"evictedByKubernetes", counts.by_kubernetes},
          {"evictedByReprieve", counts.by_reprieve},
          {"kept", counts.kept},
          {"lost", counts.lost},
          {"setAside", counts.set_aside},
          {"first", json_time(counts.first)},
          {"last", json_time(counts.last)}};
}

JsonValue outage_json(const Outage& outage, size_t incident, Time now) {
  return {{"name", outage.name},
          {"node", outage.node},
          {"zone", text_or_null(outage.zone)},
          {"incident", incident},
          {"cause", outage.is_failure() ? "failure" : "taint"},
          {"taints", taint_keys_of(outage)},
          {"began", format_time(outage.began)},
          {"ended", json_time(outage.ended)},
          {"howEnded", how_outage_ended(outage)},
          {"seconds", outage.length(now)},
          {"taintedSeconds", outage.tainted_for(now)},
          {"pauses", outage.pauses},
          {"workloads", mapped(outage.workloads, counts_json)}};
}

JsonValue past_pause_json(const Pause& pause, Time now) {
  const bool over = pause.is_over(now);
  return {{"name", pause.name},
          {"by", text_or_null(pause.paused_by)},
          {"automatic", !pause.group.empty()},
          {"reason", text_or_null(pause.reason)},
          {"covers", pause.scope.description()},
          {"since", format_time(pause.start())},
          {"ended", over ? json_time(pause.end_by(now)) : JsonValue()},
          {"howEnded", text_or_null(over ? name_of(how_it_ended(pause, now)) : "")},
          {"endedBy", text_or_null(pause.ended_by)}};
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

void print_history_json(const History& history, JsonOutput& json) {
  json.members({{"now", format_time(history.now)},
                {"since", format_time(history.since)},
                {"unread", text_or_null(history.has_pauses ? "" : "the pauses")},
                {"unselectedPods", history.unselected},
                {"unnamedPods", history.unnamed}});
  json.list("outages", [&](const auto& add) {
    for (size_t incident = 0; incident < history.incidents.size(); ++incident) {
      for (const size_t index : history.incidents[incident])
        add(outage_json(history.outages[index], incident, history.now));
    }
  });
  json.list("pauses", history.pauses,
            [&](auto& pause) { return past_pause_json(pause, history.now); });
  json.list("workloads", history.workloads, counts_json);
  json.list("flappingNodes", history.flapping, [](const FlappingNode& each) -> JsonValue {
    return {{"node", each.node},
            {"outages", each.outages},
            {"seconds", each.seconds_down},
            {"last", format_time(each.last_began)}};
  });
  json.end({{"recoveries",
             {{"failure", recoveries_json(history.from_failures)},
              {"taint", recoveries_json(history.from_other_taints)}}}});
}

std::string count_cell(int64_t count) { return count == 0 ? "-" : std::to_string(count); }
std::string time_cell(Time time) { return time == 0 ? "-" : format_time(time); }

TableRow incident_row(const History& history, std::span<const size_t> members) {
  std::set<std::string> nodes;
  std::set<std::string> zones;
  std::set<std::string> causes;
  std::set<std::string> pauses;
  std::map<std::string_view, size_t> endings;
  std::set<Time> lengths;
  EvictionCounts total;
  for (const size_t index : members) {
    const Outage& outage = history.outages[index];
    nodes.insert(outage.node);
    if (!outage.zone.empty()) zones.insert(outage.zone);
    for (const std::string& key : taint_keys_of(outage)) causes.emplace(short_taint_name(key));
    pauses.insert(outage.pauses.begin(), outage.pauses.end());
    ++endings[how_outage_ended(outage)];
    lengths.insert(outage.length(history.now));
    total.add(outage.total());
  }
  const auto ended = mapped(endings, [&](const auto& how) {
    return endings.size() == 1 ? std::string(how.first)
                               : fmt::format("{} {}", how.second, how.first);
  });
  std::string lasted = EvictAfter(*lengths.begin()).text();
  if (lengths.size() > 1) lasted += " to " + EvictAfter(*lengths.rbegin()).text();
  return {format_time(history.outages[members[0]].began),
          first_few(nodes, 2),
          first_few(zones, 3),
          causes.empty() ? "none" : first_few(causes, 2),
          lasted,
          joined(ended),
          pauses.empty() ? "-" : first_few(pauses, 2),
          count_cell(total.set_aside),
          count_cell(total.evicted()),
          count_cell(total.kept),
          count_cell(total.lost)};
}

// A table under its title. Unless it is wanted `in_full`, a long one shows only its first rows, or
// its last if they are `by_time`.
void print_section(std::string_view title, const TableRow& header, std::span<const TableRow> rows,
                   bool in_full, bool by_time = false) {
  constexpr size_t kMostRows = 20;
  if (rows.empty()) return;
  const size_t shown = in_full ? rows.size() : std::min(rows.size(), kMostRows);
  say("{}", title);
  print_table(header, by_time ? rows.last(shown) : rows.first(shown));
  if (rows.size() > shown)
    say("... and {} {}; --all lists them", rows.size() - shown, by_time ? "earlier" : "more");
  say("");
}

std::vector<TableRow> outage_rows(const History& history, bool in_full) {
  if (!in_full)
    return mapped(history.incidents, [&](auto& members) { return incident_row(history, members); });
  size_t index = 0;
  return mapped(history.outages, [&](auto&) { return incident_row(history, std::array{index++}); });
}

TableRow past_pause_row(const Pause& pause, Time now) {
  std::string how(pause.is_over(now) ? name_of(how_it_ended(pause, now)) : "in force");
  if (!pause.ended_by.empty()) how += " by " + pause.ended_by;
  const EvictAfter lasted(std::max<Time>(pause.end_by(now) - pause.start(), 0));
  const std::string by = pause.group.empty() ? pause.paused_by : "autoPause";
  return {format_time(pause.start()), pause.name,  by, lasted.text(), how,
          pause.scope.description(),  pause.reason};
}

// The worst hit first.
std::vector<TableRow> workload_rows(const History& history) {
  auto all = mapped(history.workloads, [](const auto& each) { return &each; });
  std::ranges::stable_sort(all, std::greater(), [](const auto* each) {
    const EvictionCounts& counts = each->second;
    return std::tuple(counts.lost, counts.evicted(), counts.kept, counts.set_aside);
  });
  return mapped(all, [](const auto* each) -> TableRow {
    const auto& [name, counts] = *each;
    return {name,
            count_cell(counts.set_aside),
            count_cell(counts.by_kubernetes),
            count_cell(counts.by_reprieve),
            count_cell(counts.kept),
            count_cell(counts.lost),
            time_cell(counts.first),
            time_cell(counts.last)};
  });
}

TableRow flapping_row(const FlappingNode& each) {
  return {each.node, std::to_string(each.outages), EvictAfter(each.seconds_down).text(),
          format_time(each.last_began)};
}

void print_recoveries(const Recoveries& recoveries, std::string_view from) {
  const size_t count = recoveries.lengths.size();
  if (count == 0) return;
  const auto within = [&](size_t percent) {
    return EvictAfter(recoveries.percentile(percent)).text();
  };
  std::vector<TableRow> rows;
  for (size_t i = 0; i < kUsualTimes.size(); ++i) {
    rows.push_back({EvictAfter(kUsualTimes.at(i)).text(),
                    fmt::format("{} of {}", recoveries.would_evict.at(i), count)});
  }
  print_section(fmt::format("Nodes came back from {}: half within {}, 90% within {}, all within {}",
                            counted(count, from), within(50), within(90), within(100)),
                {"EVICT AFTER", "WOULD HAVE COST THEIR PODS"}, rows, true);
}

// With `in_full`, each node has a line of its own, and no table is cut short.
void print_history(const History& history, bool in_full) {
  const auto pause_row = [&](const Pause& pause) { return past_pause_row(pause, history.now); };
  print_section("Outages",
                {"BEGAN", "NODES", "ZONE", "TAINT", "LASTED", "ENDED", "PAUSE", "SET ASIDE",
                 "EVICTED", "KEPT", "LOST"},
                outage_rows(history, in_full), in_full, true);
  print_section("Pauses", {"BEGAN", "PAUSE", "BY", "LASTED", "ENDED", "COVERED", "REASON"},
                mapped(history.pauses, pause_row), in_full, true);
  print_section("Pods",
                {"WORKLOAD", "SET ASIDE", "EVICTED BY KUBERNETES", "EVICTED BY REPRIEVE",
                 "KEPT BY A PAUSE", "LOST IN A PAUSE", "FIRST", "LAST"},
                workload_rows(history), in_full);
  print_section("Nodes that fail again and again", {"NODE", "OUTAGES", "DOWN IN ALL", "LAST"},
                mapped(history.flapping, flapping_row), in_full);
  print_recoveries(history.from_failures, "failure");
  print_recoveries(history.from_other_taints, "other taint");
  EvictionCounts total;
  for (const auto& [name, counts] : history.workloads) total.add(counts);
  say("{} since {}. Of the selected pods, {} evicted, {} kept by a pause, {} lost.",
      counted(history.outages.size(), "outage"), format_time(history.since), total.evicted(),
      total.kept, total.lost);
  if (history.unselected > 0)
    say("Not selected: {}. -A shows all.", counted(history.unselected, "more pod"));
  if (history.unnamed > 0) {
    say("{} may be yours too: a record names only a node's first workloads.",
        counted(history.unnamed, "more pod"));
  }
  if (!history.has_pauses) say("Pauses are not shown: you lack the right to list them.");
}

}  // namespace

int run_history(const HistoryOptions& options) {
  const EvictAfter length = flag_duration("--since", options.since);
  JsonOutput json(options.output);
  Client client(load_cluster(options.select.cluster));
  const History history = read_history(caller_of(client), options.select, length);
  json ? print_history_json(history, json) : print_history(history, options.all);
  if (!options.select.require_match || !history.workloads.empty()) return kExitFine;
  warn("no selected pod was evicted, kept or lost");
  return kExitFindings;
}

}  // namespace reprieve
