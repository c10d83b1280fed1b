// The pauses in force and what waits behind them, for `schedule` and `status`.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/pause_view.h"
#include "control/inspect/selection.h"

namespace reprieve {

// "until 2027-01-04T08:00:00Z (in 2h)", "until it is resumed"
std::string describe_end(const Pause& pause, Time now);

class PauseReport {
 public:
  // Counts the selected pods. Empty without the guard, or the right to list Pauses.
  PauseReport(Client& client, const Selection& selection);

  bool guard_is_on() const { return guard_is_on_.value_or(false); }
  // The pause that keeps this pod past its deadline, or null.
  const Pause* over(const LivePod& pod, const Node* node, const Deadline& deadline) const;

  // A table and an empty line, or nothing if no pause is in force.
  void print() const;
  // An array.
  std::string json() const;
  // The guard's health, and a line for each pause. It may wait a few seconds to see the leader.
  void add_to(StatusReport& report) const;

 private:
  Pauses read_pauses();

  Client& client_;
  // Nothing if the user may not know.
  std::optional<bool> guard_is_on_;
  const PauseView view_;
  const Time now_;
  std::vector<BehindPause> behind_;  // In the order of the view's pauses.
};

}  // namespace reprieve
