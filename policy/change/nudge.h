// A change of a pod's tolerations that means nothing. Kubernetes' eviction controller looks at the
// pod again after it: a running timer stays as it is, and a pod that it had forgotten gets a new
// one.
#pragma once

#include "policy/model/toleration_limits.h"

namespace reprieve {

// Adds the toleration `reprieve/nudge`, or changes its seconds. Where the limits forbid that, or a
// hold allows no seconds, it swaps two entries that cannot match the same taint. Nothing if neither
// can be done.
std::optional<Tolerations> nudged(const EvictionSettings& settings, const TolerationLimits& limits);

// Whether that is all that a write does to the settings.
bool is_nudge(const EvictionSettings& before, const EvictionSettings& after);

}  // namespace reprieve
