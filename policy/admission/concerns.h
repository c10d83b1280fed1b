// What someone who looks at a pod's eviction should know of it. docs/reference/plugin.md lists the
// codes.
#pragma once

#include <functional>

#include "policy/guard/forecast.h"

namespace reprieve {

// The right that a suggested command needs, so that a user who lacks it can be told.
enum class Right : uint8_t {
  kNone,
  kPatchPods,
  kDeletePods,
  kPatchNodes,
  kCreatePauses,
  kPatchPauses
};

struct Concern {
  std::string_view code;
  std::string text;
  Right remedy_needs = Right::kNone;
};

// Whether the pod has a volume that attaches to one node at a time. Asked only if it matters.
using HasSingleAttachVolume = std::function<bool()>;

// For a pod that is evicted from a node with these taints.
std::optional<Concern> stays_terminating(const Pod& pod, std::span<const Taint> taints,
                                         const HasSingleAttachVolume& has_volume);

// Whether it would hold up its replacement while it is Terminating, since its node has failed.
bool blocks_replacement(const Pod& pod, const Node* node, const HasSingleAttachVolume& has_volume);

inline bool is_stuck(const Pod& pod, const Node* node, const HasSingleAttachVolume& has_volume) {
  return pod.facts.terminating && blocks_replacement(pod, node, has_volume);
}

// All that the pod and its node show.
std::vector<Concern> concerns_of(const LivePod& pod, const Forecast& forecast,
                                 const HasSingleAttachVolume& has_volume);

}  // namespace reprieve
