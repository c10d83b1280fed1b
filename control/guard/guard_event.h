// What the leader's guard did or noticed. The log line, the metric and the pod's Event are made
// from one value.
#pragma once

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
std::span<const GuardCounter* const> guard_counters();

struct GuardEvent {
  enum class Level : uint8_t { kInfo, kWarning, kError };

  std::string_view what;  // The log's message.
  std::vector<std::pair<std::string_view, std::string>> fields;
  Level level = Level::kInfo;
  const GuardCounter* counter = nullptr;
  std::string_view code;
  std::optional<PodEvent> on_pod;

  // Kubernetes tried to evict a pod that is to stay.
  static GuardEvent spared(const LivePod& pod, const Refusal& refusal);
  static GuardEvent nudged(const LivePod& pod);
  static GuardEvent blocked(const LivePod& pod, Obstacle why, std::string_view detail = "");
  // The evictor's try deleted the pod, failed, or must wait for a budget.
  static GuardEvent tried(const Eviction& eviction);
  static GuardEvent evicted_by_kubernetes(const LivePod& pod);
  // A pod, or its Node, was deleted although a pause covered it.
  static GuardEvent lost(const std::string& pod);
  static GuardEvent pause_changed(PauseChange change, const Pause& pause);
  static GuardEvent fenced(const std::string& node, std::string why);
  static GuardEvent tainted(const std::string& node, std::string why);
  static GuardEvent spare_step(const SpareStep& step);
  // The node was given kSilentTaint, or lost it.
  static GuardEvent silence_tainted(const Node& node, bool added);
  // `kind` is "pause", "node" or "down".
  static GuardEvent about(std::string_view what, std::string_view kind, std::string name,
                          std::string why);
  // That field of the policy would have acted, but for `mode: audit`. `kind` may be "pod" too.
  static GuardEvent audited(std::string_view field, std::string_view kind, std::string name,
                            std::string why = "");
  static GuardEvent warning(std::string error);
};

// Called with the cache's lock held, so it must not block.
using Report = std::function<void(const GuardEvent&)>;

}  // namespace reprieve
