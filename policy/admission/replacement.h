// When a pod on a failed or tainted node is replaced, and what holds that up.
#pragma once

#include "policy/admission/concerns.h"

namespace reprieve {

struct Replacement {
  // When its controller may start another pod. kUnknownTime if nothing says that it ever may.
  Time starts = kUnknownTime;
  // Each is a code that docs/reference/plugin.md lists. A pause's is `pause`.
  std::vector<std::string_view> held_up_by;
  bool by_spare = false;
};

// Whether it is Ready now, and stays so through the evictions and failures of its forecast.
bool keeps_serving(const LivePod& pod, const Forecast& forecast);

// Nothing if the pod needs none, or has one already. `concerns` are the pod's, and `is_in_the_way`
// is its `blocks_replacement`.
std::optional<Replacement> replacement_of(const LivePod& pod, const Forecast& forecast,
                                          std::span<const Concern> concerns, bool is_in_the_way);

}  // namespace reprieve
