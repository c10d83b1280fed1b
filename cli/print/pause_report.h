// The pauses in force and what waits behind them, for `schedule` and `status`.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/behind_pauses.h"
#include "control/inspect/rights.h"

namespace reprieve {

// "until 2027-01-04T08:00:00Z (in 2h)", "until it is resumed"
std::string describe_end(const Pause& pause, Time now);

// The same, after "from 2027-01-04T06:00:00Z (in 3d)" if it has yet to begin.
std::string describe_span(const Pause& pause, Time now);

// A table and an empty line, or nothing if no pause is in force.
void print_pauses(std::span<const PauseInForce> pauses, Time now);
JsonValue pauses_json(std::span<const PauseInForce> pauses);

// Likewise for those that have yet to begin.
void print_scheduled_pauses(const Pauses& pauses, Time now);
JsonValue scheduled_pauses_json(const Pauses& pauses);

// The guard's health, and a line for each pause. It may wait a few seconds to see the leader.
void report_guard(StatusReport& report, const CommandView& view, Rights& rights);

}  // namespace reprieve
