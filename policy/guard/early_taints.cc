#include "policy/guard/early_taints.h"

#include <algorithm>

#include "policy/time/deadline.h"

namespace reprieve {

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
  const auto found = std::ranges::find_if(node.taints, [&](const Taint& taint) {
    return is_builtin(taint.key) && taint.evicts() && taint.added == node.tainted_by_guard;
  });
  return found == node.taints.end() ? nullptr : &*found;
}

bool has_settled(const Node& node, Time failed_since, const NodeView& nodes, Time now) {
  if (!nodes.is_watching() || nodes.unbroken_for(now) < kSilentAfter) return false;
  // Its kubelet is back, and has yet to report.
  if (node.ready == Node::Ready::kUnknown && nodes.is_heard(node.name, now)) return false;
  return now >= failed_since + kSilentAfter || nodes.silent_for(node.name, now) >= 2 * kSilentAfter;
}

}  // namespace reprieve
