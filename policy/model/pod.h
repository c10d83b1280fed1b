// The few facts about pods, templates and nodes that Reprieve needs.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "policy/model/labels.h"
#include "policy/model/state.h"
#include "policy/model/toleration.h"

namespace reprieve {

inline constexpr std::string_view kEvictAnnotation = "reprieve/evict";
inline constexpr std::string_view kEvictAfterAnnotation = "reprieve/evict-after";
inline constexpr std::string_view kStateAnnotation = "reprieve/state";
inline constexpr std::string_view kProbeAnnotation = "reprieve/probe";
inline constexpr std::string_view kReplaceAfterAnnotation = "reprieve/replace-after";
inline constexpr std::string_view kTaintedAnnotation = "reprieve/tainted";  // Of a Node.
inline constexpr std::string_view kDeschedulerAnnotation = "descheduler.alpha.kubernetes.io/evict";

// The pod condition that the guard adds, and its reason for taking DisruptionTarget off.
inline constexpr std::string_view kProofCondition = "reprieve/EvictionRefused";
inline constexpr std::string_view kRefusedReason = "EvictionRefused";

// The label by which a Deployment's ReplicaSets tell their pods apart.
inline constexpr std::string_view kHashLabel = "pod-template-hash";
inline constexpr std::string_view kRolloutHashLabel = "rollouts-pod-template-hash";  // Argo's.
inline constexpr std::string_view kZoneLabel = "topology.kubernetes.io/zone";
// A ReplicaSet that has too many Ready pods removes the one with the lowest pod-deletion-cost.
inline constexpr std::string_view kLowestCost = "-2147483648";

// The record of a pod that its ReplicaSet does not count for now, so that a spare is started.
struct SetAside {
  Time since = 0;
  bool flapping = false;        // Its node had failed shortly before, too.
  bool has_deployment = false;  // False once someone has taken that owner away.
};

// Everything on a pod that decides when it is evicted, and that Reprieve may write.
struct EvictionSettings {
  Tolerations tolerations;
  std::optional<std::string> evict;
  std::optional<std::string> evict_after;
  StateAnnotation state;

  // Whether `reprieve/evict` asks for a hold; nothing if it cannot be read.
  std::optional<bool> wants_hold() const;
  // The value of `reprieve/evict-after`; nothing if it is absent or cannot be read.
  std::optional<EvictAfter> wanted_time() const;

  bool operator==(const EvictionSettings&) const = default;
};

// Which annotations were in the last server-side apply by the sender of a request. An apply that
// drops a manifest's last annotation drops the state too, and would otherwise be taken for `kubectl
// replace`.
struct Applied {
  bool evict = false;
  bool evict_after = false;
};

// The most tolerations of a pod, and the most taints of a node. Each can cost 3 KB while it is
// judged.
inline constexpr size_t kMaxTolerations = 15'000;

// A pod as a request has it, or the pod that a workload's template would make.
struct Pod {
  std::string ns;
  std::string name;        // Or the generateName, until it has one.
  std::string owner_kind;  // Of the controller, if any.
  std::string owner_name;
  std::string node;
  std::string priority_class;
  Labels labels;
  Labels pinned_node_labels;
  EvictionSettings settings;
  std::optional<std::string> descheduler_evict;
  std::optional<std::string> replace_after;  // The annotation.
  // A pod that is set aside is read with the owner and the labels that it will get back, so that
  // rules, pauses and reports treat it as before.
  std::optional<SetAside> aside;

  // Plain data, so that a store can copy it as bytes.
  struct Facts {
    uint32_t other_annotation_bytes = 0;
    bool of_deployment = false;
    bool of_rollout = false;
    bool owner_in_apps = false;  // Its controller is of the API group `apps`.
    bool mirror = false;
    bool terminating = false;
    bool probe = false;
    bool best_effort = true;
    // It has more than kMaxTolerations, and none of them was read.
    bool too_many_tolerations = false;
    // A JSON Patch must create the parents that are absent.
    bool has_metadata = true;
    bool has_annotations = false;
    bool has_spec = true;
  } facts;

  std::string key() const { return ns + '/' + name; }
  // Why Reprieve never touches this pod; empty if it may.
  std::string_view left_alone() const;
  // Whether the API server's limit on the size of annotations allows these.
  bool has_room_for(const EvictionSettings& next, size_t spare_bytes = 0) const;
  bool has_room_for_dates() const { return has_room_for(settings, 1024); }
};

// A pod that the API server has stored. It has a status, so it can have a deadline.
struct LivePod : Pod {
  std::string uid;
  std::string resource_version;

  // Plain data. A time is 0 if the pod does not show it.
  struct Status {
    Time scheduled = 0;
    // No earlier than the last edit of its tolerations, by managedFields, which a tenant can write.
    Time tolerations_written = 0;
    Time unready_since = 0;
    // When the eviction controller marked it with DisruptionTarget, on that controller's clock.
    Time eviction_tried = 0;
    // The date of the proof that Kubernetes tried to evict it: the condition kProofCondition.
    Time proof = 0;
    // When the grace period of a Terminating pod ends. 0 once it has been deleted by force.
    Time grace_ends = 0;
    Time grace_period = 0;  // Its terminationGracePeriodSeconds.
    // What its condition DisruptionTarget says of a taint's eviction.
    enum class Mark : uint8_t { kNone, kSet, kTakenOff } mark = Mark::kNone;
    bool edits_tracked = true;  // It has managedFields.
    bool ready = false;
    bool finished = false;
    bool pins_node = false;   // Its creator set nodeName, rather than a scheduler.
    bool names_node = false;  // Its affinity asks for one node by name.
    bool started = false;
    bool may_preempt = false;  // It has a priority above zero, and uses it.
    bool has_disk = false;     // A cloud's block device, named in the pod itself.
    // It is Terminating, and its Job has not counted it as failed, so starts no other pod.
    bool job_waits = false;
    Time created = 0;
    Time ready_since = 0;
  } status;

