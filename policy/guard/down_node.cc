#include "policy/guard/down_node.h"

#include <algorithm>

#include "policy/time/deadline.h"

namespace reprieve {

constexpr Time kCountsAfterLastPod = 600;

NodeTrouble::NodeTrouble(const Node& node, const OutageRef& record, Time now) : now_(now) {
  if (node.has_failed()) failure_ = typical_taint(node.failure_key());
  if (!node.has_no_execute_taint()) return;
  const TaintHistory history = history_of(node, record.get(), now);
  for (const Taint& taint : node.taints) {
    if (!taint.evicts() || (node.ready == Node::Ready::kTrue && is_builtin(taint.key))) continue;
    arrivals_.push_back({taint, history.arrival_of(taint).latest});
  }
}

void NodeTrouble::add(const LivePod& pod) {
  // A pod that was evicted from a live node counts until it has stopped. After that only a
  // finalizer keeps it.
  const bool stopping =
      !failure_ && pod.status.mark == LivePod::Status::Mark::kSet && now_ <= pod.status.grace_ends;
  if (pod.facts.terminating && !stopping) return;
  const Tolerations tolerations = settled_tolerations(pod.settings);
  bool evicted = failure_ && !countdown(tolerations, *failure_).after.is_never();
  for (auto& [taint, came_by, is_expected] : arrivals_) {
    const Countdown timer = countdown(tolerations, taint);
    is_expected = is_expected || std::ranges::count(tolerations, taint.key, &Toleration::key) > 0;
    // Within one second, the taint came last if the scheduler would not have passed it.
    const bool came_after =
        timer.tolerated ? came_by > pod.status.scheduled : came_by >= pod.status.scheduled;
    if (timer.after.is_never() || !(failure_ || came_after)) continue;
    evicted = true;
    if (!failure_ && std::ranges::count(taints_, taint.key) == 0) taints_.push_back(taint.key);
  }
  if (evicted && pod.facts.terminating) {
    stopping_until_ = std::max(stopping_until_.value_or(0), pod.status.grace_ends);
  } else if (evicted) {
    down_ = true;
  }
}

void NodeTrouble::follow(const NodeTrouble& before) {
  const Time until = before.down_ || before.stopping_until_ ? now_ + kCountsAfterLastPod
                                                            : before.emptied_until_.value_or(0);
  if (failure_ || until < now_) return;
  for (const auto& [taint, came_by, is_expected] : arrivals_) {
    if (std::ranges::count(before.taints_, taint.key) == 0) continue;
    emptied_until_ = until;
    if (std::ranges::count(taints_, taint.key) == 0) taints_.push_back(taint.key);
  }
}

void NodeTrouble::assume_emptied() {
  if (health() != NodeHealth::kUp) return;
  for (const auto& [taint, came_by, is_expected] : arrivals_) {
    if (is_expected || came_by + kCountsAfterLastPod < now_) continue;
    emptied_until_ = std::max(emptied_until_.value_or(0), came_by + kCountsAfterLastPod);
    taints_.push_back(taint.key);
  }
}

std::optional<Time> NodeTrouble::down_until() const {
  if (down_) return std::nullopt;
  return stopping_until_ ? stopping_until_ : emptied_until_;
}

NodeHealth NodeTrouble::health() const {
  if (down_ || stopping_until_) return NodeHealth::kDown;
  if (emptied_until_) return NodeHealth::kEmptied;
  return failure_ ? NodeHealth::kIdle : NodeHealth::kUp;
}

}  // namespace reprieve
