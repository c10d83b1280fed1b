#include "control/inspect/affected_workloads.h"

#include <algorithm>

#include "policy/model/workload.h"

namespace reprieve {

void AffectedWorkloads::add_hit(const LivePod& pod, const Forecast& forecast,
                                const Replacement& replacement) {
  if (pod.owner_kind.empty()) return;
  const std::string name = workload_of(pod);
  const auto [known, is_new] = position_.try_emplace(pod.ns + '/' + name, all_.size());
  if (is_new) all_.push_back({.ns = pod.ns, .workload = name});
  AffectedWorkload& total = all_[known->second];
  ++total.hit;
  total.first_replaced = std::min(total.first_replaced, replacement.starts);
  total.last_replaced = std::max(total.last_replaced, replacement.starts);
  total.held_up_by.insert(replacement.held_up_by.begin(), replacement.held_up_by.end());
  if (forecast.pause != nullptr) total.pauses.insert(forecast.pause->name);
  if (!forecast.deadline || forecast.pause != nullptr) return;
  ++total.evicted;
  total.first_evicted = std::min(total.first_evicted, forecast.deadline->nominal);
  total.last_evicted = std::max(total.last_evicted, forecast.deadline->nominal);
}

void AffectedWorkloads::add_replica(const LivePod& pod, const Forecast& forecast, bool is_stuck) {
  const auto known = position_.find(pod.ns + '/' + workload_of(pod));
  if (known == position_.end()) return;
  auto& counted = all_[known->second].replicas;
  AffectedWorkload::Replicas& replicas =
      counted.emplace(counted.value_or(AffectedWorkload::Replicas()));
  replicas.stuck += is_stuck ? 1 : 0;
  // A pod that has no node serves nothing.
  if (!pod.is_running() || pod.node.empty()) return;
  ++replicas.running;
  replicas.evicted += forecast.deadline && forecast.pause == nullptr ? 1 : 0;
  replicas.ready_left += keeps_serving(pod, forecast) ? 1 : 0;
}

std::vector<AffectedWorkload> AffectedWorkloads::worst_first() && {
  const auto share_left = [](const AffectedWorkload& each) {
    const auto& replicas = each.replicas;
    if (!replicas) return 1.0;
    return static_cast<double>(replicas->ready_left) /
           static_cast<double>(std::max<size_t>(replicas->running + replicas->stuck, 1));
  };
  std::ranges::sort(all_, [&](const AffectedWorkload& a, const AffectedWorkload& b) {
    // Among equals, the one that stays short for longest.
    return std::forward_as_tuple(share_left(a), b.first_replaced, a.ns, a.workload) <
           std::forward_as_tuple(share_left(b), a.first_replaced, b.ns, b.workload);
  });
  return std::move(all_);
}

}  // namespace reprieve
