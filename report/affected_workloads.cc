// What failures and evictions leave of each workload.

#include <algorithm>
#include <tuple>

#include "policy/model/pod.h"
#include "report/schedule_report.h"

namespace reprieve {

void AffectedWorkload::add_hit(PodStore::Id id, const PodOutlook& one) {
  if (!one.replacement) {
    has_left_failed_node = true;
    return;
  }
  const Replacement& replacement = *one.replacement;
  ++hit;
  if (replacement.by_spare) ++(one.pod.aside ? set_aside : awaiting_spare);
  first_replaced = std::min(first_replaced, replacement.starts);
  last_replaced = std::max(last_replaced, replacement.starts);
  for (const Concern& cause : replacement.held_up_by) held_up_by.emplace(cause.code, id);
  if (one.pause != nullptr) pauses.insert(one.pause->name);
  if (!one.will_be_evicted()) return;
  ++evicted;
  first_evicted = std::min(first_evicted, one.deadline->nominal);
  last_evicted = std::max(last_evicted, one.deadline->nominal);
}

void AffectedWorkload::add_replica(const LivePod& pod, const Forecast& forecast) {
  Replicas& count = replicas ? *replicas : replicas.emplace(Replicas());
  if (pod.facts.terminating && controller_waits_for(pod) &&
      keeps_pods_terminating(forecast.node.get()))
    ++count.absent;
  if (!pod.is_running()) return;
  if (pod.aside) {
    ++count.aside;
    return;
  }
  count.spares += pod.is_spare() ? 1 : 0;
  ++(pod.node.empty() ? count.absent : count.running);
  if (!pod.status.ready && !forecast.is_on_failed_node() && ++count.starting == 1)
    count.first_starting = pod.name;
  if (pod.node.empty()) return;
  count.evicted += forecast.will_be_evicted() ? 1 : 0;
  if (pod.status.ready && !forecast.is_on_failed_node() && !forecast.will_be_evicted())
    ++count.ready_left;
}

std::vector<AffectedWorkload> worst_first(AffectedWorkloads affected, Time now) {
  std::vector<AffectedWorkload> all;
  all.reserve(affected.size());
  while (!affected.empty()) all.push_back(std::move(affected.extract(affected.begin()).mapped()));
  // A workload that has failed over is not well until its replacements are Ready.
  for (AffectedWorkload& each : all) {
    const bool has_failed_over = each.has_left_failed_node || each.set_aside > 0;
    if (!has_failed_over || !each.replicas) continue;
    if (each.replicas->missing_spares() > 0) each.held_up_by.emplace(kSpareNotCreated, 0);
    if (each.replicas->starting == 0) continue;
    each.held_up_by.emplace(kNotReadyYet, 0);
    each.first_replaced = std::min(each.first_replaced, now);
    each.last_replaced = std::max(each.last_replaced, now);
  }
  std::erase_if(all, [](const auto& each) { return each.hit == 0 && each.held_up_by.empty(); });
  const auto share_left = [](const AffectedWorkload& each) {
    const auto& replicas = each.replicas;
    if (!replicas) return 1.0;
    return static_cast<double>(replicas->ready_left) /
           static_cast<double>(std::max<size_t>(replicas->all(), 1));
  };
  std::ranges::sort(all, [&](const AffectedWorkload& a, const AffectedWorkload& b) {
    // Among equals, services come before Jobs, and then the one that stays short for longest.
    return std::forward_as_tuple(share_left(a), b.serves, b.first_replaced, a.ns, a.workload) <
           std::forward_as_tuple(share_left(b), a.serves, a.first_replaced, b.ns, b.workload);
  });
  return all;
}

}  // namespace reprieve
