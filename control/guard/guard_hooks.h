// How the leader's guard tells what it did.
#pragma once

#include "control/guard/pod_eviction.h"
#include "policy/guard/pause_journal.h"

namespace reprieve {

// Something that `autoPause`, `fenceOn` or `taintUpTo` did.
struct OutageAct {
  enum class Kind : uint8_t {
    kPaused,
    kHealthy,
    kNodesDeleted,
    kFenced,
    kUnfenced,
    kTainted,
    kUntainted,
    kTaintsHeld
  };
  Kind kind;
  std::string subject;  // The name of the Pause or the node, or how many nodes are down.
  std::string why;
  bool audited = false;  // It was not done, because of `mode: audit`.
};

// The pods that are past their deadline and under no pause.
struct OverdueCounts {
  size_t overdue = 0;  // Without those that wait for budgets, or are Terminating.
  std::array<size_t, kObstacleNames.size()> blocked{};
};

// All are called with the cache's lock held, so none may block.
struct GuardHooks {
  // Once for each time that the controller tried to evict a pod that is to stay.
  std::function<void(const LivePod&, const Refusal&)> spared = [](auto&, auto&) {};
  // For each eviction that was made, or failed, and the first time that one waits for a budget.
  std::function<void(const Eviction&)> finished = [](auto&) {};
  // For each pod that went after the controller marked it, unless the evictor deleted it.
  std::function<void(const LivePod&)> evicted_by_kubernetes = [](auto&) {};
  // Once for each reason that keeps an overdue pod for more than a moment.
  std::function<void(const LivePod&, Obstacle, std::string_view detail)> blocked = [](auto&, auto,
                                                                                      auto) {};
  // A pod, or its Node, was deleted although a pause covered it.
  std::function<void(const std::string& pod)> lost = [](auto&) {};
  std::function<void(PauseChange, const Pause&)> pause_changed = [](auto, auto&) {};
  // Once a second, while the view is current, with the pauses that are in force.
  std::function<void(const OverdueCounts&, const Pauses&)> counted = [](auto&, auto&) {};
  std::function<void(const OutageAct&)> acted = [](auto&) {};
  // That field of the pod's rule would have acted on it, but for `mode: audit`.
  std::function<void(const LivePod&, std::string_view field)> audited = [](auto&, auto) {};
  std::function<void(std::string_view)> warn = [](auto) {};
};

}  // namespace reprieve
