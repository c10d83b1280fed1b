#include "policy/guard/fence.h"

#include <algorithm>

#include "policy/model/eviction.h"

namespace reprieve {
namespace {

// A fence takes every pod, so a pause over any of them stops it. The nameless pod stands for the
// node's volumes, which a fence detaches too.
bool pause_reaches(const Node& node, std::span<const LivePod> pods, std::span<const Pause> pauses,
                   Time now) {
  const auto is_paused = [&](const Pod& pod) {
    return pause_over(pod, &node, pauses, now) != nullptr;
  };
  return is_paused({.node = node.name}) || std::ranges::any_of(pods, is_paused);
}

}  // namespace

Taint fence_taint(std::string_view by, Time now) {
  return {.key = std::string(kOutOfService), .value = std::string(by), .added = now};
}

const Taint* fence_of(const Node& node) {
  const auto found = std::ranges::find_if(
      node.taints, [](const Taint& taint) { return taint.key == kOutOfService && taint.evicts(); });
  return found == node.taints.end() ? nullptr : &*found;
}

const Taint* proof_of_shutdown(const Node& node, const GuardPolicy& policy) {
  const auto found = std::ranges::find_first_of(node.taints, policy.fence_on, {}, &Taint::key);
  return found == node.taints.end() ? nullptr : &*found;
}

bool goes_with_fence(const LivePod& pod, const Taint& fence) {
  return pod.facts.terminating || countdown(pod.settings.tolerations, fence).after == EvictAfter(0);
}

FenceStep fence_step(const Node& node, const GuardPolicy& policy, std::span<const LivePod> pods,
                     std::span<const Pause> pauses, Time now) {
  if (const Taint* fence = fence_of(node)) {
    const auto has_yet_to_go = [&](const LivePod& pod) { return goes_with_fence(pod, *fence); };
    // A node may not become Ready while the fence keeps its network's pod away.
    const bool reports = node.ready == Node::Ready::kTrue || node.ready == Node::Ready::kFalse;
    const bool done =
        fence->value == kFencedByGuard && reports && std::ranges::none_of(pods, has_yet_to_go);
    return done ? FenceStep::kUnfence : FenceStep::kNone;
  }
  const bool off = node.has_failed() && proof_of_shutdown(node, policy) != nullptr;
  return off && !pause_reaches(node, pods, pauses, now) ? FenceStep::kFence : FenceStep::kNone;
}

}  // namespace reprieve
