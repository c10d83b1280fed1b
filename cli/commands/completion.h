// Names in the cluster, for the shell to complete.
#pragma once

#include "cli/commands/commands.h"

namespace reprieve {

enum class Named { kNamespaces, kNodes, kPods, kPauses };

// Those that could be read within a few seconds. It asks the user nothing and reports no fault.
std::vector<std::string> names_in_cluster(Named kind, const ClusterOptions& options);

}  // namespace reprieve
