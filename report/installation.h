// What a cluster shows of the Reprieve in it: its registration, its answers and its policy.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "control/cache/namespace_cache.h"
#include "policy/change/policy_plan.h"
#include "report/options.h"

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
  PolicyView view(const Policy& policy, const Pod& pod) const {
    return {policy, selector_for(pod.ns), namespaces_.find(pod.ns)};
  }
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

}  // namespace reprieve
