// What a command is pointed at: its options, and the pods and nodes that they select.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>

#include "base/json.h"
#include "control/cache/cluster_cache.h"
#include "kube/client/api.h"
#include "kube/client/kubeconfig.h"
#include "kube/client/list.h"
#include "policy/model/pod.h"
#include "policy/time/deadline.h"

namespace reprieve {

// Who runs a command.
struct Caller {
  Api& api;
  std::string ns;  // Of the kubeconfig's context.
  // For what a command could not read, and goes on without.
  std::function<void(std::string_view)> warn;
};

struct ClusterOptions {
  std::string kubeconfig;
  std::string context;
  std::string ns;
  KubectlFlags flags;
};

struct SelectOptions {
  ClusterOptions cluster;
  std::vector<std::string> names;
  bool all_namespaces = false;
  std::string selector;
  std::vector<std::string> nodes;
  std::string node_selector;
  bool require_match = false;
};

// Neither means the policy that the webhook uses.
struct PolicyOptions {
  std::string file;
  std::string config_map;
};

// Warns of each object that cannot be read, and goes on. False if RBAC forbids the list.
bool list_if_allowed(const Caller& caller, const std::string& path,
                     const std::function<void(Json)>& visit);

// Empty for all namespaces. Throws InputError.
std::string namespace_of(const SelectOptions& options, const Caller& caller);

class Selection {
 public:
  struct Needs {
    // If false, a user who may not read nodes gets a warning and pods in no order.
    bool nodes = true;
    // Keep the pods of other nodes too; on_chosen_node tells them apart.
    bool every_node = false;
  };

  // Reads the cluster. Throws InputError and ApiError.
  Selection(Caller caller, SelectOptions options, Needs needs);

  const Caller& caller() const { return caller_; }
  const SelectOptions& options() const { return options_; }
  const PodStore& pods() const { return pods_; }
  // What was named and has no pod, and the pods that cannot be read: NAMESPACE/NAME, and why.
  using Gaps = std::map<std::string, std::string>;
  const Gaps& missing() const { return missing_; }
  const Gaps& unreadable() const { return unreadable_; }
  bool is_empty() const;
  // Whether it has every pod of its namespaces.
  bool is_whole() const;

  // By its own name.
  bool names(const Pod& pod) const { return named_.contains({"Pod", pod.name}); }
  // By its name or its workload's.
  bool is_asked_for(const Pod& pod) const;
  // Empty for every namespace.
  const std::string& ns() const { return ns_; }
  // "in namespace shop", "in any namespace"
  std::string where() const { return ns_.empty() ? "in any namespace" : "in namespace " + ns_; }
  // "-n shop", "-A"
  std::string scope_flag() const { return ns_.empty() ? "-A" : "-n " + ns_; }

  NodeRef node(const std::string& name) const { return value_in(nodes_, name); }
  bool on_chosen_node(const std::string& name) const;
  // Those that were read, which are at least the selected pods'.
  const NodesByName& nodes() const { return nodes_; }
  // All of the cluster's, listed now unless they were before. Nothing if RBAC forbids that.
  std::optional<NodesByName> every_node() const;
  bool has_listed_nodes() const { return has_listed_nodes_; }
  // If not, a pod's node may exist although `node` gives null.
  bool has_all_nodes() const { return has_all_nodes_; }
  // Nothing if its Lease cannot be read.
  const std::optional<ControllerManager>& manager() const { return manager_; }
  void read_manager();

  // Selects again from what a watch has, with no call of the API. Throws InputError.
  void refresh(const ClusterCache& cache);
  // What that watch has seen of the node. Null without one.
  OutageRef seen_outage(const std::string& node) const { return value_in(seen_outages_, node); }
  // Whether a pod that was edited or replaced since would still be selected. Throws ApiError.
  bool still_selects(const LivePod& pod) const;

 private:
  void choose_nodes();
  void choose_matching(const Selector& selector);
  void read_pods();
  void read_nodes();
  void fetch_nodes(const std::string& name, const std::string& selector = "");
  bool wants(const Pod& pod) const;

  const Caller caller_;
  const SelectOptions options_;
  const Needs needs_;
  const std::string ns_;
  std::optional<std::set<std::string>> chosen_nodes_;
  PodStore pods_;
  std::set<WorkloadName> named_;
  Gaps missing_;
  Gaps unreadable_;
  NodesByName nodes_;
  bool has_all_nodes_ = true;
  bool has_listed_nodes_ = false;
  std::unordered_map<std::string, OutageRef> seen_outages_;
  std::optional<ControllerManager> manager_;
};

}  // namespace reprieve
