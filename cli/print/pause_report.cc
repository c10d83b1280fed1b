#include "cli/print/pause_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/print/guard_report.h"
#include "cli/print/output.h"

namespace reprieve {

std::string describe_end(const Pause& pause, Time now) {
  if (!pause.until) return "until it is resumed";
  return fmt::format("until {} ({})", format_time(*pause.until), from_now(*pause.until, now));
}

std::string describe_span(const Pause& pause, Time now) {
  if (!pause.is_scheduled(now)) return describe_end(pause, now);
  return fmt::format("from {} ({}) {}", format_time(pause.start()), from_now(pause.start(), now),
                     describe_end(pause, now));
}

void print_pauses(std::span<const PauseInForce> pauses, Time now) {
  if (pauses.empty()) return;
  std::vector<Columns::Row> rows;
  for (const auto& [pause, behind] : pauses) {
    rows.push_back({pause.name, pause.until ? from_now(*pause.until, now) : "when resumed",
                    std::to_string(behind.due), std::to_string(behind.pending),
                    pause.scope.description(), pause.reason});
  }
  print_table({"PAUSE", "ENDS", "WAITING", "NOT YET DUE", "COVERS", "REASON"}, rows);
  fmt::print("\n");
}

JsonValue pauses_json(std::span<const PauseInForce> pauses) {
  JsonValue all = JsonValue::array();
  for (const auto& [pause, behind] : pauses) {
    all.push_back({{"name", pause.name},
                   {"by", pause.paused_by},
                   {"reason", pause.reason},
                   {"since", format_time(pause.start())},
                   {"until", json_time(pause.until)},
                   {"covers", pause.scope.description()},
                   {"waiting", behind.due},
                   {"notYetDue", behind.pending}});
  }
  return all;
}

void print_scheduled_pauses(const Pauses& pauses, Time now) {
  if (pauses.empty()) return;
  std::vector<Columns::Row> rows;
  for (const Pause& pause : pauses) {
    rows.push_back({pause.name, from_now(pause.start(), now), format_time(pause.start()),
                    pause.until ? format_time(*pause.until) : "when resumed",
                    pause.scope.description(), pause.reason});
  }
  print_table({"SCHEDULED PAUSE", "BEGINS", "FROM", "UNTIL", "COVERS", "REASON"}, rows);
  fmt::print("\n");
}

JsonValue scheduled_pauses_json(const Pauses& pauses) {
  JsonValue all = JsonValue::array();
  for (const Pause& pause : pauses) {
    all.push_back({{"name", pause.name},
                   {"by", pause.paused_by},
                   {"reason", pause.reason},
                   {"from", format_time(pause.start())},
                   {"until", json_time(pause.until)},
                   {"covers", pause.scope.description()}});
  }
  return all;
}

void report_guard(StatusReport& report, const CommandView& view, Rights& rights) {
  if (view.get().guard == GuardState::kOff) return report.fine("Guard", "it is off");
  if (view.get().unread.pauses) report.unknown("Guard", "it is on, but Pauses could not be listed");
  const GuardHealth health = read_guard_health(view.selection().caller().api);
  for (const auto& [level, topic, text, remedy_needs] : describe_guard(health)) {
    if (level == StatusLine::Level::kFine) report.fine(topic, text);
    if (level == StatusLine::Level::kUnknown) report.unknown(topic, text);
    if (level == StatusLine::Level::kProblem)
      report.problem(topic, text + rights.note(remedy_needs));
  }
  if (const auto warning = view.policy() ? open_gate_warning(health, *view.policy()) : std::nullopt)
    report.unknown("Gate", *warning);
  for (const auto& [pause, behind] : pauses_in_force(view)) {
    report.fine("Pause",
                fmt::format("{} covers {} {}; {} waiting", pause.name, pause.scope.description(),
                            describe_end(pause, view.get().now), counted(behind.due, "pod")));
  }
  const Time now = view.get().now;
  for (const Pause& pause : *view.get().pauses) {
    if (pause.is_scheduled(now)) {
      report.fine("Pause", fmt::format("{} is scheduled to cover {} {}", pause.name,
                                       pause.scope.description(), describe_span(pause, now)));
    }
    if (!pause.flaw.empty() && !pause.is_over(now))
      report.problem("Pause",
                     pause.name + " covers more than it says: " + pause.flaw + ". Correct it");
    if (pause.is_edited_in_vain(now)) {
      report.problem("Pause",
                     fmt::format("{} ended at {} and was edited since, but pauses nothing. "
                                 "Make one with another name{}",
                                 pause.name, format_time(pause.end_by(now)),
                                 rights.note(Right::kCreatePauses)));
    }
  }
}

}  // namespace reprieve
