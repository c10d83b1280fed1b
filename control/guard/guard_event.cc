#include "control/guard/guard_event.h"

#include <fmt/format.h>

#include "policy/model/pod.h"

namespace reprieve {
namespace {

PodEvent event_on(const LivePod& pod, std::string reason, std::string message,
                  std::string occasion) {
  return {{pod.ns, pod.name}, pod.uid, std::move(reason), std::move(message), std::move(occasion)};
}

}  // namespace

// The controller's own Event says that the pod was deleted.
GuardEvent GuardEvent::spared(const LivePod& pod, const Refusal& refusal) {
  const std::string_view code = name_of(refusal.why);
  return {.what = "spared",
          .fields = {{"pod", pod.key()}, {"code", std::string(code)}, {"why", refusal.cause}},
          .counter = &kSparedPods,
          .code = code,
          .on_pod = event_on(pod, "EvictionRefused", "The pod stays: " + refusal.message(),
                             std::to_string(pod.status.eviction_tried))};
}

GuardEvent GuardEvent::blocked(const LivePod& pod, Obstacle why, std::string_view detail) {
  const std::string code(name_of(why));
  const std::string text = fmt::format("{}{}{}", explain(why), detail.empty() ? "" : ": ", detail);
  return {.what = "eviction blocked",
          .fields = {{"pod", pod.key()}, {"code", code}, {"why", text}},
          .level = Level::kWarning,
          .code = name_of(why),
          .on_pod = event_on(
              pod, "EvictionBlocked",
              fmt::format("[{}] The pod is still on node {}: {}", code, pod.node, text), code)};
}

GuardEvent GuardEvent::waits_for_budget(const Eviction& eviction) {
  const LivePod& pod = eviction.pod;
  const std::string until = format_time(eviction.verdict.budgets_until);
  return {
      .what = "waits for its budget",
      .fields = {{"pod", pod.key()}, {"until", until}, {"why", eviction.error}},
      .code = name_of(Obstacle::kBudget),
      .on_pod = event_on(
          pod, "EvictionWaits",
          fmt::format(
              "[budget] Due to leave node {} for its taint {}, and goes after {} at the latest: {}",
              pod.node, eviction.verdict.taint, until, eviction.error),
          "waits-" + std::to_string(eviction.verdict.budgets_until))};
}

GuardEvent GuardEvent::evicted(const Eviction& eviction) {
  const LivePod& pod = eviction.pod;
  const std::string deadline = format_time(eviction.verdict.due);
  return {
      .what = "evicted",
      .fields = {{"pod", pod.key()},
                 {"node", pod.node},
                 {"workload", workload_of(pod)},
                 {"taint", eviction.verdict.taint},
                 {"deadline", deadline},
                 {"reason", std::string(eviction.reason)}},
      .counter = &kEvictedPods,
      .code = eviction.reason,
      .on_pod = event_on(pod, "TaintEviction",
                         fmt::format("[{}] Evicted from node {} for its taint {}; it was due at {}",
                                     eviction.reason, pod.node, eviction.verdict.taint, deadline),
                         eviction.reason == kEvictedByForce ? "forced" : "evicted")};
}

GuardEvent GuardEvent::evicted_by_kubernetes(const LivePod& pod) {
  return {"evicted by Kubernetes",
          {{"pod", pod.key()}, {"node", pod.node}, {"workload", workload_of(pod)}},
          &kKubernetesEvictions};
}

GuardEvent GuardEvent::lost(const std::string& pod) {
  return {"deleted during a pause", {{"pod", pod}}, &kLostPods, Level::kError};
}

GuardEvent GuardEvent::pause_changed(PauseChange change, const Pause& pause) {
  return {.what = "pause changed",
          .fields = {{"pause", pause.name},
                     {"change", std::string(name_of(change))},
                     {"covers", pause.scope.description()},
                     {"from", format_time(pause.start())},
                     {"until", pause.until ? format_time(*pause.until) : ""},
                     {"by", pause.paused_by},
                     {"ended", pause.ended ? format_time(*pause.ended) : ""},
                     {"endedBy", pause.ended_by},
                     {"reason", pause.reason}},
          .counter = &kPauseChanges,
          .code = name_of(change)};
}

GuardEvent GuardEvent::spare_step(const SpareStep& step) {
  struct Words {
    std::string_view log, reason, message;
  };
  constexpr std::array<Words, SpareStep::kActNames.size()> kWords{{
      {"set aside", "SetAside", "Its ReplicaSet starts a spare, and this pod stays"},
      {"taken back", "TakenBack", "Its ReplicaSet counts it again"},
      {"removed", "SetAsidePodRemoved", "It was set aside, and is deleted"},
      {"marked as a spare", "Spare", "It is the first pod that its ReplicaSet will remove"},
      {"no longer a spare", "SpareKept", "It is an ordinary replica now"},
  }};
  const Words& words = kWords.at(static_cast<size_t>(step.act));
  const LivePod& pod = step.pod;
  return {.what = words.log,
          .fields = {{"pod", pod.key()},
                     {"node", pod.node},
                     {"workload", workload_of(pod)},
                     {"why", step.why}},
          .counter = &kSpareSteps,
          .code = step.name(),
          .on_pod = event_on(pod, std::string(words.reason),
                             fmt::format("{}: {}", words.message, step.why), "")};
}

GuardEvent GuardEvent::about(std::string_view what, std::string_view kind, std::string name,
                             std::string why, const GuardCounter* counter) {
  return {what, {{kind, std::move(name)}, {"why", std::move(why)}}, counter};
}

GuardEvent GuardEvent::audited(std::string_view field, std::string_view kind, std::string name,
                               std::string why) {
  return {"audit",
          {{"field", std::string(field)}, {kind, std::move(name)}, {"why", std::move(why)}}};
}

}  // namespace reprieve
