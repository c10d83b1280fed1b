// What to do next about one ReplicaSet's pods: set aside, take back, and say which are spares.
// docs/reference/spares.md explains the rules.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <utility>

#include "policy/guard/cluster_view.h"
#include "policy/guard/node_view.h"

namespace reprieve {

// Why a pod gets no spare when its node fails.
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

// Limits on spares that have no node yet, or that a quota blocks. The first keeps one ReplicaSet
// from using up its namespace's share.
inline constexpr int64_t kMostPendingSparesOfASet = 50;
inline constexpr int64_t kMostPendingSparesInANamespace = 200;

struct SpareStep {
  enum class Act : uint8_t {
    kSetAside,
    kTakeBack,
    kRemove,  // A pod that is set aside, and has no ReplicaSet to go back to.
    kMark,    // As a spare, with the lowest deletion cost.
    kUnmark,
  };
  static constexpr std::array<std::string_view, 5> kActNames{"set-aside", "taken-back", "removed",
                                                             "marked", "unmarked"};
  Act act = Act::kSetAside;
  LivePod pod;
  std::string why;
  bool flapping = false;  // For the record of a pod that is set aside.
  bool goes = false;      // A pod that is taken back is the one for its ReplicaSet to remove.

  std::string_view name() const { return kActNames.at(static_cast<size_t>(act)); }
  // Whether the step can get a pod deleted, so that it must not be based on a watch that lags.
  bool is_grave() const { return act == Act::kTakeBack || act == Act::kRemove; }
};

// Why a pod is still set aside.
enum class StaysAside : uint8_t { kNodeDown, kNodeUnproven, kNotReady, kSiblingNotReady, kDue };
inline constexpr std::array<std::string_view, 5> kStaysAsideNames{
    "node-down", "node-unproven", "not-ready", "sibling-not-ready", "due"};
std::string_view explain(StaysAside why);

struct SpareScene {
  const ClusterView& view;
  std::function<NodeCourse(const std::string& node)> course_of;
  // Each is null if it has not been read.
  const Owners* owners = nullptr;
  const Neighbours* neighbours = nullptr;
  int64_t room = 0;  // How many Pending spares the namespace allows this ReplicaSet.
};

struct SparePlan {
  // In order. A later one may be safe only after the earlier ones.
  std::vector<SpareStep> steps;
  std::vector<std::pair<std::string, StaysAside>> aside;  // By the pods' names.
  std::vector<std::string> audited;  // The pods that would be set aside but for `mode: audit`.
  int64_t pending_spares = 0;
  int64_t serving = 0;
  // Some pod is set aside, is a spare or is due for one, so the plan depends on the owners.
  bool needs_owners = false;
  bool needs_neighbours = false;
  std::optional<Time> next_look;  // When time alone may change the plan.
};

// `pods` are all of one ReplicaSet's, with those that are set aside.
SparePlan plan_spares(std::span<const LivePod> pods, const SpareScene& scene);

}  // namespace reprieve
