#include "policy/guard/early_taints.h"

#include <algorithm>
#include <utility>

#include "policy/time/recorded_deadline.h"

namespace reprieve {

Time last_mass_failure(const NodesByName& nodes, int percent, Time now) {
  // A node that became Ready this soon after it was made has joined, and was not down.
  constexpr Time kJoining = 30;
  DownCount count{.nodes = std::ssize(nodes)};
  std::vector<Time> recoveries;
  for (const auto& [name, node] : nodes) {
    if (node->has_failed()) {
      ++count.down;
    } else if (node->ready_changed > std::max(node->created + kJoining, now - kStragglersReturn)) {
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

void EarlyTaints::take_leases(const LeaseVersions& versions, Time asked, Time answered) {
  // After a longer gap, a change no longer shows that the kubelet is alive now.
  const bool continues = last_asked_ != 0 && asked <= last_asked_ + kCountSettles;
  auto before = std::exchange(leases_, {});
  for (const auto& [name, version] : versions) {
    const auto known = before.find(name);
    const bool same = continues && known != before.end() && known->second.version == version;
    leases_[name] =
        same ? std::move(known->second) : Lease{version, continues ? last_asked_ : 0, answered};
  }
  if (!continues) first_answered_ = answered;
  last_asked_ = asked;
}

bool EarlyTaints::knows_leases(Time now) const {
  return last_asked_ >= first_answered_ + kCountSettles && now <= last_asked_ + kCountSettles;
}

bool EarlyTaints::is_heard(const std::string& node) const {
  const auto lease = leases_.find(node);
  return lease != leases_.end() && lease->second.renewed_after >= last_asked_ - kCountSettles;
}

DownCount EarlyTaints::count(const NodesByName& nodes, int percent, Time now) {
  const bool by_leases = knows_leases(now);
  DownCount count{.nodes = std::ssize(nodes)};
  for (const auto& [name, node] : nodes) {
    if (node->has_failed() || (by_leases && !is_heard(name))) ++count.down;
  }
  if (count.is_above(percent)) too_many_were_down(now);
  return count;
}

bool EarlyTaints::may_taint(const Node& node, Time failed_since, Time now) const {
  if (!node.has_failed() || holds_back(now) || !knows_leases(now)) return false;
  // Its kubelet is back, and has yet to report.
  if (node.ready == Node::Ready::kUnknown && is_heard(node.name)) return false;
  // Nodes that went silent with this one show as silent by now, if it has been so for long enough.
  const auto lease = leases_.find(node.name);
  return last_asked_ >= failed_since + kCountSettles ||
         (lease != leases_.end() &&
          last_asked_ >= lease->second.unchanged_since + 2 * kCountSettles);
}

}  // namespace reprieve