  std::string controller_uid;  // Of a Deployment's pod: the stored one, even if it is set aside.
  std::vector<std::string> claims;
  std::optional<std::string> deletion_cost;
  // Only a spare has this: the cost that it had before it became one, or empty text for none.
  std::optional<std::string> own_cost;

  bool is_running() const { return !facts.terminating && !status.finished; }
  bool is_spare() const { return own_cost.has_value(); }
  // Whether some volume attaches to one node at a time. `shared` has NAMESPACE/NAME of the claims
  // that do not.
  bool has_single_attach(const std::set<std::string>& shared) const;
};

struct Node {
  enum class Ready : uint8_t { kNotReported, kTrue, kFalse, kUnknown };

  std::string name;
  Labels labels;
  Taints taints;
  // No earlier than the last change of its taints, by managedFields. 0 if that is not known.
  Time taints_written = 0;
  Ready ready = Ready::kNotReported;
  Time ready_changed = 0;
  std::string uid;
  Time created = 0;
  Time tainted_by_guard = 0;  // The timeAdded of the last taint that `taintUpTo` wrote.

  bool has_failed() const { return ready == Ready::kFalse || ready == Ready::kUnknown; }
  // Whether the node is Ready after a failure, as opposed to Ready since it joined the cluster.
  bool has_recovered() const;
  // The key of the taint that the node controller gives it for its state. Empty if it is Ready.
  std::string_view failure_key() const;
  // Whether it has a taint of any effect with one of these keys, in which `*` stands for any run of
  // characters. A node that has failed counts as having the taint that it is about to get.
  bool has_taint_like(std::span<const std::string> patterns) const;
  void remove_taints(std::string_view key) {
    std::erase_if(taints, [&](const Taint& taint) { return taint.key == key; });
  }
  bool has_taint(std::string_view key) const { return contains(taints, key, &Taint::key); }
  bool has_no_execute_taint() const { return std::ranges::any_of(taints, &Taint::evicts); }
  bool has_evicting_taint(std::string_view key) const;
  // Whether it has the node controller's NoExecute taint for a failure.
  bool has_builtin_taint() const;
  // The key of that taint, if the node has failed and does not have it yet. Otherwise empty.
  std::string_view awaited_taint() const { return has_builtin_taint() ? "" : failure_key(); }
  // Whether the guard has found it silent, and has given it kSilentTaint.
  bool is_tainted_silent() const { return has_taint(kSilentTaint); }
  bool is_down() const { return has_failed() || is_tainted_silent(); }
  bool is_in_trouble() const { return is_down() || has_no_execute_taint(); }
  // Whether the node controller counts it when it judges how much of the cluster is down.
  bool counts_for_disruption() const;
  bool operator==(const Node&) const = default;
};
// Null is a node that does not exist or is not known.
using NodeRef = std::shared_ptr<const Node>;
using NodesByName = std::map<std::string, NodeRef, std::less<>>;

struct Namespace {
  Labels labels;
  // What PodTolerationRestriction lets its pods have. Empty allows all.
  Tolerations whitelist;

  bool operator==(const Namespace&) const = default;
};

// The workload that a pod belongs to, as far as the pod itself shows.

// "Deployment/web", or "Pod/NAME" for a bare pod.
std::string workload_of(const Pod& pod);

// NAMESPACE/NAME of the ReplicaSet of a Deployment's pod. Empty for any other pod.
inline std::string replica_set_of(const Pod& pod) {
  return pod.facts.of_deployment ? pod.ns + '/' + pod.owner_name : "";
}

// NAMESPACE/KIND/NAME
inline std::string workload_key(const Pod& pod) { return pod.ns + '/' + workload_of(pod); }

// Whether its controller is of a kind that Kubernetes does not have, such as an operator's.
bool has_custom_controller(const Pod& pod);
// Whether it is one of several that serve, as opposed to a Job's pod, a node's own, or a bare one.
bool is_replica(const Pod& pod);
// Whether an eviction may cost work or data. A Deployment only starts another pod.
inline bool loses_work(const Pod& pod) {
  return is_one_of(pod.owner_kind, {"", "Job", "StatefulSet"}) || has_custom_controller(pod);
}

// KIND/NAME as kubectl spells it, such as deploy/web or statefulsets.apps/db.
struct WorkloadName {
  std::string kind;  // As in an owner reference if it is one of Kubernetes' own, or else as given.
  std::string name;

  // A word with no kind names a pod. Throws InputError.
  static WorkloadName parse(std::string_view word);

  bool is_pod() const { return kind == "Pod"; }
  bool has(const Pod& pod) const;
  // `workload` is KIND/NAME, as workload_of gives it.
  bool is(std::string_view workload) const;
  std::string text() const { return kind + '/' + name; }

  auto operator<=>(const WorkloadName&) const = default;
};

}  // namespace reprieve
