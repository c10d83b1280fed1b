// The part of `status` that is about pods.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/command_view.h"
#include "control/inspect/rights.h"

namespace reprieve {

void report_pods(StatusReport& report, const CommandView& view, Rights& rights);

}  // namespace reprieve
