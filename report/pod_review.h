// A stored pod beside a policy, for `list`, `explain` and `status`.
#pragma once

#include <map>

#include "policy/change/authorship.h"
#include "policy/change/policy_plan.h"
#include "report/command_view.h"
#include "report/surroundings.h"

namespace reprieve {

struct PodReview {
  std::string rule;  // Empty if the policy does not govern the pod.
  bool audited = false;
  // What `sync` would give it if its rule were enforced. Nothing if that is what it has.
  std::optional<EvictionSettings> enforced;
  // With those settings.
  bool out_of_bounds = false;
  // The rule's.
  EvictAfter min;
  EvictAfter max = EvictAfter::never();
  EvictAfter respect_budgets_for;
  EvictAfter force_delete_after = EvictAfter::never();
};
PodReview review_pod(LivePod pod, const Node* node, const PolicyView& view, Time now);

// Whether a failed node would keep it for good, with no hold.
bool stays_forever(std::span<const TaintTime> times);

struct PassedRule {
  std::string rule;
  std::string why;
};
// The rules before the pod's own, and why each did not match.
std::vector<PassedRule> rules_passed_over(const Pod& pod, const Node* node, const PolicyView& view);

enum class Attention : uint8_t {
  kDiffers,    // From the policy, and `sync` would mend that.
  kSetInVain,  // Someone has edited its tolerations since `set`, and the time is another now.
  kUnfinished,
  kBeyondBounds,
  kRestricted,  // The API server does not let it have its time or its hold.
  kOverdue,
  kUnknownDeadline,
  kUnreadable,
  // It is free of its rule's `max` only if it really is a DaemonSet's.
  kClaimsDaemonSet,
};

// `view` is null if the policy is unknown.
std::vector<Attention> attention_for(const LivePod& pod, const PolicyView* view,
                                     Situation situation);

// A count, and the first few names.
struct SomeNames {
  std::string_view noun = "pod";
  size_t count = 0;
  std::vector<std::string> first;

  void add(const std::string& name);
  // "2 pods; WHAT: shop/a, shop/b"
  std::string text(std::string_view what) const;
};

// What `status` finds when it looks at every pod.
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
