// `countFlapsWithin`: a pod is also due once its node's tainted time adds up to the pod's own time.
#pragma once

#include "policy/time/recorded_deadline.h"

namespace reprieve {

// The first moment of `run` at which the tainted time within the window has reached `time`. Nothing
// before `not_before` counts. kUnknownTime if the earlier spells bring nothing forward.
Time flaps_add_up(EvictAfter time, const RecordedRun& run, Time not_before,
                  std::span<const Toleration> tolerations, const Situation& situation);

}  // namespace reprieve
