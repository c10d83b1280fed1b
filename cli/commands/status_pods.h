// The part of `status` that looks at every pod.
#pragma once

#include "cli/print/status_report.h"
#include "control/inspect/installation.h"

namespace reprieve {

// In every namespace if the user may list those, and otherwise in the one that the options give.
Selection widest_selection(Client& client, const ClusterOptions& cluster);

void report_pods(StatusReport& report, Client& client, Selection& selection,
                 const Installation& installation, const std::optional<Policy>& policy);

}  // namespace reprieve
