#include "policy/admission/concerns.h"

#include <algorithm>

#include "policy/admission/checks.h"

namespace reprieve {
namespace {

// Any other controller is taken to wait for its pod to go, as a StatefulSet and most operators do.
bool is_replaced_at_once(const Pod& pod) {
  constexpr std::array<std::string_view, 6> kKinds{"",    "ReplicaSet", "ReplicationController",
                                                   "Job", "DaemonSet",  "Node"};
  return std::ranges::count(kKinds, pod.owner_kind) > 0;
}

bool never_leaves(const LivePod& pod, const Forecast& forecast) {
  return !forecast.deadline && has_builtin_taint(forecast.taints()) &&
         !pod.settings.state->suspended() && pod.left_alone().empty();
}

// At each start, the kubelet checks the running pods against its node's NoExecute taints.
bool is_paused_untolerated(const LivePod& pod, const Forecast& forecast) {
  return forecast.pause != nullptr && pod.owner_kind != "Node" && !pod.facts.too_many_tolerations &&
         !countdown(pod.settings.tolerations, forecast.taints()).tolerated;
}

// Only a pod on a silent node is removed so: a kubelet that is alive finishes the deletion itself.
std::optional<Concern> removed_by_force(const LivePod& pod, const Forecast& forecast) {
  if (!forecast.force_deletes() || !has_evicting_taint(forecast.taints(), kUnreachable) ||
      has_evicting_taint(forecast.taints(), kOutOfService) || pod.status.grace_period == 0 ||
      (pod.facts.terminating && forecast.way != Verdict::Way::kByForce)) {
    return std::nullopt;
  }
  const Time wait = pod.status.grace_period + forecast.force_delete_after.seconds();
  const std::string when = pod.facts.terminating ? "until " + format_time(forecast.due)
                           : forecast.deadline->why == Doubt::kHypothetical
                               ? "for " + EvictAfter(wait).text()
                               : "until " + format_time(forecast.deadline->nominal + wait);
  return Concern{"removed-by-force",
                 fmt::format("it stays Terminating {}: its grace period of {}, and then "
                             "forceDeleteAfter. kubectl reprieve fence removes it sooner",
                             when, EvictAfter(pod.status.grace_period).text()),
                 Right::kPatchNodes};
}

}  // namespace

std::optional<Concern> stays_terminating(const Pod& pod, std::span<const Taint> taints,
                                         const HasSingleAttachVolume& has_volume) {
  if (!has_builtin_taint(taints) || has_evicting_taint(taints, kOutOfService)) return std::nullopt;
  // No kubelet confirms the deletion.
  const char* consequence = pod.owner_kind == "StatefulSet" ? "is not replaced"
                            : !is_replaced_at_once(pod)     ? "its controller may not replace it"
                            : has_volume()                  ? "keeps its volume from a replacement"
                                                            : nullptr;
  if (consequence == nullptr) return std::nullopt;
  return Concern{"stays-terminating",
                 std::string(pod.facts.terminating ? "" : "once evicted, ") +
                     "it stays Terminating, and " + consequence +
                     ", until its node is back or is fenced with kubectl reprieve fence",
                 Right::kPatchNodes};
}

bool blocks_replacement(const Pod& pod, const Node* node, const HasSingleAttachVolume& has_volume) {
  return node != nullptr && node->has_failed() &&
         !has_evicting_taint(node->taints, kOutOfService) &&
         (!is_replaced_at_once(pod) || has_volume());
}

std::vector<Concern> concerns_of(const LivePod& pod, const Forecast& forecast,
                                 const HasSingleAttachVolume& has_volume) {
  std::vector<Concern> found;
  const auto& deadline = forecast.deadline;
  if (deadline || pod.facts.terminating) {
    auto stays = forecast.force_deletes() ? removed_by_force(pod, forecast)
                                          : stays_terminating(pod, forecast.taints(), has_volume);
    if (stays) found.push_back(*std::move(stays));
  }
  if (!pod.is_running()) return found;
  if (forecast.no_taint != nullptr) found.push_back({"no-taint", forecast.no_taint->text});
  if (forecast.escapes_pause) {
    found.push_back({"escapes-pause",
                     "its DaemonSet's controller deletes it for a taint that it does not tolerate, "
                     "and no pause stops that"});
  }
  if (is_paused_untolerated(pod, forecast)) {
    found.push_back(
        {"kubelet-rejects",
         "it does not tolerate its node's taint, so the kubelet fails it if the kubelet "
         "restarts. A toleration with 0 seconds prevents that",
         Right::kPatchPods});
  }
  if (never_leaves(pod, forecast)) {
    found.push_back({"never-leaves",
                     "it tolerates its node's failure forever, so it is never replaced. Give it a "
                     "time with set",
                     Right::kPatchPods});
  }
  if (const auto& move = pod.settings.state->move) {
    found.push_back({"unfinished",
                     "its retime to " + format_time(move->deadline) +
                         " is unfinished. Run the same set again, or sync",
                     Right::kPatchPods});
  }
  if (hold_disagrees(pod.settings)) {
    found.push_back(
        {"hold-disagrees",
         pod.settings.wants_hold() == true
             ? "reprieve/evict asks for a hold, but its tolerations still have seconds. Run hold"
             : "its tolerations are still held, but reprieve/evict does not ask for that. Run "
               "release",
         Right::kPatchPods});
  }
  const std::string_view loop =
      deadline && deadline->toleration ? way_back(pod, forecast.taints()) : "";
  if (!loop.empty()) found.push_back({"reschedule-loop", std::string(loop)});
  if (pod.facts.too_many_tolerations) {
    found.push_back({"unreadable", std::string(pod.left_alone()) + ", so its deadline is unknown"});
  }
  return found;
}

}  // namespace reprieve
