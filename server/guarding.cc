#include "server/guarding.h"

#include <fmt/format.h>

#include "control/guard/pauses.h"
#include "kube/client/watch.h"
#include "policy/model/workload.h"
#include "server/log.h"

namespace reprieve {
namespace {

// The controller's own Event says that the pod was deleted.
void tell_of_refusal(const LivePod& pod, const Refusal& refusal, GuardMetrics& metrics,
                     EventQueue& events) {
  metrics.spared(refusal.why);
  log_info("spared", {{"pod", pod.key()}, {"code", name_of(refusal.why)}, {"why", refusal.cause}});
  events.add({{pod.ns, pod.name},
              pod.uid,
              "EvictionRefused",
              "The pod stays: " + refusal.message(),
              std::to_string(pod.status.eviction_tried)});
}

void tell_of_wait(const Eviction& eviction, EventQueue& events) {
  const LivePod& pod = eviction.pod;
  const std::string until = format_time(eviction.verdict.budgets_until);
  log_info("waits for its budget", {{"pod", pod.key()}, {"until", until}, {"why", eviction.error}});
  events.add(
      {{pod.ns, pod.name},
       pod.uid,
       "EvictionWaits",
       fmt::format(
           "[budget] Due to leave node {} for its taint {}, and goes after {} at the latest: {}",
           pod.node, eviction.verdict.taint, until, eviction.error),
       "waits-" + std::to_string(eviction.verdict.budgets_until)});
}

void tell_of_obstacle(const LivePod& pod, Obstacle why, std::string_view detail,
                      EventQueue& events) {
  const std::string text = fmt::format("{}{}{}", explain(why), detail.empty() ? "" : ": ", detail);
  log_warning("eviction blocked", {{"pod", pod.key()}, {"code", name_of(why)}, {"why", text}});
  events.add({{pod.ns, pod.name},
              pod.uid,
              "EvictionBlocked",
              fmt::format("[{}] The pod is still on node {}: {}", name_of(why), pod.node, text),
              std::string(name_of(why))});
}

void tell_of_act(const OutageAct& act, GuardMetrics& metrics) {
  struct Words {
    const char* done;
    const char* field;
    const char* subject;
  };
  // In the order of OutageAct::Kind.
  constexpr auto kWords = std::to_array<Words>({{"paused", "autoPause", "pause"},
                                                {"healthy again", "autoPause", "pause"},
                                                {"its nodes were deleted", "autoPause", "pause"},
                                                {"fenced", "fenceOn", "node"},
                                                {"unfenced", "fenceOn", "node"},
                                                {"tainted", "taintUpTo", "node"},
                                                {"untainted", "taintUpTo", "node"},
                                                {"not tainting", "taintUpTo", "down"}});
  const auto& [done, field, subject] = kWords.at(static_cast<size_t>(act.kind));
  if (act.audited)
    return log_info("audit", {{"field", field}, {subject, act.subject}, {"why", act.why}});
  if (act.kind == OutageAct::Kind::kFenced) metrics.fenced();
  if (act.kind == OutageAct::Kind::kTainted) metrics.tainted();
  log_info(done, {{subject, act.subject}, {"why", act.why}});
}

void tell_of_eviction(const Eviction& eviction, GuardMetrics& metrics, EventQueue& events) {
  const LivePod& pod = eviction.pod;
  if (eviction.result == Eviction::Result::kWaits) return tell_of_wait(eviction, events);
  if (eviction.result != Eviction::Result::kEvicted) {
    metrics.eviction_failed();
    return log_warning("not evicted", {{"pod", pod.key()}, {"error", eviction.error}});
  }
  const std::string deadline = format_time(eviction.verdict.due);
  metrics.evicted(eviction.reason);
  log_info("evicted", {{"pod", pod.key()},
                       {"node", pod.node},
                       {"workload", workload_of(pod)},
                       {"taint", eviction.verdict.taint},
                       {"deadline", deadline},
                       {"reason", eviction.reason}});
  events.add({{pod.ns, pod.name},
              pod.uid,
              "TaintEviction",
              fmt::format("[{}] Evicted from node {} for its taint {}; it was due at {}",
                          eviction.reason, pod.node, eviction.verdict.taint, deadline),
              eviction.reason == kEvictedByForce ? "forced" : "evicted"});
}

void tell_of_pause(PauseChange change, const Pause& pause, GuardMetrics& metrics) {
  metrics.pause_changed(change);
  log_info("pause changed", {{"pause", pause.name},
                             {"change", name_of(change)},
                             {"covers", pause.scope.description()},
                             {"from", format_time(pause.start())},
                             {"until", pause.until ? format_time(*pause.until) : ""},
                             {"by", pause.paused_by},
                             {"ended", pause.ended ? format_time(*pause.ended) : ""},
                             {"endedBy", pause.ended_by},
                             {"reason", pause.reason}});
}

void warn_of_guard(std::string_view error) { log_warning("evictor", {{"error", error}}); }

GuardHooks guard_hooks(GuardMetrics& metrics, EventQueue& events) {
  return {
      .spared = [&](auto& pod, auto& refusal) { tell_of_refusal(pod, refusal, metrics, events); },
      .finished = [&](const Eviction& eviction) { tell_of_eviction(eviction, metrics, events); },
      .evicted_by_kubernetes =
          [&](const LivePod& pod) {
            metrics.evicted_by_kubernetes();
            log_info("evicted by Kubernetes",
                     {{"pod", pod.key()}, {"node", pod.node}, {"workload", workload_of(pod)}});
          },
      .blocked = [&](auto& pod, auto why,
                     auto detail) { tell_of_obstacle(pod, why, detail, events); },
      .lost =
          [&](const std::string& pod) {
            metrics.paused_pod_deleted();
            log_error("deleted during a pause", {{"pod", pod}});
          },
      .pause_changed = [&](auto change, auto& pause) { tell_of_pause(change, pause, metrics); },
      .counted = [&](auto& counts, const Pauses& pauses) { metrics.counted(counts, pauses); },
      .acted = [&](const OutageAct& act) { tell_of_act(act, metrics); },
      .audited =
          [](const LivePod& pod, std::string_view field) {
            log_info("audit", {{"field", field}, {"pod", pod.key()}});
          },
      .warn = warn_of_guard};
}

}  // namespace

Guarding::Guarding(LeaderView& leader, GuardMetrics& metrics)
    : metrics_(metrics),
      events_(leader.api, warn_of_guard),
      hooks_(guard_hooks(metrics, events_)),
      loop_(leader, hooks_),
      // The watch only says when to list again, so an idle leader costs the API server nothing. One
      // that is broken says so every two seconds.
      pause_watch_([this, &api = leader.api](const std::stop_token& stop) {
        const auto ring = [this](const auto&...) { pauses_changed_ = true; };
        follow(
            api, kPausesPath,
            {.changed = ring, .deleted = ring, .listed = ring, .broken = ring, .unreadable = ring},
            stop);
      }) {}

bool Guarding::step() {
  if (pauses_changed_.exchange(false)) loop_.pauses_changed();
  return loop_.step(Clock::now());
}

}  // namespace reprieve
