// When the evictor leaves a pod alone although it is past its deadline and under no pause.
#pragma once

#include "policy/guard/due_time.h"

namespace reprieve {

struct Blockage {
  Obstacle obstacle;
  Time until = kUnknownTime;
};

// Only the controller manager takes not-ready and unreachable off a node. Nothing if it would have
// done so by now, had they been wrong.
std::optional<Blockage> doubt_of_builtin_taints(const Situation& situation,
                                                const ClusterView& view);

// For a pod that is exempt or in audit mode: whether the controller may have tried to evict it and
// been refused, after which it does not try again.
bool may_have_been_refused(const LivePod& pod, const DueTime& due, const Situation& situation,
                           const ClusterView& view);

}  // namespace reprieve
