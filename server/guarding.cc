#include "server/guarding.h"

#include <fmt/format.h>

#include "control/guard/evictor.h"
#include "control/guard/fencer.h"
#include "control/move/event_queue.h"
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
  const std::string until = format_time(eviction.fate.budgets_until);
  log_info("waits for its budget", {{"pod", pod.key()}, {"until", until}, {"why", eviction.error}});
  events.add(
      {{pod.ns, pod.name},
       pod.uid,
       "EvictionWaits",
       fmt::format(
           "[budget] Due to leave node {} for its taint {}, and goes after {} at the latest: {}",
           pod.node, eviction.fate.taint, until, eviction.error),
       "waits-" + std::to_string(eviction.fate.budgets_until)});
}

void tell_of_act(const OutageAct& act, GuardMetrics& metrics) {
  // In the order of OutageAct::Kind.
  constexpr std::array kDone{"paused", "healthy again", "fenced", "unfenced"};
  const bool of_node = act.kind >= OutageAct::Kind::kFenced;
  const char* subject = of_node ? "node" : "pause";
  if (act.audited) {
    return log_info(
        "audit",
        {{"field", of_node ? "fenceOn" : "autoPause"}, {subject, act.subject}, {"why", act.why}});
  }
  if (act.kind == OutageAct::Kind::kFenced) metrics.fenced();
  log_info(kDone.at(static_cast<size_t>(act.kind)), {{subject, act.subject}, {"why", act.why}});
}

void tell_of_eviction(const Eviction& eviction, GuardMetrics& metrics, EventQueue& events) {
  const LivePod& pod = eviction.pod;
  if (eviction.result == Eviction::Result::kWaits) return tell_of_wait(eviction, events);
  if (eviction.result != Eviction::Result::kEvicted) {
    metrics.eviction_failed();
    return log_warning("not evicted", {{"pod", pod.key()}, {"error", eviction.error}});
  }
  const std::string deadline = format_time(eviction.fate.deadline);
  metrics.evicted(eviction.reason);
  log_info("evicted", {{"pod", pod.key()},
                       {"node", pod.node},
                       {"taint", eviction.fate.taint},
                       {"deadline", deadline},
                       {"reason", eviction.reason}});
  events.add({{pod.ns, pod.name},
              pod.uid,
              "TaintEviction",
              fmt::format("[{}] Evicted from node {} for its taint {}; it was due at {}",
                          eviction.reason, pod.node, eviction.fate.taint, deadline),
              eviction.reason == kEvictedByForce ? "forced" : "evicted"});
}

}  // namespace

void guard_cluster(Api& api, WatchedCluster& cluster, const Selector& namespaces,
                   const PolicySource& policy, GuardMetrics& metrics, const std::stop_token& term) {
  const auto trouble = [](std::string_view error) { log_warning("evictor", {{"error", error}}); };
  EventQueue events(api, trouble);
  const OutageHooks outage_hooks{.policy = [&] { return policy.current(); },
                                 .acted = [&](const OutageAct& act) { tell_of_act(act, metrics); },
                                 .trouble =
                                     [](std::string_view error) {
                                       log_warning("guard", {{"error", error}});
                                     }};
  AutoPauser pauser(api, cluster.cache(), cluster.mutex(), outage_hooks, term);
  Fencer fencer(api, cluster.cache(), cluster.mutex(), pauser, outage_hooks, term);
  // Each has a thread, so that no slow call of another's holds up a pause.
  const std::jthread pausing([&] {
    while (sleep_for(std::chrono::milliseconds(50), term)) pauser.step();
  });
  const std::jthread fencing([&] {
    while (sleep_for(std::chrono::seconds(1), term)) fencer.step();
  });
  const EvictorHooks hooks{
      .policy = [&] { return policy.current(); },
      .spared = [&](auto& pod, auto& refusal) { tell_of_refusal(pod, refusal, metrics, events); },
      .finished = [&](const Eviction& eviction) { tell_of_eviction(eviction, metrics, events); },
      .lost =
          [&](const std::string& pod) {
            metrics.paused_pod_deleted();
            log_error("deleted during a pause", {{"pod", pod}});
          },
      .counted = [&](size_t overdue, const Pauses& pauses) { metrics.counted(overdue, pauses); },
      .trouble = trouble,
      .audited =
          [](const LivePod& pod, std::string_view field) {
            log_info("audit", {{"field", field}, {"pod", pod.key()}});
          },
      .owed = [&](std::span<const Pause> stored, Time now) { return pauser.owed(stored, now); }};
  run_evictor(api, cluster, namespaces, hooks, term);
  metrics.stop_counting();
}

}  // namespace reprieve
