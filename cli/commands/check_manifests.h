// Judges the manifests that `reprieve check` has read.
#pragma once

#include "cli/commands/check_inputs.h"

namespace reprieve {

// `ns` is for the objects that name none.
void check_manifests(const Policy& policy, const std::string& ns, const std::vector<Input>& inputs,
                     CheckReport& report);

}  // namespace reprieve
