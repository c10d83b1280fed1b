#include "policy/guard/taints.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/text.h"
#include "policy/model/toleration.h"
#include "policy/time/deadline.h"

namespace reprieve {
namespace {

// A fence evicts every pod, so a pause over any of them stops it. It also detaches the node's
// volumes, so a pause over the whole node stops it even if no pod is left.
bool pause_reaches(const Node& node, std::span<const LivePod> pods, std::span<const Pause> pauses,
                   Time now) {
  const auto has_node = [&](const PauseSelection& each) { return each.selects_whole(node); };
  return std::ranges::any_of(pauses, [&](const Pause& pause) {
    const auto is_covered = [&](const Pod& pod) { return pause.scope.covers(pod, &node); };
    const bool covers_node =
        has_node(pause.scope) && std::ranges::none_of(pause.scope.except, has_node);
    return pause.in_force(now) && (covers_node || std::ranges::any_of(pods, is_covered));
  });
}

}  // namespace

Taint fence_taint(std::string_view by, Time now) {
  return {.key = std::string(kOutOfService), .value = std::string(by), .added = now};
}

const Taint* fence_of(const Node& node) {
  return first_that(node.taints,
                    [](auto& taint) { return taint.key == kOutOfService && taint.evicts(); });
}

const Taint* proof_of_shutdown(const Node& node, const GuardPolicy& policy) {
  return first_that(node.taints, [&](auto& taint) { return contains(policy.fence_on, taint.key); });
}

bool goes_with_fence(const LivePod& pod, const Taint& fence) {
  return pod.facts.terminating || countdown(pod.settings.tolerations, fence).after == EvictAfter(0);
}

FenceStep fence_step(const Node& node, const GuardPolicy& policy, std::span<const LivePod> pods,
                     std::span<const Pause> pauses, Time now) {
  if (const Taint* fence = fence_of(node)) {
    const auto has_yet_to_go = [&](const LivePod& pod) { return goes_with_fence(pod, *fence); };
    // NotReady counts too: the fence may keep away the network pod that the node needs to be Ready.
    const bool reports = node.ready == Node::Ready::kTrue || node.ready == Node::Ready::kFalse;
    const bool done =
        fence->value == kFencedByGuard && reports && std::ranges::none_of(pods, has_yet_to_go);
    return done ? FenceStep::kUnfence : FenceStep::kNone;
  }
  const bool off = node.has_failed() && proof_of_shutdown(node, policy) != nullptr;
  return off && !pause_reaches(node, pods, pauses, now) ? FenceStep::kFence : FenceStep::kNone;
}

Time last_mass_failure(const NodesByName& nodes, int percent, Time now) {
  DownCount count;
  std::vector<Time> recoveries;
  for (const auto& [name, node] : nodes) {
    count.add(*node, node->has_failed());
    if (node->has_recovered() && node->counts_for_disruption() &&
        node->ready_changed > now - kStragglersReturn) {
      recoveries.push_back(std::min(node->ready_changed, now));
    }
  }
  if (count.is_above(percent)) return now;
  std::ranges::sort(recoveries, std::greater());
  for (const Time recovered : recoveries) {
    ++count.down;
    if (count.is_above(percent)) return recovered;
  }
  return 0;
}

bool is_worth_tainting(const Node& node, std::span<const LivePod> pods, const ClusterView& view) {
  const std::array taint{typical_taint(node.failure_key())};
  bool any_paused = false;
  for (const LivePod& pod : pods) {
    if (!pod.is_running() || !is_evicted_by(pod, taint)) continue;
    if (view.pause_at(view.now, pod, &node) == nullptr) return true;
    any_paused = true;
  }
  return !any_paused;
}

const Taint* early_taint_of(const Node& node) {
  return first_that(node.taints, [&](const Taint& taint) {
    return is_builtin(taint.key) && taint.evicts() && taint.added == node.tainted_by_guard;
  });
}

bool has_settled(const Node& node, Time failed_since, const NodeView& nodes, Time now) {
  if (!nodes.is_watching() || nodes.unbroken_for(now) < kSilentAfter) return false;
  // Its kubelet is back, and has yet to report.
  if (node.ready == Node::Ready::kUnknown && nodes.is_heard(node.name, now)) return false;
  return now >= failed_since + kSilentAfter || nodes.silent_for(node.name, now) >= 2 * kSilentAfter;
}

}  // namespace reprieve
