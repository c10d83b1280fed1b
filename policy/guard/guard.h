// The guard's two decisions: whether the controller may evict a pod, and whether Reprieve must.
// docs/guard.md explains them.
#pragma once

#include "policy/model/pause.h"
#include "policy/rules/policy.h"
#include "policy/timing/deadline.h"

namespace reprieve {

// Whatever the webhook is sent, the guard neither keeps nor evicts a pod there.
inline constexpr std::string_view kUnguardedNamespace = "kube-system";

// All that the guard knows of one pod. It must not outlive what it was made from.
struct GuardCase {
  const LivePod& pod;
  const Node* node;  // Null if the pod is not bound, or its node does not exist.
  RuleChoice rule;
  // Not exempt, in audit mode or too large to read. If it is, only a pause keeps the controller
  // from it.
  bool governed;
  std::span<const Pause> pauses;
  Time now;
  std::optional<Sighting> seen;
  // Those that a watcher saw vanish, each marked as ended.
  std::span<const Pause> deleted_pauses;
};
// A null namespace is unknown.
GuardCase guard_case(const Policy& policy, const LivePod& pod, const Node* node,
                     const Namespace* ns, std::span<const Pause> pauses, Time now);

// To log what would have been done. Nothing unless only `mode: audit` keeps it from being governed.
std::optional<GuardCase> as_if_enforced(GuardCase known, const Policy& policy);

enum class RefusalCode : uint8_t { kPaused, kNotDue, kBudget, kLookupFailed };
inline constexpr std::array<std::string_view, 4> kRefusalNames{"paused", "not-due", "budget",
                                                               "lookup-failed"};
inline std::string_view name_of(RefusalCode why) {
  return kRefusalNames.at(static_cast<size_t>(why));
}

struct Refusal {
  RefusalCode why;
  std::string cause;

  // "[paused] Pause zone-a covers it"
  std::string message() const;
};

// The gate. Nothing if the controller's delete may go through.
std::optional<Refusal> judge_eviction(const GuardCase& known);
// The same for a case whose node could not be read, and is null for that reason.
std::optional<Refusal> judge_without_node(const GuardCase& known);

// The controller's delete is by name, and could hit the successor of a pod that Reprieve evicted.
inline constexpr Time kControllersTurn = 3;

struct Fate {
  enum class Kind : uint8_t {
    kStays,
    kPaused,   // It is overdue, and stays because of `pause`.
    kStalled,  // It is overdue, but its taint may only be there because the manager is away.
    kGoes,
  };
  Kind kind = Kind::kStays;
  // When time alone may change this, other than by a pause running out.
  std::optional<Time> next_look;
  const Pause* pause = nullptr;
  // If it is overdue: its `latest`, and the key of the taint that evicts it.
  Time deadline = 0;
  std::string taint;
  enum class Way : uint8_t {
    kDelete,
    kThroughBudgets,  // By the Eviction API, which may refuse.
    kByForce,         // It is Terminating already, and `deadline` is that of `forceDeleteAfter`.
  };
  Way way = Way::kDelete;
  // When its wait for its disruption budgets ends, or ended. 0 if it has none.
  Time budgets_until = 0;

  bool fenced() const { return taint == kOutOfService; }
};

struct EvictorKnows {
  // The controller has been refused, so it is not about to delete the pod itself.
  bool refused = false;
  // The controller manager's Lease is stale.
  bool manager_is_away = false;
};

// The evictor. It never has a pod deleted for which `judge_eviction` refuses, though it may ask
// the budgets that the gate refused for.
Fate fate_of(const GuardCase& known, EvictorKnows also);

// Whether `node.kubernetes.io/out-of-service` is sure to evict it now, which no pause delays.
bool is_fenced_off(const GuardCase& known);

// What would become of a pod with no pause, for someone who is about to end one.
enum class Unpaused : uint8_t {
  kUntouched,
  kRecovered,  // The controller tried to evict it, and no taint does any more.
  kPending,
  kDue,  // Or it may be.
};
Unpaused if_unpaused(const GuardCase& known);

}  // namespace reprieve
