#include "policy/guard/down_node.h"

#include <algorithm>
#include <map>
#include <utility>

#include "policy/timing/taint_run.h"

namespace reprieve {

void NodeTrouble::update(const Node& node, Time now) {
  failure_.reset();
  if (node.ready == Node::Ready::kFalse) failure_ = typical_taint(kNotReady);
  if (node.ready == Node::Ready::kUnknown) failure_ = typical_taint(kUnreachable);
  // The API server lets a node have one NoExecute taint for each key.
  std::map<std::string, Arrival> before;
  for (const Arrival& each : std::exchange(arrivals_, {})) before[each.taint.key] = each;
  for (const Taint& taint : node.taints) {
    if (!taint.evicts() || (node.ready == Node::Ready::kTrue && is_builtin(taint.key))) continue;
    const auto known = before.find(taint.key);
    arrivals_.push_back(known != before.end() && known->second.taint == taint
                            ? known->second
                            : Arrival{taint, arrival_of(taint, {now, &node}).latest});
  }
}

bool NodeTrouble::evicts(const LivePod& pod) const {
  // On a live node an evicted pod soon goes. Until then it counts, or the controller could empty
  // nodes as fast as a slow loop taints them.
  if (pod.facts.terminating && (failure_ || pod.status.eviction_tried == 0)) return false;
  const Tolerations& tolerations = pod.settings.tolerations;
  if (failure_ && !countdown(tolerations, *failure_).after.is_never()) return true;
  return std::ranges::any_of(arrivals_, [&](const Arrival& each) {
    const Countdown timer = countdown(tolerations, each.taint);
    // Within one second, the taint came last if the scheduler would not have passed it.
    const bool came_after =
        timer.tolerated ? each.by > pod.status.scheduled : each.by >= pod.status.scheduled;
    return !timer.after.is_never() && (failure_ || came_after);
  });
}

NodeHealth NodeTrouble::health(bool evicts_some_pod) const {
  if (evicts_some_pod) return NodeHealth::kDown;
  return failure_ ? NodeHealth::kIdle : NodeHealth::kUp;
}

}  // namespace reprieve
