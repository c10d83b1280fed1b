// What someone who looks at a pod's eviction should know of it. docs/plugin.md lists the codes.
#pragma once

#include <functional>

#include "policy/guard/forecast.h"

namespace reprieve {

struct Concern {
  std::string_view code;
  std::string text;
};

// Whether the pod has a volume that attaches to one node at a time. Asked only if it matters.
using HasSingleAttachVolume = std::function<bool()>;

// For a pod that is evicted from a node with these taints.
std::optional<Concern> stays_terminating(const Pod& pod, std::span<const Taint> taints,
                                         const HasSingleAttachVolume& has_volume);

// All that the pod and its node show.
std::vector<Concern> concerns_of(const LivePod& pod, const Forecast& forecast,
                                 const HasSingleAttachVolume& has_volume);

}  // namespace reprieve
