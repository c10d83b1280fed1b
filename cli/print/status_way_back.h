// What `status` says while the whole policy is in audit mode.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/command_view.h"

namespace reprieve {

// That it is safe to uninstall, or what is still in the way.
void report_way_back(StatusReport& report, const CommandView& view);

}  // namespace reprieve
