// The view of the cluster for a command, which reads it once, and only as much as it needs.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "control/cache/namespace_cache.h"
#include "policy/change/policy_plan.h"
#include "report/selection.h"

namespace reprieve {

// The webhook's answer to a dry run.
struct Probe {
  std::string ns;
  // By hook, the fields that it reports, such as "policy" and "version".
  std::map<std::string, std::map<std::string, std::string>> answers;
  // How often a custom controller has lately created the same pod, by NAMESPACE/KIND/NAME.
  std::map<std::string, int64_t> creations;
  // What the API server gave a new pod. Nothing if the user may not create one.
  std::optional<Tolerations> injected;
  std::string error;
  bool refused = false;  // By RBAC or by another admission policy: Reprieve never refuses one.

  // Empty if no hook answered.
  std::string field(const std::string& name) const {
    return answers.empty() ? "" : value_in(answers.begin()->second, name);
  }
};

// The policy's ConfigMap was read, and has a mistake.
class BrokenPolicy : public InputError {
  using InputError::InputError;
};

// What a cluster shows of the Reprieve in it: its registration, its answers and its policy.
class Installation {
 public:
  // Reads what the user may of the webhook's registration and the namespaces. `ns` is the one
  // namespace that will be asked about, or empty.
  Installation(Caller caller, const std::string& ns);

  // Nothing if the user may not list webhook configurations.
  std::optional<bool> registered() const { return registered_; }
  // In `ns`; if that is empty, in the context's namespace or another that the webhook covers.
  Probe probe(const std::string& ns) const;
  // The policy that the options name, or else the webhook's. Throws InputError and ApiError.
  Policy policy(const PolicyOptions& options, const std::function<Probe()>& ask) const;
  // Null if it is unknown.
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) const {
    return namespaces_.find(name);
  }
  // Whether a hook is sent its pods.
  bool is_sent(const std::string& ns) const;
  // The namespaceSelector of a hook that takes this namespace. If none does, the first hook's.
  const Selector& selector_for(const std::string& ns) const;
  // The namespaces that the policy singles out, and whose pods no hook is sent.
  std::vector<std::string> covered_but_not_sent(const Policy& policy) const;

 private:
  std::string covered_namespace() const;

  const Caller caller_;
  std::optional<bool> registered_;
  std::set<std::string> config_maps_;
  // One for each mutating hook. Empty if they are unknown.
  std::vector<Selector> sent_;
  NamespaceCache namespaces_;
  std::set<std::string> unreadable_namespaces_;
};

// At first it has only the selection's nodes, and no guard. Each call that reads throws ApiError
// and InputError. Once the reading is done, any thread may use it.
class CommandView {
 public:
  // `selection` must outlive it. `ns` is the one namespace that will be asked about, or empty.
  CommandView(const Selection& selection, std::string ns);
  explicit CommandView(const Selection& selection) : CommandView(selection, selection.ns()) {}
  CommandView(const CommandView&) = delete;

  const Installation& read_installation();
  // The policy that the options name, or else the webhook's.
  void read_policy(const PolicyOptions& options);
  // The same, but if the webhook's cannot be read it warns that `consequence`, unless that is
  // empty.
  void read_policy_if_any(const PolicyOptions& options, std::string_view consequence);
  void use_policy(std::optional<Policy> policy);
  // Whether the guard is on, and if so its pauses, its records and the policy. What the user may
  // not read is marked as unread. Call it again to bring the view up to date.
  void read_guard();

  // As of the last reading.
  const ClusterView& get() const { return view_; }
  // Null if it has not been read.
  const Policy* policy() const { return has_policy_ ? view_.policy.get() : nullptr; }
  const Selection& selection() const { return selection_; }
  // As of now, for a plan.
  Situation situation_of(const LivePod& pod, const NodeRef& node) const;

 private:
  const Selection& selection_;
  const std::string ns_;
  std::optional<Installation> installation_;
  bool asked_for_policy_ = false;
  bool has_policy_ = false;
  std::unordered_map<std::string, OutageRef> stored_;  // The newest of each node.
  ClusterView view_;
};

// The pods that a pause covers, and on which a taint has had some effect.
struct BehindPause {
  size_t due = 0;  // Or they may be.
  size_t pending = 0;
  size_t recovered = 0;  // The controller tried to evict them, and no taint does any more.
  std::optional<Time> first_pending;
};

struct PauseInForce {
  Pause pause;
  BehindPause behind;  // Of the selected pods.
};
std::vector<PauseInForce> pauses_in_force(const CommandView& view);
// The soonest first.
Pauses scheduled_pauses(const ClusterView& view);

struct EffectOfResume {
  BehindPause freed;
  size_t kept = 0;  // Pods that are due, and that another pause covers too.
};
// On the pods that `only` selects.
EffectOfResume effect_of_resume(const CommandView& view, const Pauses& ending,
                                const PauseSelection& only);

}  // namespace reprieve
