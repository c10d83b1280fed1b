// `schedule` for people. The totals come last, where a long table leaves them on the screen.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/print/output.h"
#include "cli/print/pause_report.h"
#include "cli/print/schedule.h"

namespace reprieve {
namespace {

std::string toleration_text(const ScheduleEntry& one) {
  if (!one.deadline->toleration) return "not tolerated";
  const Toleration& entry = one.pod.settings.tolerations[*one.deadline->toleration];
  return fmt::format("[{}] {}{}", *one.deadline->toleration, effective_time(entry.seconds).text(),
                     entry.is_wildcard() ? " (wildcard)" : "");
}

std::string range_text(const Deadline& deadline, Time now) {
  if (deadline.earliest == deadline.latest) return "";
  const auto left = [&](Time time) { return time <= now ? "now" : EvictAfter(time - now).text(); };
  return left(deadline.earliest) + " to " +
         (deadline.latest == kUnknownTime ? "unknown" : left(deadline.latest));
}

Columns::Row pod_row(const ScheduleEntry& one, Time now) {
  const Deadline& deadline = *one.deadline;
  return {certainty_mark(deadline) + from_now(deadline.nominal, now),
          deadline.why == Doubt::kNoTimeAdded ? "unknown" : format_time(deadline.nominal),
          one.pod.key(),
          one.pod.node,
          std::string(short_taint_name(taint_text(one.evicting_taint()))),
          toleration_text(one),
          one.state().rule.empty() ? "-" : one.state().rule,
          range_text(deadline, now)};
}

void print_pods(const ScheduleReport& report) {
  Columns columns({"EVICTION", "AT", "POD", "NODE", "TAINT", "TOLERATION", "RULE", "BETWEEN"});
  std::map<Doubt, size_t> doubts;
  for (const auto& pending : report.pending()) {
    const ScheduleEntry one = report.entry(pending.id);
    columns.measure(pod_row(one, report.now()));
    if (one.deadline->why != Doubt::kNone) ++doubts[one.deadline->why];
  }
  columns.print_header();
  for (const auto& pending : report.pending())
    columns.print(pod_row(report.entry(pending.id), report.now()));
  for (const auto& [doubt, count] : doubts) {
    fmt::print("{} for {}: {}\n", doubt == Doubt::kNoTimeAdded ? "<= Unknown" : "~ Estimated",
               counted(count, "pod"), explain(doubt));
  }
}

void print_paused(const ScheduleReport& report) {
  if (report.paused().empty()) return;
  const auto row = [&](const ScheduleReport::Pending& paused) -> Columns::Row {
    const ScheduleEntry one = report.entry(paused.id);
    return {from_now(paused.deadline, report.now()), one.pod.key(), one.pod.node, one.pause->name};
  };
  Columns columns({"DUE", "PAUSED POD", "NODE", "PAUSE"});
  for (const auto& paused : report.paused()) columns.measure(row(paused));
  columns.print_header();
  for (const auto& paused : report.paused()) columns.print(row(paused));
  fmt::print("\n");
}

void print_workloads(const ScheduleReport& report) {
  if (report.workloads().empty()) return;
  const auto row = [&](const WorkloadTotal& total) -> Columns::Row {
    return {total.ns,
            total.workload,
            std::to_string(total.evicted) +
                (total.replicas ? " of " + std::to_string(*total.replicas) : ""),
            from_now(total.first, report.now()),
            from_now(total.last, report.now()),
            total.loses_all() ? "loses every replica" : ""};
  };
  Columns columns({"NAMESPACE", "WORKLOAD", "EVICTED", "FIRST", "LAST", ""});
  for (const auto& total : report.workloads()) columns.measure(row(total));
  fmt::print("\n");
  columns.print_header();
  for (const auto& total : report.workloads()) columns.print(row(total));
}

void print_timeline(const ScheduleReport& report) {
  constexpr std::array<int64_t, 9> kEnds{0, 10, 60, 300, 900, 3600, 21600, 86400, INT64_MAX};
  constexpr size_t kWidth = 40;
  std::array<size_t, kEnds.size()> counts{};
  for (const auto& pending : report.pending()) {
    ++counts.at(std::ranges::lower_bound(kEnds, pending.deadline - report.now()) - kEnds.begin());
  }
  const size_t most = std::ranges::max(counts);
  fmt::print("\n");
  for (size_t i = 0, seen = 0; seen < report.pending().size(); seen += counts.at(i++)) {
    if (seen + counts.at(i) == 0) continue;
    const std::string label = i == 0                  ? "due now"
                              : i + 1 == kEnds.size() ? "later"
                                                      : "by " + EvictAfter(kEnds.at(i)).text();
    const std::string bar((counts.at(i) * kWidth + most - 1) / most, '#');
    fmt::print("{:>8} |{} {}\n", label,
               paint(kEnds.at(i) <= 300 ? Colour::kRed : Colour::kYellow, bar), counts.at(i));
  }
}

// Replicas that have one concern are named on one line.
void print_concerns(const ScheduleReport& report) {
  constexpr size_t kMostNames = 5;
  struct Pods {
    std::string names;
    size_t count = 0;
  };
  std::map<std::tuple<std::string_view, std::string, std::string>, Pods> lines;
  for (const PodStore::Id id : report.with_concerns()) {
    const ScheduleEntry one = report.entry(id);
    for (Concern& concern : report.concerns(one)) {
      Pods& pods =
          lines[{concern.code, one.pod.ns + '/' + workload_of(one.pod), std::move(concern.text)}];
      if (++pods.count <= kMostNames) pods.names += (pods.count > 1 ? ", " : "") + one.pod.key();
    }
  }
  if (!lines.empty()) fmt::print("\n");
  for (const auto& [line, pods] : lines) {
    fmt::print("{} {}{}: {}\n", paint(Colour::kYellow, fmt::format("[{}]", std::get<0>(line))),
               printable(pods.names),
               pods.count > kMostNames ? fmt::format(" and {} more", pods.count - kMostNames) : "",
               printable(std::get<2>(line)));
  }
}

void print_cluster_state(const ScheduleReport& report) {
  if (const size_t nodes = report.untainted_nodes().size(); nodes > 0) {
    fmt::print("{} down and not tainted yet. Each timer there starts when its taint lands.\n",
               counted(nodes, "node") + (nodes == 1 ? " is" : " are"));
  }
  for (const auto& [outlook, nodes] : report.nodes_by_outlook()) {
    const std::string line =
        fmt::format("For {}: {}.", counted(nodes.size(), "node"), outlook.text);
    if (!outlook.text.empty())
      fmt::print("{}\n", outlook.comes ? line : paint(Colour::kYellow, line));
  }
  if (const std::string unread = report.unread().text(); !unread.empty())
    fmt::print("Some of this may be wrong, since {} could not be read.\n", unread);
  if (report.manager_is_away() != true) return;
  fmt::print("{}\n", paint(Colour::kYellow,
                           "The controller manager is away. Until it is back no node is marked "
                           "down, tainted or untainted, and its own timers then start again."));
}

}  // namespace

void print_schedule(const ScheduleReport& report) {
  const size_t count = report.pending().size();
  for (const TrippedPause& each : report.tripped()) fmt::print("{}\n\n", printable(each.text()));
  print_paused(report);
  print_pauses(report.pauses(), report.now());
  if (count > 0) {
    print_pods(report);
    print_workloads(report);
    print_timeline(report);
  }
  print_concerns(report);
  if (count + report.with_concerns().size() > 0) fmt::print("\n");
  print_cluster_state(report);
  std::string line =
      count == 0 ? "No selected pod " + report.selection().where() : counted(count, "pod");
  line += report.what_if() ? " would be evicted if those nodes got the taint " +
                                 printable(taint_text(*report.what_if()))
                           : " will be evicted";
  if (const size_t all = std::ranges::count_if(report.workloads(), &WorkloadTotal::loses_all);
      all > 0) {
    line += fmt::format("; {} would lose every replica", counted(all, "workload"));
  }
  if (!report.paused().empty()) line += fmt::format("; {} paused", report.paused().size());
  if (!report.held().empty())
    line += fmt::format("; {} held on tainted nodes", report.held().size());
  fmt::print("{}.\n", line);
}

}  // namespace reprieve
