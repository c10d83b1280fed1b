// Which pods get a spare when their node fails. docs/reference/spares.md gives the reasons.
#pragma once

#include <set>

#include "policy/guard/cluster_view.h"

namespace reprieve {

// Why a pod gets none.
struct NoSpare {
  std::string_view code;
  std::string_view text;

  auto operator<=>(const NoSpare&) const = default;
};

inline constexpr NoSpare kSparesOff{"off", "its rule has no replaceAfter"};
inline constexpr NoSpare kNoDeployment{"no-deployment", "only a Deployment's pods get one"};
inline constexpr NoSpare kBoundLate{"bound-late", "it was scheduled after its node had failed"};
inline constexpr NoSpare kSpareUnread{
    "unread", "its Deployment, or the objects that select it, could not be read"};

struct ReplicaSet {
  std::string name;
  std::string uid;
  Selector selector;
  int64_t replicas = 0;  // 0 if it is being deleted.
  int64_t revision = 0;
  Time min_ready = 0;
  std::string deployment;  // Its controller. Empty if that is none, or of another kind.
  std::string deployment_uid;
};

struct Deployment {
  std::string uid;
  int64_t revision = 0;
  bool may_surge = true;
  Time progress_deadline = 600;
};

// The owners of one ReplicaSet's pods. Each is absent if it has gone.
struct Owners {
  std::optional<ReplicaSet> set;
  std::optional<Deployment> deployment;

  bool is_old_revision() const { return set && deployment && set->revision < deployment->revision; }
};

// What else in a namespace a spare depends on.
struct Neighbours {
  // Of its Services, NetworkPolicies and budgets, those that mention kHashLabel.
  std::vector<Selector> hash_selectors;
  std::set<std::string> shared_claims;  // As for LivePod::has_single_attach.
};

struct SpareTerms {
  std::optional<NoSpare> refusal;
  EvictAfter after = EvictAfter::never();
  EvictAfter count_flaps_within;
  bool audited = false;
};

// Whether and when the pod gets a spare, as far as the pod and the policy show.
SpareTerms spare_terms(const LivePod& pod, const ClusterView& view);
// What the other objects have against a spare that the terms allow.
std::optional<NoSpare> objection_to_spare(const LivePod& pod, const Owners& owners,
                                          const Neighbours& neighbours);
// Whether the scheduler gave it a node that was down already, so that it never ran.
inline bool was_bound_late(const LivePod& pod, Time down_since) {
  return !pod.status.started && pod.status.scheduled > down_since;
}

// The value of kHashLabel while a pod is set aside is this and its own value.
inline constexpr std::string_view kSetAsidePrefix = "set-aside-";
Labels with_hash(const Labels& labels, std::string_view hash);

}  // namespace reprieve
