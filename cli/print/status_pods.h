// The part of `status` that is about pods.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/command_view.h"
#include "control/inspect/rights.h"

namespace reprieve {

// If Reprieve `is_removed`, the view has withdrawn_policy().
void report_pods(StatusReport& report, const CommandView& view, Rights& rights, bool is_removed);

}  // namespace reprieve
