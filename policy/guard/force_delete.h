// When `forceDeleteAfter` removes a pod that no kubelet will finish.
#pragma once

#include "policy/guard/guard.h"

namespace reprieve {

// `fate_of`, for a pod that is Terminating.
Fate fate_when_terminating(const GuardCase& known, EvictorKnows also);

}  // namespace reprieve
