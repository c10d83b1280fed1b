// How long `respectBudgetsFor` lets disruption budgets keep a pod that is due.
#pragma once

#include "policy/guard/guard.h"

namespace reprieve {

// For a pod whose deadline's `latest` is `due`: from when it is deleted whatever its budgets say.
// kUnknownTime if `due` is. Nothing if it does not wait for them at all.
std::optional<Time> budget_wait_ends(const GuardCase& known, Time due);

}  // namespace reprieve
