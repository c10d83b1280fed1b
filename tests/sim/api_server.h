// The API server's store, and the way of a pod through its admission chain.
#pragma once

#include "tests/sim/outage_store.h"
#include "tests/sim/pause_store.h"
#include "tests/sim/policies.h"

namespace reprieve::sim {

struct User {
  std::string_view name;
  bool has_verb = false;  // The RBAC verb `reprieve`.
};
inline constexpr User kTenant{"tenant"};
inline constexpr User kOperator{"operator", true};
inline constexpr User kLeader{"system:leader", true};
inline constexpr User kNodeController{"system:serviceaccount:kube-system:node-controller"};
inline constexpr User kWorkloadController{"system:serviceaccount:kube-system:job-controller"};

// What the sender of a write means by it. Only the oracles read this.
struct Intent {
  enum class Kind : uint8_t {
    kEdit,
    kApply,
    kReplace,
    kForge,
    kHold,
    kRelease,
    kSet,
    kSync,
    kUndo,
    kNudge
  };
  Kind kind = Kind::kEdit;
  std::optional<size_t> entry;  // The toleration that an edit wrote.
  Seconds time = 0;             // Of `set`.
  bool from_now = false;
  bool no_wait = false;
  bool allow_earlier = false;  // Of `undo`. A sync has it in its policy.
  // What a sync may have been planned under. The policy can change between the plan and the write.
  std::vector<PolicySpec> policies;
  // The node, or the pauses, changed in this second, after the sender had read them.
  bool raced = false;
  bool raced_pause = false;
  // Of a delete.
  enum class Way : uint8_t { kPlain, kEvictionApi, kByForce } way = Way::kPlain;

  bool by_reprieve() const { return kind >= Kind::kHold; }
};

struct Sender {
  User user;
  std::string_view manager;
  Intent intent;
};

struct Reply {
  int status = 200;
  std::string message;
  std::vector<std::string> warnings;
};

// A creation or an update that was stored.
struct Write {
  const Sender& sender;
  const StoredPod* before;
  const StoredPod& sent;
  const StoredPod& after;
  const Reply& reply;
};

class ApiServer {
 public:
  struct Watchers {
    std::function<void(const Write&)> written;
    // Just before the leader writes a node's taints.
    std::function<void(const StoredNode& sent, const Sender&)> fencing;
    // Just before it begins to terminate, or is removed by force.
    std::function<void(const StoredPod&, const Sender&)> deleting;
    // For every change, subresources' too. A pod that has gone is null.
    std::function<void(const StoredPod* before, const StoredPod* after)> pod;
    std::function<void(const StoredNode& before, const StoredNode& after)> node;
  };

  explicit ApiServer(Scene& scene);

  Watchers watchers;
  std::optional<PolicyInForce> policy;
  PauseStore pauses;
  OutageStore outages;
  // What another webhook, or a tenant's flood of edits, does to deletes in each namespace.
  enum class DeleteTrouble : uint8_t { kNone, kHangs, kDenied, kConflicts };
  std::array<DeleteTrouble, kNamespaces.size()> delete_trouble{};
  bool webhook_up = true;
  bool budgets_allow = true;
  Time policy_changed = 0;
  std::optional<Time> controller_down_since;
  Time controller_lease_acquired = kStart - 100'000;
  Time holds_back_until = 0;  // As the leader's Lease has it.
  bool away = false;          // Nobody can reach it.
  // No kubelet renews its Lease between these.
  std::pair<Time, Time> kubelets_stalled;

  const StoredPod* pod(size_t slot) const { return pods_.at(slot) ? &*pods_.at(slot) : nullptr; }
  const StoredNode& node(size_t index) const { return nodes_.at(index); }
  const Tolerations& whitelist() const { return whitelist_; }
  // What its Lease shows of that. 0 if it has none.
  Time manager_started() const {
    return scene_.setup.no_manager_lease ? 0 : controller_lease_acquired;
  }
  int version() const { return version_; }
  Time last_node_write(size_t index) const { return node_written_.at(index); }
  bool every_node_is_down() const;
  Time lease_renewed(size_t index) const;
  // Whether the guard keeps the pod's time, and does not only enforce pauses.
  bool governs(const StoredPod& pod) const {
    return policy->spec.rule_for(pod).mode != "audit" && pod.tolerations.size() <= kMaxTolerations;
  }
  DeleteTrouble trouble_for(const StoredPod& pod) const {
    return delete_trouble.at(pod.in_second_namespace() ? 1 : 0);
  }
  bool stops_deletes(const StoredPod& pod) const {
    return trouble_for(pod) == DeleteTrouble::kHangs || trouble_for(pod) == DeleteTrouble::kDenied;
  }

  // Creates the pod if its slot is empty, and otherwise updates it.
  Reply write(const StoredPod& sent, const Sender& sender);
  // What would become of it with the webhook down. Nothing is stored.
  Reply try_without_webhook(StoredPod& pod, const StoredPod* old);
  // The built-in plugins alone. False if they refuse it.
  bool run_plugins(StoredPod& pod) const;
  // A graceful deletion. The guard is asked only about the eviction controller's.
  Reply delete_pod(size_t slot, const Sender& sender);
  // The status and binding subresources.
  void store(StoredPod pod);
  void erase(size_t slot);
  // `manager` is empty for the status subresource. A Node that was deleted is made again.
  void store(StoredNode node, std::string_view manager);
  void delete_node(size_t index);

 private:
  Reply admit(StoredPod& pod, const StoredPod* old, const Sender* for_webhook);
  bool passes_whitelist(const StoredPod& pod) const;

  Scene& scene_;
  Tolerations whitelist_;
  std::array<std::optional<StoredPod>, kPodCount> pods_;
  std::array<StoredNode, kNodeCount> nodes_;
  std::array<Time, kNodeCount> node_written_{};
  int version_ = 1;
};

}  // namespace reprieve::sim
