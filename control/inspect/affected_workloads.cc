#include "control/inspect/affected_workloads.h"

#include <algorithm>

#include "policy/model/workload.h"

namespace reprieve {

AffectedWorkload& AffectedWorkloads::workload_for(const Pod& pod) {
  const std::string name = workload_of(pod);
  const auto [known, is_new] = position_.try_emplace(pod.ns + '/' + name, all_.size());
  if (is_new) all_.push_back({.ns = pod.ns, .workload = name});
  return all_[known->second];
}

void AffectedWorkloads::add_replaced(const LivePod& pod) {
  if (!pod.owner_kind.empty()) workload_for(pod).has_left_failed_node = true;
}

void AffectedWorkloads::add_hit(const LivePod& pod, const Forecast& forecast,
                                const Replacement& replacement) {
  if (pod.owner_kind.empty()) return;
  AffectedWorkload& total = workload_for(pod);
  ++total.hit;
  if (replacement.by_spare) ++(pod.aside ? total.set_aside : total.awaiting_spare);
  total.first_replaced = std::min(total.first_replaced, replacement.starts);
  total.last_replaced = std::max(total.last_replaced, replacement.starts);
  total.held_up_by.insert(replacement.held_up_by.begin(), replacement.held_up_by.end());
  if (forecast.pause != nullptr) total.pauses.insert(forecast.pause->name);
  if (!forecast.will_be_evicted()) return;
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
  if (!pod.is_running()) return;
  if (pod.aside) {
    ++replicas.aside;
    return;
  }
  replicas.spares += pod.is_spare() ? 1 : 0;
  ++(pod.node.empty() ? replicas.unbound : replicas.running);
  replicas.starting += !pod.status.ready && !forecast.is_on_failed_node() ? 1 : 0;
  if (pod.node.empty()) return;
  replicas.evicted += forecast.will_be_evicted() ? 1 : 0;
  replicas.ready_left += keeps_serving(pod, forecast) ? 1 : 0;
}

std::vector<AffectedWorkload> AffectedWorkloads::worst_first(Time now) && {
  // A workload that has failed over is not well until its replacements are Ready.
  for (AffectedWorkload& each : all_) {
    const bool has_failed_over = each.has_left_failed_node || each.set_aside > 0;
    if (!has_failed_over || !each.replicas) continue;
    if (each.replicas->missing_spares() > 0) each.held_up_by.insert("spare-not-created");
    if (each.replicas->starting == 0) continue;
    each.held_up_by.insert("not-ready-yet");
    each.first_replaced = std::min(each.first_replaced, now);
    each.last_replaced = std::max(each.last_replaced, now);
  }
  std::erase_if(all_, [](const auto& each) { return each.hit == 0 && each.held_up_by.empty(); });
  const auto share_left = [](const AffectedWorkload& each) {
    const auto& replicas = each.replicas;
    if (!replicas) return 1.0;
    return static_cast<double>(replicas->ready_left) /
           static_cast<double>(std::max<size_t>(replicas->all(), 1));
  };
  std::ranges::sort(all_, [&](const AffectedWorkload& a, const AffectedWorkload& b) {
    // Among equals, the one that stays short for longest.
    return std::forward_as_tuple(share_left(a), b.first_replaced, a.ns, a.workload) <
           std::forward_as_tuple(share_left(b), a.first_replaced, b.ns, b.workload);
  });
  return std::move(all_);
}

}  // namespace reprieve
