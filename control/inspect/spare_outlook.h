// What a command says of spares. It decides as the leader does, from one reading of the cluster.
#pragma once

#include "control/inspect/selection.h"
#include "policy/guard/spare_plan.h"

namespace reprieve {

// It reads ReplicaSets and the rest when the first pod needs them. For one thread.
class SpareOutlook {
 public:
  // The arguments must outlive it.
  SpareOutlook(const Selection& selection, const ClusterView& view)
      : selection_(selection), view_(view) {}

  // With every reason that the pod would get none, on its node as that is now.
  SpareTerms terms_for(const LivePod& pod);
  // Why each selected pod that is set aside was still so at `time`, by NAMESPACE/NAME. The
  // selection must have all pods of their workloads.
  std::map<std::string, std::optional<StaysAside>> pods_aside(Time time);

 private:
  // Each gives null if that could not be read.
  const Owners* owners_of(const std::string& set);
  const Neighbours* neighbours_in(const std::string& ns);
  bool try_to_read(const std::function<void()>& read);

  const Selection& selection_;
  const ClusterView& view_;
  std::map<std::string, Owners> owners_;
  bool has_all_owners_ = false;
  std::optional<std::map<std::string, Neighbours>> neighbours_;
  bool has_failed_ = false;
};

// For a plan that takes pods back, and sets none aside.
SpareScene scene_without_leader(const ClusterView& view, const Owners& owners);

}  // namespace reprieve
