#include "cli/print/pause_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/print/guard_report.h"
#include "cli/print/output.h"
#include "control/guard/pauses.h"

namespace reprieve {

std::string describe_end(const Pause& pause, Time now) {
  if (!pause.until) return "until it is resumed";
  return fmt::format("until {} ({})", format_time(*pause.until), from_now(*pause.until, now));
}

PauseReport::PauseReport(Client& client, const Selection& selection)
    : client_(client),
      view_(client, read_pauses()),
      now_(client.now()),
      behind_(view_.in_force().size()) {
  if (behind_.empty()) return;
  selection.pods().for_each([&](PodStore::Id id) {
    const LivePod pod = selection.pods().get(id);
    const NodeRef node = selection.node(pod.node);
    const Unpaused what = view_.without_pause(pod, node.get());
    for (size_t i = 0; what != Unpaused::kUntouched && i < behind_.size(); ++i) {
      if (view_.keeps(view_.in_force()[i], pod, node.get())) behind_[i].add(what);
    }
  });
}

Pauses PauseReport::read_pauses() {
  try {
    auto pauses = list_pauses(client_);
    guard_is_on_ = pauses.has_value();
    return std::move(pauses).value_or(Pauses{});
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return {};
  }
}

const Pause* PauseReport::over(const LivePod& pod, const Node* node,
                               const Deadline& deadline) const {
  if (!view_.may_hold()) return nullptr;
  for (const Pause& pause : view_.in_force()) {
    if (pause.until.value_or(kUnknownTime) > deadline.nominal && view_.keeps(pause, pod, node))
      return &pause;
  }
  return nullptr;
}

void PauseReport::print() const {
  if (behind_.empty()) return;
  std::vector<Columns::Row> rows;
  for (size_t i = 0; i < behind_.size(); ++i) {
    const Pause& pause = view_.in_force()[i];
    rows.push_back({pause.name, pause.until ? from_now(*pause.until, now_) : "when resumed",
                    std::to_string(behind_[i].due), std::to_string(behind_[i].pending),
                    pause.scope.text(), pause.reason});
  }
  print_table({"PAUSE", "ENDS", "WAITING", "NOT YET DUE", "COVERS", "REASON"}, rows);
  fmt::print("\n");
}

std::string PauseReport::json() const {
  auto all = nlohmann::ordered_json::array();
  for (size_t i = 0; i < behind_.size(); ++i) {
    const Pause& pause = view_.in_force()[i];
    nlohmann::ordered_json until;
    if (pause.until) until = format_time(*pause.until);
    all.push_back({{"name", pause.name},
                   {"by", pause.paused_by},
                   {"reason", pause.reason},
                   {"since", format_time(pause.created)},
                   {"until", until},
                   {"covers", pause.scope.text()},
                   {"waiting", behind_[i].due},
                   {"notYetDue", behind_[i].pending}});
  }
  return all.dump(-1, ' ', true);
}

void PauseReport::add_to(StatusReport& report) const {
  if (!guard_is_on_) return report.unknown("Guard", "it is off, or you may not list Pauses");
  if (!*guard_is_on_) return report.fine("Guard", "it is off");
  for (const auto& [level, topic, text] : describe_guard(read_guard_health(client_))) {
    if (level == StatusLine::Level::kFine) report.fine(topic, text);
    if (level == StatusLine::Level::kUnknown) report.unknown(topic, text);
    if (level == StatusLine::Level::kProblem) report.problem(topic, text);
  }
  for (size_t i = 0; i < behind_.size(); ++i) {
    const Pause& pause = view_.in_force()[i];
    report.fine("Pause", fmt::format("{} covers {} {}; {} waiting", pause.name, pause.scope.text(),
                                     describe_end(pause, now_), counted(behind_[i].due, "pod")));
    if (!pause.flaw.empty())
      report.problem("Pause", pause.name + " covers more than it says: " + pause.flaw);
  }
}

}  // namespace reprieve
