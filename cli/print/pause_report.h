// The pauses in force and what waits behind them, for `schedule` and `status`.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/behind_pauses.h"

namespace reprieve {

// "until 2027-01-04T08:00:00Z (in 2h)", "until it is resumed"
std::string describe_end(const Pause& pause, Time now);

// A table and an empty line, or nothing if no pause is in force.
void print_pauses(std::span<const PauseInForce> pauses, Time now);
JsonValue pauses_json(std::span<const PauseInForce> pauses);

// The guard's health, and a line for each pause. It may wait a few seconds to see the leader.
void report_guard(StatusReport& report, const CommandView& view);

}  // namespace reprieve
