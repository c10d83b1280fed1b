#include "policy/guard/obstacles.h"

#include <algorithm>

#include "policy/time/recorded_deadline.h"
#include "policy/time/taint_run.h"

namespace reprieve {
namespace {

// A new controller manager takes every node for healthy until its grace period, 50 s by default,
// has passed. Only then can it find that all are silent, and take its taints off.
constexpr Time kManagerFindsSilentNodes = 75;
// In a large cluster it then takes minutes to mark them, a few each second.
constexpr Time kBetweenMarkedNodes = 15;
constexpr Time kManagerHasMarkedAll = 600;

bool is_older_than_manager(const Taint& taint, const Situation& situation) {
  return is_builtin(taint.key) && taint.evicts() &&
         taint.added.value_or(arrival_of(taint, situation).earliest) < situation.controller_started;
}

}  // namespace

std::string_view explain(Obstacle why) {
  switch (why) {
    case Obstacle::kManagerAway:
      return "the controller manager is away, so nobody would take the node's taint off";
    case Obstacle::kManagerStarting:
      return "the controller manager has just taken over, and may yet take the node's taint off";
    case Obstacle::kAllNodesDown:
      return "every node is down, so the fault is probably in the control plane";
    case Obstacle::kLeftToKubernetes:
      return "it is exempt or in audit mode and no pause kept it, so only Kubernetes evicts it";
    case Obstacle::kUnreadable:
      return "it has more than 15000 tolerations, so its deadline is unknown";
    case Obstacle::kBudget:
      return "its disruption budgets do not let it go yet";
    case Obstacle::kLookupFailed:
      return "Reprieve cannot check that it is safe to evict";
    case Obstacle::kDeleteFailed:
      return "its delete failed, and is tried again";
  }
  return "";
}

std::optional<Blockage> doubt_of_builtin_taints(const Situation& situation,
                                                const ClusterView& view) {
  if (view.manager.away) return Blockage{Obstacle::kManagerAway};
  if (view.every_node_is_down) return Blockage{Obstacle::kAllNodesDown};
  const Time started = view.manager.started;
  const Time settled =
      std::clamp(view.last_node_failure + kBetweenMarkedNodes, started + kManagerFindsSilentNodes,
                 started + kManagerHasMarkedAll);
  const auto is_older = [&](const Taint& taint) { return is_older_than_manager(taint, situation); };
  if (view.now > settled || std::ranges::none_of(situation.taints(), is_older)) return std::nullopt;
  return Blockage{Obstacle::kManagerStarting, settled};
}

bool may_have_been_refused(const LivePod& pod, const DueTime& due, const Situation& situation,
                           const ClusterView& view) {
  // When the controller's timer can have fired. After a restart it is known only within the skew.
  Interval fired{due.time - 2 * kClockSkew, due.time};
  if (situation.record && due.deadline.why == Doubt::kArrivalUnseen) {
    const Taint& taint = situation.taints()[due.deadline.taint];
    const Time first_seen = arrival_period(taint, *situation.record).since;
    const Time written = situation.node->taints_written;
    fired.earliest = std::max(pod.status.scheduled, arrival_of(taint, situation).earliest);
    if (written != 0 && written < first_seen) {
      const Time start = std::max({written, not_before(pod, view.now), view.manager.started});
      fired.latest -= std::max<Time>(first_seen - start, 0);
    }
  }
  if (fired.latest < view.guard_installed) return false;
  // The API server's own enforcement cannot see a node's labels, so it covers more than a pause.
  const auto may_have_covered = [&](const Pause& pause) {
    const Time last = pause.last_covered(pod, nullptr, pause.enforced_until(view.now));
    return last != 0 && last >= fired.earliest;
  };
  return view.gate_failed_until >= fired.earliest ||
         std::ranges::any_of(*view.pauses, may_have_covered);
}

}  // namespace reprieve
