// What failures and evictions leave of each workload.

#include <tuple>

#include "policy/model/pod.h"
#include "report/schedule_report.h"

namespace reprieve {

std::optional<Cause> AffectedWorkload::cause_among_replicas(std::string_view code) const {
  if (code == kNotReadyYet) {
    return Cause{{code, "it replaces a pod of a failed node, and is Pending or not Ready"},
                 ns + '/' + replicas.value().first_starting,
                 replicas.value().starting};
  }
  if (code != kSpareNotCreated) return std::nullopt;
  return Cause{{code, "a pod is set aside, and no spare has been created. Usually a quota is full"},
               ns + '/' + workload,
               replicas.value().missing_spares()};
}

AffectedWorkload& AffectedWorkloads::workload_for(const Pod& pod) {
  const auto [known, is_new] = position_.try_emplace(workload_key(pod), all_.size());
  if (is_new)
    all_.push_back({.ns = pod.ns, .workload = workload_of(pod), .serves = is_replica(pod)});
  return all_[known->second];
}

void AffectedWorkloads::add_replaced(const LivePod& pod) {
  if (!pod.owner_kind.empty()) workload_for(pod).has_left_failed_node = true;
}

void AffectedWorkloads::add_hit(PodStore::Id id, const PodOutlook& one) {
  if (one.pod.owner_kind.empty()) return;
  const Replacement& replacement = one.replacement.value();
  AffectedWorkload& total = workload_for(one.pod);
  ++total.hit;
  if (replacement.by_spare) ++(one.pod.aside ? total.set_aside : total.awaiting_spare);
  total.first_replaced = std::min(total.first_replaced, replacement.starts);
  total.last_replaced = std::max(total.last_replaced, replacement.starts);
  for (const Concern& cause : replacement.held_up_by) total.held_up_by.emplace(cause.code, id);
  if (one.pause != nullptr) total.pauses.insert(one.pause->name);
  if (!one.will_be_evicted()) return;
  ++total.evicted;
  total.first_evicted = std::min(total.first_evicted, one.deadline->nominal);
  total.last_evicted = std::max(total.last_evicted, one.deadline->nominal);
}

void AffectedWorkloads::add_replica(const LivePod& pod, const Forecast& forecast) {
  const auto known = position_.find(workload_key(pod));
  if (known == position_.end()) return;
  auto& counted = all_[known->second].replicas;
  AffectedWorkload::Replicas& replicas =
      counted ? *counted : counted.emplace(AffectedWorkload::Replicas());
  if (pod.facts.terminating && controller_waits_for(pod) &&
      keeps_pods_terminating(forecast.node.get()))
    ++replicas.stuck;
  if (!pod.is_running()) return;
  if (pod.aside) {
    ++replicas.aside;
    return;
  }
  replicas.spares += pod.is_spare() ? 1 : 0;
  ++(pod.node.empty() ? replicas.unbound : replicas.running);
  if (!pod.status.ready && !forecast.is_on_failed_node() && ++replicas.starting == 1)
    replicas.first_starting = pod.name;
  if (pod.node.empty()) return;
  replicas.evicted += forecast.will_be_evicted() ? 1 : 0;
  if (pod.status.ready && !forecast.is_on_failed_node() && !forecast.will_be_evicted())
    ++replicas.ready_left;
}

std::vector<AffectedWorkload> AffectedWorkloads::worst_first(Time now) && {
  // A workload that has failed over is not well until its replacements are Ready.
  for (AffectedWorkload& each : all_) {
    const bool has_failed_over = each.has_left_failed_node || each.set_aside > 0;
    if (!has_failed_over || !each.replicas) continue;
    if (each.replicas->missing_spares() > 0) each.held_up_by.emplace(kSpareNotCreated, 0);
    if (each.replicas->starting == 0) continue;
    each.held_up_by.emplace(kNotReadyYet, 0);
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
    // Among equals, services come before Jobs, and then the one that stays short for longest.
    return std::forward_as_tuple(share_left(a), b.serves, b.first_replaced, a.ns, a.workload) <
           std::forward_as_tuple(share_left(b), a.serves, a.first_replaced, b.ns, b.workload);
  });
  return std::move(all_);
}

}  // namespace reprieve
