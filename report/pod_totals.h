// What `status` finds when it looks at every pod.
#pragma once

#include <map>

#include "report/command_view.h"
#include "report/pod_review.h"
#include "report/surroundings.h"

namespace reprieve {

// A count, and the first few names.
struct SomeNames {
  std::string_view noun = "pod";
  size_t count = 0;
  std::vector<std::string> first;

  void add(const std::string& name);
  // "2 pods; WHAT: shop/a, shop/b"
  std::string text(std::string_view what) const;
};

struct PodTotals {
  size_t pending = 0;
  size_t held = 0;
  size_t unknown = 0;  // Their nodes could not be read.
  size_t audited = 0;  // And would differ if their rule were enforced.
  SomeNames changed;
  SomeNames workloads_down;  // With no Ready replica, because of a failed node.
  // Terminating on a failed node and in the way of a replacement, by what would end that.
  std::map<std::string_view, SomeNames> stuck;
  SomeNames awaiting_force;  // Each with the time of its removal.
  std::map<Attention, SomeNames> named;

  // What stands in the way of uninstalling. These are counted only `with_way_back`.
  SomeNames with_policys_times;
  SomeNames aside;
  SomeNames refused;
  SomeNames held_by_people;
};

// In every namespace if the user may list those, and otherwise in the one that the options give.
Selection widest_selection(const Caller& caller, const ClusterOptions& cluster);

// `nodes` are the cluster's, or those that are known.
PodTotals total_pods(const CommandView& view, const NodesByName& nodes, Surroundings& surroundings,
                     bool with_way_back);

// Whether Kubernetes may have tried to evict the pod, been refused, and given up on it.
bool may_be_forgotten(const LivePod& pod, const ClusterView& view);

}  // namespace reprieve
