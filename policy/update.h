// What an update to a live pod should become.
#pragma once

#include "policy/draft.h"
#include "policy/policy.h"

namespace reprieve {

// Undoes what the request did by accident (`kubectl replace`, a second apply), and carries out what
// it asks for by annotation. The rule's times are not applied again.
Settings carry_over(const Settings& before, Settings requested, const Rule& rule,
                    const Policy& policy, Time now);

}  // namespace reprieve
