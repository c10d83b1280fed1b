// What will happen to a pod, when, and why. docs/reference/guard.md explains the rules.
#pragma once

#include <array>

#include "policy/guard/cluster_view.h"
#include "policy/model/draft.h"

namespace reprieve {

// Why the gate refuses the controller's delete.
enum class RefusalCode : uint8_t { kPaused, kNotDue, kBudget, kLookupFailed, kUnmarked };
inline constexpr std::array<std::string_view, 5> kRefusalNames{"paused", "not-due", "budget",
                                                               "lookup-failed", "unmarked"};
inline std::string_view name_of(RefusalCode why) {
  return kRefusalNames.at(static_cast<size_t>(why));
}

struct Refusal {
  RefusalCode why;
  std::string cause;

  // "[paused] Pause zone-a covers it"
  std::string message() const;
};

// Why a pod that is past its deadline, and under no pause, is still there.
enum class Obstacle : uint8_t {
  kManagerAway,
  kAllNodesDown,
  kNotTried,
  kUnreadable,
  // The evictor finds these out when it acts.
  kBudget,
  kLookupFailed,
  kDeleteFailed,
};
inline constexpr std::array<std::string_view, 7> kObstacleNames{
    "manager-away", "all-nodes-down", "not-tried",    "unreadable",
    "budget",       "lookup-failed",  "delete-failed"};
inline std::string_view name_of(Obstacle why) {
  return kObstacleNames.at(static_cast<size_t>(why));
}
std::string_view explain(Obstacle why);

// The controller deletes by name, so its delete could hit the successor of a pod that the evictor
// has removed. The evictor therefore lets it go first.
inline constexpr Time kControllersTurn = 3;
// A pod that Kubernetes has not tried to evict this long after its deadline is nudged.
inline constexpr Time kNudgedAfter = 10;
// The gate opens this early, since Kubernetes' timer and the Outage can be a second apart, and so
// can two clocks.
inline constexpr Time kGateOpensEarly = 2;

struct Verdict {
  enum class Kind : uint8_t {
    kUnknown,  // `unread` says what is missing.
    kStays,
    kPending,
    // With each of these, `due` has passed.
    kPaused,
    kBlocked,
    kGoes,
  };
  enum class Way : uint8_t {
    kDelete,
    kThroughBudgets,  // By the Eviction API, which may refuse.
    kByForce,         // It is Terminating already, and `due` is that of `forceDeleteAfter`.
  };

  Kind kind = Kind::kStays;
  NodeRef node;
  std::string rule;
  // What was missing from the view, so that the rest may be wrong.
  Unread unread;

  // Nothing if no taint evicts the pod, or it is Terminating.
  std::optional<Deadline> deadline;
  // The evictor counts from this time, for the taint with this key.
  Time due = 0;
  std::string taint;
  // When Kubernetes tried to evict it for its present taints. 0 if nothing shows that it has.
  Time proof = 0;
  Way way = Way::kDelete;
  // Until when its disruption budgets may keep it. 0 if they may not.
  Time budgets_until = 0;
  // The pause that keeps it when its deadline comes. It lives as long as the view's pauses.
  const Pause* pause = nullptr;
  Obstacle obstacle = Obstacle::kManagerAway;  // If it is blocked.
  // Its node's out-of-service taint evicts it now, which no pause or budget delays.
  bool fenced = false;
  // How long after its grace period it is removed, if it gets stuck Terminating.
  EvictAfter force_delete_after = EvictAfter::never();

  // The gate's answer to a delete by the controller now. Nothing lets the delete through.
  std::optional<Refusal> refusal;
  // When time alone may change `kind`, other than by a pause running out.
  std::optional<Time> next_look;

  bool will_be_evicted() const { return deadline && pause == nullptr; }
  bool is_on_failed_node() const { return node && node->has_failed(); }
  bool force_deletes() const { return !force_delete_after.is_never(); }
  std::span<const Taint> taints() const { return node ? node->taints : std::span<const Taint>(); }
};

Verdict verdict(const LivePod& pod, const ClusterView& view);

// The verdict that the pod would get without `mode: audit`, for the log. Nothing if its rule does
// not audit, or the guard would not govern the pod anyway.
std::optional<Verdict> verdict_if_enforced(const LivePod& pod, const ClusterView& view);

// Whether the leader can be sure that the gate refuses to let the pod be deleted.
bool is_refused(const Verdict& found);

// What the leader writes on a pod that stays although Kubernetes has tried to evict it, or should
// have. docs/reference/guard.md gives the reasoning.
struct Upkeep {
  // The date of a proof to store, or 0 to remove one that has lapsed.
  std::optional<Time> proof;
  // Clear DisruptionTarget, which wrongly says that the pod is being deleted.
  bool takes_mark_off = false;
  Time conditions_from = 0;  // When to write those two.
  bool needs_nudge = false;
};
Upkeep upkeep_for(const LivePod& pod, const Verdict& found);

// A change of a pod's tolerations that means nothing. Kubernetes' eviction controller looks at the
// pod again after it: a running timer stays as it is, and a pod that it had forgotten gets a new
// one.

// Adds the toleration `reprieve/nudge`, or changes its seconds. Where the limits forbid that, or a
// hold allows no seconds, it swaps two entries that cannot match the same taint. Nothing if neither
// can be done.
std::optional<Tolerations> nudged(const EvictionSettings& settings, const TolerationLimits& limits);

// Whether that is all that a write does to the settings.
bool is_nudge(const EvictionSettings& before, const EvictionSettings& after);

}  // namespace reprieve
