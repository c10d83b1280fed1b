// `schedule` for people. It opens with the workloads, and ends with the totals.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/first_few.h"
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

void print_pods(const ScheduleReport& report, bool in_full) {
  const auto shown =
      std::span(report.pending()).first(rows_to_show(report.pending().size(), in_full));
  Columns columns({"EVICTION", "AT", "POD", "NODE", "TAINT", "TOLERATION", "RULE", "BETWEEN"});
  std::map<Doubt, size_t> doubts;
  for (const auto& pending : report.pending()) {
    const ScheduleEntry one = report.entry(pending.id);
    if (one.deadline->why != Doubt::kNone) ++doubts[one.deadline->why];
  }
  for (const auto& pending : shown)
    columns.measure(pod_row(report.entry(pending.id), report.now()));
  columns.print_header();
  for (const auto& pending : shown) columns.print(pod_row(report.entry(pending.id), report.now()));
  print_left_out(report.pending().size() - shown.size());
  for (const auto& [doubt, count] : doubts) {
    fmt::print("{} for {}: {}\n", doubt == Doubt::kNoTimeAdded ? "<= Unknown" : "~ Estimated",
               counted(count, "pod"), explain(doubt));
  }
}

void print_paused(const ScheduleReport& report, bool in_full) {
  if (report.paused().empty()) return;
  const auto row = [&](const ScheduleReport::Pending& paused) -> Columns::Row {
    const ScheduleEntry one = report.entry(paused.id);
    return {from_now(paused.deadline, report.now()), one.pod.key(), one.pod.node, one.pause->name};
  };
  Columns columns({"DUE", "PAUSED POD", "NODE", "PAUSE"});
  const auto shown =
      std::span(report.paused()).first(rows_to_show(report.paused().size(), in_full));
  for (const auto& paused : shown) columns.measure(row(paused));
  columns.print_header();
  for (const auto& paused : shown) columns.print(row(paused));
  print_left_out(report.paused().size() - shown.size());
  fmt::print("\n");
}

std::string replacements_text(const AffectedWorkload& each, Time now) {
  if (each.first_replaced == kUnknownTime) return "not in sight";
  const auto when = [&](Time time) { return from_now(std::max(time, now), now); };
  if (each.last_replaced == kUnknownTime) return "some " + when(each.first_replaced);
  const std::string first = when(each.first_replaced);
  const std::string last = when(each.last_replaced);
  return first == last ? first : first + ", the last " + last;
}

std::string spares_text(const AffectedWorkload& each) {
  std::vector<std::string> parts;
  if (each.set_aside > 0) parts.push_back(fmt::format("{} begun", each.set_aside));
  if (each.awaiting_spare > 0) parts.push_back(fmt::format("{} to come", each.awaiting_spare));
  return fmt::to_string(fmt::join(parts, ", "));
}

Columns::Row workload_row(const AffectedWorkload& each, Time now) {
  std::vector<std::string> causes;
  causes.reserve(each.held_up_by.size());
  for (const std::string_view code : each.held_up_by)
    causes.push_back(code == "pause" ? "pause " + first_few(each.pauses, 1) : std::string(code));
  const auto& all = each.replicas;
  return {each.ns,
          each.workload,
          all ? fmt::format("{} of {}", all->ready_left, all->all()) : "unknown",
          spares_text(each),
          each.evicted == 0 ? "-"
          : all             ? fmt::format("{} of {}", each.evicted, all->running + all->aside)
                            : std::to_string(each.evicted),
          replacements_text(each, now),
          fmt::to_string(fmt::join(causes, ", ")),
          each.loses_all() ? "loses every replica" : ""};
}

void print_workloads(const ScheduleReport& report, bool in_full) {
  const auto& all = report.workloads();
  if (all.empty()) return;
  std::vector<Columns::Row> rows;
  for (const AffectedWorkload& each : std::span(all).first(rows_to_show(all.size(), in_full)))
    rows.push_back(workload_row(each, report.now()));
  print_table({"NAMESPACE", "WORKLOAD", "READY LEFT", "SPARES", "TO EVICT", "REPLACEMENTS START",
               "HELD UP BY", ""},
              rows);
  print_left_out(all.size() - rows.size());
  fmt::print("The scheduler is not simulated, so a replacement may find no room.\n\n");
}

