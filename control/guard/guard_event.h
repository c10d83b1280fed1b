// What the leader's guard did or noticed. The log line, the metric and the pod's Event are made
// from one value.
#pragma once

#include <array>
#include <functional>
#include <utility>

#include "control/guard/pod_eviction.h"
#include "control/runtime/pod_writer.h"
#include "policy/guard/spares.h"
#include "policy/model/pause.h"

namespace reprieve {

struct GuardCounter {
  const char* name;
  const char* help;
  const char* label = nullptr;
  std::span<const std::string_view> codes;  // The label's values.
};

inline constexpr GuardCounter kSparedPods{
    "reprieve_pods_spared_total", "Pods that the controller tried to evict, and that stayed.",
    "reason", kRefusalNames};
inline constexpr GuardCounter kNudges{
    "reprieve_nudges_total", "Times that Kubernetes was made to look at an overdue pod again."};
inline constexpr GuardCounter kEvictedPods{
    "reprieve_pods_evicted_total", "Pods that the evictor deleted.", "reason", kEvictionReasons};
inline constexpr GuardCounter kKubernetesEvictions{
    "reprieve_pods_evicted_by_kubernetes_total",
    "Pods that Kubernetes itself evicted for a taint."};
inline constexpr GuardCounter kPauseChanges{"reprieve_pause_changes_total",
                                            "Pauses that were scheduled, began or ended.", "change",
                                            kPauseChangeNames};
inline constexpr GuardCounter kFailedEvictions{"reprieve_eviction_failures_total",
                                               "Tries of the evictor that failed."};
inline constexpr GuardCounter kLostPods{
    "reprieve_paused_pods_deleted_total",
    "Pods lost under a pause: deleted once they were due, or with their Node."};
inline constexpr GuardCounter kFencedNodes{"reprieve_nodes_fenced_total",
                                           "Nodes that fenceOn took out of service."};
inline constexpr GuardCounter kTaintedNodes{"reprieve_nodes_tainted_total",
                                            "Nodes that taintUpTo tainted before Kubernetes did."};
inline constexpr GuardCounter kSpareSteps{
    "reprieve_spare_steps_total", "Pods that were set aside, taken back, or marked as spares.",
    "step", SpareStep::kActNames};
inline constexpr std::array<std::string_view, 2> kTaintChanges{"removed", "added"};
inline constexpr GuardCounter kSilenceTaints{
    "reprieve_silence_taints_total", "Times that a silent node was closed to new pods, or opened.",
    "change", kTaintChanges};

inline auto guard_counters() {
  return std::array{&kSparedPods,   &kNudges,          &kEvictedPods,  &kKubernetesEvictions,
                    &kPauseChanges, &kFailedEvictions, &kLostPods,     &kFencedNodes,
                    &kTaintedNodes, &kSpareSteps,      &kSilenceTaints};
}

struct GuardEvent {
  enum class Level : uint8_t { kInfo, kWarning, kError };

  std::string_view what;  // The log's message.
  std::vector<std::pair<std::string_view, std::string>> fields;
  const GuardCounter* counter = nullptr;
  Level level = Level::kInfo;
  std::string_view code;
  std::optional<PodEvent> on_pod;

  // Kubernetes tried to evict a pod that is to stay.
  static GuardEvent spared(const LivePod& pod, const Refusal& refusal);
  static GuardEvent blocked(const LivePod& pod, Obstacle why, std::string_view detail = "");
  static GuardEvent waits_for_budget(const Eviction& eviction);
  static GuardEvent evicted(const Eviction& eviction);
  static GuardEvent evicted_by_kubernetes(const LivePod& pod);
  // A pod, or its Node, was deleted although a pause covered it.
  static GuardEvent lost(const std::string& pod);
  static GuardEvent pause_changed(PauseChange change, const Pause& pause);
  static GuardEvent spare_step(const SpareStep& step);
  // `kind` is "pause", "node" or "down".
  static GuardEvent about(std::string_view what, std::string_view kind, std::string name,
                          std::string why, const GuardCounter* counter = nullptr);
  // That field of the policy would have acted, but for `mode: audit`. `kind` may be "pod" too.
  static GuardEvent audited(std::string_view field, std::string_view kind, std::string name,
                            std::string why = "");
};

// Called with the cache's lock held, so it must not block.
using Report = std::function<void(const GuardEvent&)>;

}  // namespace reprieve
