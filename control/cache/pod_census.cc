#include "control/cache/pod_census.h"

#include <algorithm>
#include <utility>

#include "policy/model/authorship.h"
#include "policy/timing/deadline.h"

namespace reprieve {

PodCensus::PodCensus(ClusterCache& cache) : cache_(cache) {
  cache.pods().for_each([&](Id id) { pod_changed(id, cache.pods().get(id)); });
  cache.add_listener(*this);
}

void PodCensus::pod_changed(Id id, const LivePod& pod) {
  pod_deleted(id);
  if (!pod.is_running()) return;
  const auto join = [&](size_t slot, std::string_view hold) {
    auto& group = *counts_.try_emplace({pod.ns, hold}).first;
    ++group.second;
    groups_of_[id].at(slot) = &group;
  };
  const NodeRef node = cache_.node(pod.node);
  if (!taints_of(node).empty() && deadline_of(pod, cache_.situation(pod, node.get()))) join(0, "");
  if (const std::string_view hold = hold_source(pod.settings); !hold.empty()) join(1, hold);
}

void PodCensus::pod_deleted(Id id) {
  if (id >= groups_of_.size()) groups_of_.resize(id + 1);
  for (auto* group : std::exchange(groups_of_[id], {})) {
    if (group != nullptr && --group->second == 0) counts_.erase(counts_.find(group->first));
  }
}

void PodCensus::pod_affected(Id id) {
  const bool was_pending = id < groups_of_.size() && groups_of_[id][0] != nullptr;
  const NodeRef node = cache_.node(cache_.pods().node(id));
  if (was_pending || std::ranges::any_of(taints_of(node), &Taint::evicts))
    pod_changed(id, cache_.pods().get(id));
}

PodCensus::Counts PodCensus::counts() const {
  std::map<std::string_view, size_t> totals;
  for (const auto& [group, pods] : counts_) totals[group.ns] += pods;
  std::vector<std::pair<std::string_view, size_t>> largest(totals.begin(), totals.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& each) { return each.second; });
  for (size_t i = kMostNamespaces; i < largest.size(); ++i) totals.erase(largest[i].first);
  Counts bounded;
  for (const auto& [group, pods] : counts_) {
    bounded[totals.contains(group.ns) ? group : Group{std::string(kOtherNamespaces), group.hold}] +=
        pods;
  }
  return bounded;
}

}  // namespace reprieve