void print_timeline(const ScheduleReport& report) {
  constexpr std::array<int64_t, 9> kEnds{0, 10, 60, 300, 900, 3600, 21600, 86400, INT64_MAX};
  constexpr size_t kWidth = 40;
  std::array<size_t, kEnds.size()> counts{};
  for (const auto& pending : report.pending()) {
    ++counts.at(std::ranges::lower_bound(kEnds, pending.deadline - report.now()) - kEnds.begin());
  }
  const size_t most = std::ranges::max(counts);
  fmt::print("\nPods to evict, by when:\n");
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
void print_concerns(const ScheduleReport& report, Rights& rights, bool in_full) {
  constexpr size_t kMostNames = 5;
  struct Pods {
    std::string names;
    size_t count = 0;
  };
  std::map<std::tuple<std::string_view, std::string, std::string>, Pods> lines;
  for (const PodStore::Id id : report.with_concerns()) {
    const ScheduleEntry one = report.entry(id);
    for (Concern& concern : report.concerns(one)) {
      Pods& pods = lines[{concern.code, one.pod.ns + '/' + workload_of(one.pod),
                          concern.text + rights.note(concern.remedy_needs)}];
      if (++pods.count <= kMostNames) pods.names += (pods.count > 1 ? ", " : "") + one.pod.key();
    }
  }
  if (!lines.empty()) fmt::print("\n");
  // Each kind has its own share, so that a common one hides no rare one.
  std::map<std::string_view, size_t> of_kind;
  size_t left_out = 0;
  for (const auto& [line, pods] : lines) {
    if (const size_t place = ++of_kind[std::get<0>(line)]; rows_to_show(place, in_full) < place) {
      ++left_out;
      continue;
    }
    fmt::print("{} {}{}: {}\n", paint(Colour::kYellow, fmt::format("[{}]", std::get<0>(line))),
               printable(pods.names),
               pods.count > kMostNames ? fmt::format(" and {} more", pods.count - kMostNames) : "",
               printable(std::get<2>(line)));
  }
  print_left_out(left_out);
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

void print_schedule(const ScheduleReport& report, Rights& rights, bool in_full) {
  const size_t count = report.pending().size();
  print_workloads(report, in_full);
  for (const TrippedPause& each : report.tripped()) fmt::print("{}\n\n", printable(each.text()));
  print_paused(report, in_full);
  print_pauses(report.pauses(), report.now());
  print_scheduled_pauses(report.scheduled(), report.now());
  if (count > 0) {
    print_pods(report, in_full);
    print_timeline(report);
  }
  print_concerns(report, rights, in_full);
  if (count + report.with_concerns().size() > 0) fmt::print("\n");
  print_cluster_state(report);
  std::string line =
      count == 0 ? "No selected pod " + report.selection().where() : counted(count, "pod");
  line += report.what_if() ? " would be evicted if those nodes got the taint " +
                                 printable(taint_text(*report.what_if()))
                           : " will be evicted";
  if (const size_t all = std::ranges::count_if(report.workloads(), &AffectedWorkload::loses_all);
      all > 0) {
    line += fmt::format("; {} would lose every replica", counted(all, "workload"));
  }
  if (!report.paused().empty()) line += fmt::format("; {} paused", report.paused().size());
  if (!report.held().empty())
    line += fmt::format("; {} held on tainted nodes", report.held().size());
  if (const size_t down =
          std::ranges::count_if(report.workloads(), &AffectedWorkload::has_none_left);
      down > 0)
    fmt::print("{}\n", paint(Colour::kRed,
                             "No Ready replica is left of " + counted(down, "workload") + '.'));
  fmt::print("{}.\n", line);
}

}  // namespace reprieve
