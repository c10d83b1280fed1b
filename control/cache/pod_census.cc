#include "control/cache/pod_census.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "policy/change/authorship.h"
#include "policy/time/deadline.h"

namespace reprieve {

void PodCensus::pod_changed(Id id, const LivePod& pod) {
  pod_deleted(id);
  const auto join = [&](Kind kind, std::string_view hold = {}) {
    auto& group = *counts_.try_emplace({pod.ns, kind, hold}).first;
    ++group.second;
    return &group;
  };
  Marks& marks = marks_[id];
  const NodeRef node = cache().node(pod.node);
  marks.replica = ReplicaCounts(pod, node.get(), fences_);
  if (marks.replica != ReplicaCounts()) {
    marks.workload = &*workloads_.try_emplace(workload_key(pod)).first;
    marks.workload->second.add(marks.replica);
  }
  // The server reads no claims, so it cannot tell which of them attach to one node at a time.
  if (pod.facts.terminating && keeps_pods_terminating(node.get()) &&
      (controller_waits_for(pod) || pod.status.has_disk))
    marks.stuck = join(Kind::kStuck);
  if (!pod.is_running()) return;
  if (!taints_of(node).empty() && is_evicted_by(pod, node->taints))
    marks.pending = join(Kind::kPending);
  if (const std::string_view hold = hold_source(pod.settings); !hold.empty())
    marks.held = join(Kind::kHeld, hold);
  marks.retiming = pod.settings.state->retime.has_value();
  if (marks.retiming) ++unfinished_retimes_;
}

void PodCensus::pod_deleted(Id id) {
  if (id >= marks_.size()) marks_.resize(id + 1);
  const Marks marks = std::exchange(marks_[id], {});
  for (auto* group : {marks.pending, marks.held, marks.stuck}) {
    if (group != nullptr && --group->second == 0) counts_.erase(counts_.find(group->first));
  }
  if (marks.retiming) --unfinished_retimes_;
  if (marks.workload == nullptr) return;
  marks.workload->second.add(marks.replica, -1);
  if (marks.workload->second == ReplicaCounts())
    workloads_.erase(workloads_.find(marks.workload->first));
}

void PodCensus::pod_affected(Id id) {
  const NodeRef node = cache().node_of(id);
  if (marks_[id].pending != nullptr || marks_[id].stuck != nullptr || marks_[id].replica.hit > 0 ||
      (node && node->is_in_trouble()))
    pod_changed(id, cache().pods().get(id));
}

// A new leader may have listed a fence's replacements before the fence.
void PodCensus::node_changed(const std::string& name) {
  if (!fences_.node_changed(name, cache().node(name).get())) return;
  for (const Id id : cache().pods_on("")) pod_changed(id, cache().pods().get(id));
}

PodCensus::Counts PodCensus::counts() const {
  Counts all = counts_;
  for (const auto& [key, replicas] : workloads_) {
    if (replicas.is_down()) ++all[{key.substr(0, key.find('/')), Kind::kWorkloadsDown}];
  }
  std::map<std::string_view, size_t> totals;
  for (const auto& [group, pods] : all) totals[group.ns] += pods;
  std::vector<std::pair<std::string_view, size_t>> largest(totals.begin(), totals.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& each) { return each.second; });
  for (size_t i = kMostNamespaces; i < largest.size(); ++i) totals.erase(largest[i].first);
  Counts bounded;
  for (const auto& [group, pods] : all) {
    bounded[totals.contains(group.ns)
                ? group
                : Group{std::string(kOtherNamespaces), group.kind, group.hold}] += pods;
  }
  return bounded;
}

}  // namespace reprieve
