// `schedule` for people: the nodes, the workloads, the causes, and the next command.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <utility>

#include "cli/print/output.h"
#include "cli/print/schedule.h"

namespace reprieve {
namespace {

constexpr size_t kScreenWidth = 120;
constexpr size_t kScreenHeight = 38;  // `--watch` adds the time, and the shell its prompt.
constexpr size_t kLongestName = 64;

using Lines = std::vector<std::string>;

// Names differ at both ends, as a pod's does by its workload and its suffix.
std::string shortened(std::string_view name, size_t most) {
  std::string text = printable(name);
  if (text.size() <= most) return text;
  const auto at_character = [&](size_t at) {
    while (at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) ++at;
    return at;
  };
  size_t head = most / 2 - 1;
  while (at_character(head) != head) --head;
  return text.substr(0, head) + ".." + text.substr(at_character(text.size() - (most - head - 2)));
}

// Breaks the text between words, and indents the lines after the first.
void add_text(Lines& lines, std::string_view text, std::string line = "") {
  const std::string indent = line + "  ";
  std::istringstream words(printable(text));
  for (std::string word; words >> word;) {
    word = shortened(word, kScreenWidth - indent.size());
    const bool is_empty = line.find_first_not_of(' ') == std::string::npos;
    if (!is_empty && line.size() + 1 + word.size() > kScreenWidth) {
      lines.push_back(std::exchange(line, indent));
    } else if (!is_empty) {
      line += ' ';
    }
    line += word;
  }
  lines.push_back(std::move(line));
}

// A shell joins the lines again, even in the middle of a word.
void add_command(Lines& lines, std::string_view command) {
  std::string rest = "  " + printable(command);
  while (rest.size() > kScreenWidth) {
    const size_t space = rest.rfind(' ', kScreenWidth - 2);
    const size_t end = space != std::string::npos && space > 1 ? space + 1 : kScreenWidth - 1;
    lines.push_back(rest.substr(0, end) + '\\');
    rest.erase(0, end);
  }
  lines.push_back(std::move(rest));
}

void cut_to(Lines& lines, size_t most) {
  if (lines.size() <= most) return;
  lines.resize(most - 1);
  lines.emplace_back("... --all shows the rest");
}

std::string since_text(const NodeSet& set, Time now) {
  constexpr Time kOneMoment = 60;
  const auto moment = [&](Time time) {
    return fmt::format("{} ({})", format_time(time), from_now(std::min(time, now), now));
  };
  if (set.first == 0) return "";
  if (set.last <= set.first + kOneMoment) return ", since " + moment(set.first);
  return fmt::format(", the first since {} and the last since {}", moment(set.first),
                     moment(set.last));
}

std::string state_of(const Node& node) {
  if (node.has_evicting_taint(kOutOfService)) return "fenced";
  if (node.is_down())
    return node.has_failed() ? std::string(short_taint_name(node.failure_key())) : "silent";
  const Taints taints = evicting_taints(node);
  return "tainted " + shortened(taint_text(taints.at(0)), kLongestName / 2 + 8) +
         (taints.size() > 1 ? ", ..." : "");
}

// "3 of 30 nodes are down, since ...", what they share, and a line of names for each state.
void add_node_set(Lines& lines, const NodeSet& set, std::string_view what,
                  const ScheduleReport& report) {
  const size_t count = set.nodes.size();
  if (count == 0) return;
  std::string text = fmt::format(
      "{} {} {}{}.",
      report.nodes.all == 0 ? counted(count, "node")
                            : fmt::format("{} of {}", count, counted(report.nodes.all, "node")),
      count == 1 ? "is" : "are", what, report.what_if ? "" : since_text(set, report.now()));
  if (!set.label.empty()) {
    std::string have = count == 1 ? "It has" : "All have";
    if (set.with_label < count) have = fmt::format("{} of them have", set.with_label);
    text += fmt::format(" {} {}, {}.", have, set.label,
                        set.others_with_label == 0
                            ? "and no other node does"
                            : "like " + counted(set.others_with_label, "other node"));
  }
  add_text(lines, text);
  std::map<std::string, Lines> by_state;
  for (const NodeRef& node : set.nodes)
    by_state[state_of(*node)].push_back(shortened(node->name, kLongestName));
  for (const auto& [state, names] : by_state) {
    const std::string head = fmt::format("{} {}: ", names.size(), state);
    size_t shown = std::min<size_t>(names.size(), 10);
    while (shown > 1 && 2 + head.size() + first_few(names, shown, ", ").size() > kScreenWidth)
      --shown;
    add_text(lines, head + first_few(names, shown, ", "), "  ");
  }
}

Lines node_lines(const ScheduleReport& report) {
  Lines lines;
  const TroubledNodes& nodes = report.nodes;
  if (report.what_if) {
    add_text(lines, "This supposes that the selected nodes get the taint " +
                        taint_text(*report.what_if) + " now.");
  } else if (nodes.blames_control_plane) {
    add_text(lines,
             "Most nodes have gone silent together, so the fault is probably in the control plane "
             "or the way to it.");
  }
  if (report.view().manager.away) {
    add_text(lines,
             "The controller manager is away. Until it is back no node is marked down, tainted or "
             "untainted, and its own timers then start again.");
  }
  add_node_set(lines, nodes.down, "down", report);
  if (nodes.unmarked > 0)
    add_text(lines, fmt::format("{} more have stopped renewing their Leases.", nodes.unmarked),
             "  ");
  for (const auto& [outlook, names] : report.nodes_by_outlook) {
    if (!outlook.text.empty())
      add_text(
          lines,
          fmt::format("For {} with no taint yet: {}.", counted(names.size(), "node"), outlook.text),
          "  ");
  }
  add_node_set(lines, nodes.tainted, "tainted", report);
  return lines;
}

// "2 spares begun, 1 evicted in 4m10s"
std::string action_text(const AffectedWorkload& each, Time now) {
  const auto when = [&](Time time) { return from_now(std::max(time, now), now); };
  Lines parts;
  if (each.set_aside > 0) parts.push_back(counted(each.set_aside, "spare") + " begun");
  if (each.awaiting_spare > 0)
    parts.push_back(counted(each.awaiting_spare, "spare") + ' ' + when(each.first_replaced));
  const size_t by_spare = each.set_aside + each.awaiting_spare;
  if (each.evicted > by_spare) {
    parts.push_back(
        fmt::format("{} {}", counted(each.evicted - by_spare, "eviction"),
                    each.first_evicted + kClockSkew < now ? "overdue" : when(each.first_evicted)));
  } else if (each.held_up_by.contains(kNotReadyYet) && by_spare == 0) {
    parts.push_back(counted(each.replicas.value().starting, "replacement") + " made");
  } else if (by_spare == 0 && each.first_replaced != kUnknownTime) {
    parts.push_back("replacements " + when(each.first_replaced));
  }
  return parts.empty() ? "nothing" : joined(parts);
}

Lines workload_lines(const ScheduleReport& report, size_t most_lines, bool in_full) {
  constexpr size_t kWidestCell = 36;
  const auto& all = report.workloads;
  if (all.empty()) return {};
  const size_t shown = all.size() < most_lines ? all.size() : most_lines - 2;
  std::vector<TableRow> rows;
  std::array<size_t, 3> widths{10, 10, 10};
  for (const AffectedWorkload& each : std::span(all).first(shown)) {
    const auto codes = mapped(each.held_up_by, [](const auto& cause) { return cause.first; });
    TableRow row{each.ns + '/' + each.workload,
                 each.replicas
                     ? fmt::format("{} of {}", each.replicas->ready_left, each.replicas->all())
                     : "unknown",
                 action_text(each, report.now()), joined(codes)};
    if (!in_full && row[3].size() > kWidestCell) row[3] = first_few(codes, 1);
    for (size_t i = 0; i < widths.size(); ++i) {
      if (!in_full) row[i + 1] = shortened(row[i + 1], kWidestCell);
      widths.at(i) = std::max(widths.at(i), row[i + 1].size());
    }
    rows.push_back(std::move(row));
  }
  const auto fitted = [&](TableRow row) {
    if (!in_full) row[0] = shortened(row[0], kScreenWidth - 6 - widths[0] - widths[1] - widths[2]);
    return row;
  };
  Lines lines;
  lay_out_table({"WORKLOAD", "READY LEFT", "BEING DONE", "HELD UP BY"}, rows, fitted,
                [&](const std::string& line) { lines.push_back(line); });
  if (shown < all.size())
    lines.push_back(fmt::format("... and {} more; --all lists them", all.size() - shown));
  return lines;
}

Lines cause_lines(const ScheduleReport& report, Rights& rights) {
  Lines lines;
  for (const Cause& cause : report.causes) {
    // The evictor's complaint quotes another webhook, at any length.
    add_text(lines,
             fmt::format("[{}] {}{}: {}{}.", cause.code, shortened(cause.example, kLongestName),
                         cause.pods > 1 ? fmt::format(" and {} more", cause.pods - 1) : "",
                         printable(cause.text, 400), rights.note(cause.remedy_needs)));
  }
  return lines;
}

Lines pause_lines(const ScheduleReport& report) {
  Lines lines;
  const auto add = [&](const Pause& pause) {
    add_text(lines, "Pause " + describe(pause, report.now()) +
                        (pause.reason.empty() ? "." : ": " + printable(pause.reason, 200)));
  };
  for (const auto& [pause, behind] : report.pauses) add(pause);
  for (const auto& [pause, outcome] : report.tripped) {
    using enum TrippedPause::Outcome;
    if (outcome == kSpent)
      add_text(lines, pause.reason +
                          ". Its Pause has ended, and does not return until the group is healthy.");
    if (outcome == kAudited) add_text(lines, pause.reason + ". In audit mode that is only logged.");
    if (outcome != kBegins) continue;
    add_text(lines, fmt::format("{}. That pauses {} {}.", pause.reason, pause.scope.description(),
                                pause.until
                                    ? "for up to " + EvictAfter(*pause.until - pause.created).text()
                                    : "until the group is healthy"));
  }
  for (const Pause& pause : scheduled_pauses(report.view())) add(pause);
  return lines;
}

Lines closing_lines(const ScheduleReport& report, Rights& rights) {
  const size_t count = report.pending.size();
  const size_t down = std::ranges::count_if(report.workloads, &AffectedWorkload::has_none_left);
  std::string text;
  if (down > 0) text = "No Ready replica is left of " + counted(down, "workload") + ". ";
  text += count == 0 ? "No selected pod " + report.selection.where() : counted(count, "pod");
  text += report.what_if ? " would be evicted" : " will be evicted";
  if (count == 0 && !report.what_if && !report.nodes.down.nodes.empty()) text += " as things stand";
  if (count > 0 && report.pending[0].deadline >= report.now())
    text += (count > 1 ? ", the first " : " ") + from_now(report.pending[0].deadline, report.now());
  text += tallies(
      "; ", {{report.paused.size(), "paused"}, {report.held.size(), "held on tainted nodes"}});
  if (const std::string unread = report.view().unread.text(); !unread.empty())
    text += ". Some of this may be wrong, since " + unread + " could not be read";
  Lines lines;
  add_text(lines, text + '.');
  if (const auto next = report.next_step()) {
    add_text(lines, next->purpose + rights.note(next->needs) + ':');
    add_command(lines, next->command);
  }
  return lines;
}

std::string toleration_text(const PodOutlook& one) {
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

TableRow pod_row(const PodOutlook& one, Time now) {
  const std::string concerns = joined(mapped(one.concerns, &Concern::code));
  if (!one.deadline) {
    const char* state = one.state().any_hold() ? "held" : "none";
    if (one.pod.facts.terminating) state = "terminating";
    return {state, "", one.pod.key(), one.pod.node, "", "", one.state().rule, "", "", concerns};
  }
  const Deadline& deadline = *one.deadline;
  return {certainty_mark(deadline) + from_now(deadline.nominal, now),
          deadline.why == Doubt::kNoTimeAdded ? "unknown" : format_time(deadline.nominal),
          one.pod.key(),
          one.pod.node,
          std::string(short_taint_name(taint_text(one.evicting_taint()))),
          toleration_text(one),
          one.state().rule.empty() ? "-" : one.state().rule,
          range_text(deadline, now),
          one.pause != nullptr ? one.pause->name : "",
          concerns};
}

// The list that `--all` ends with.
void print_schedule_pods(const ScheduleReport& report) {
  std::vector<PodStore::Id> ids;
  std::vector<bool> is_listed(report.selection.pods().size());
  const auto add = [&](PodStore::Id id) {
    if (!is_listed.at(id)) ids.push_back(id);
    is_listed[id] = true;
  };
  for (const auto& due : report.pending) add(due.id);
  for (const auto& due : report.paused) add(due.id);
  for (const PodStore::Id id : report.held) add(id);
  for (const PodStore::Id id : report.with_concerns) add(id);
  if (ids.empty()) return;
  const auto row_of = [&](PodStore::Id id) { return pod_row(report.outlook(id), report.now()); };
  fmt::print("\n");
  print_table({"EVICTION", "AT", "POD", "NODE", "TAINT", "TOLERATION", "RULE", "BETWEEN", "PAUSE",
               "CONCERNS"},
              ids, row_of);
  for (const auto& [doubt, count] : report.doubts) {
    fmt::print("{} for {}: {}\n", doubt == Doubt::kNoTimeAdded ? "<= Unknown" : "~ Estimated",
               counted(count, "pod"), explain(doubt));
  }
}

}  // namespace

void print_schedule(const ScheduleReport& report, Rights& rights, bool in_full) {
  constexpr size_t kGaps = 4;
  constexpr size_t kFewestForWorkloads = 7;
  Lines nodes = node_lines(report);
  Lines causes = cause_lines(report, rights);
  Lines pauses = pause_lines(report);
  Lines closing = closing_lines(report, rights);
  size_t room = SIZE_MAX;
  if (!in_full) {
    const auto used = [&] { return kGaps + nodes.size() + pauses.size() + closing.size(); };
    const size_t rows = report.workloads.empty() ? 0 : report.workloads.size() + 1;
    // The parts are cut in this order, each to its share, until all fits.
    for (const auto& [lines, share] : {std::pair(&pauses, 4), {&nodes, 10}, {&closing, 9}}) {
      if (used() + causes.size() + rows > kScreenHeight) cut_to(*lines, share);
    }
    cut_to(causes, kScreenHeight - used() - std::min(kFewestForWorkloads, rows));
    room = kScreenHeight - used() - causes.size();
  }
  const char* gap = "";
  for (const Lines& lines :
       {nodes, workload_lines(report, room, in_full), causes, pauses, closing}) {
    if (!lines.empty()) fmt::print("{}{}\n", std::exchange(gap, "\n"), joined(lines, "\n"));
  }
  if (in_full) print_schedule_pods(report);
}

}  // namespace reprieve
