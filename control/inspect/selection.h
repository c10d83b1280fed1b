// The pods that a command is pointed at, with their nodes.
#pragma once

#include <map>
#include <set>

#include "base/json.h"
#include "cli/commands/commands.h"
#include "control/cache/cluster_cache.h"
#include "kube/client/client.h"
#include "kube/client/list.h"
#include "kube/objects/pod_details.h"
#include "policy/model/workload.h"
#include "policy/timing/deadline.h"

namespace reprieve {

// Throws InputError.
ClusterConfig load_cluster(const ClusterOptions& options);

// Warns of each object that cannot be read, and goes on. False if RBAC forbids the list.
bool list_if_allowed(Api& api, const std::string& path, const std::function<void(Json)>& visit);

class Selection {
 public:
  struct Needs {
    // If false, a user who may not read nodes gets a warning and pods in no order.
    bool nodes = true;
    // Keep the pods of other nodes too; on_chosen_node tells them apart.
    bool every_node = false;
  };

  // Reads the cluster. Throws InputError and ApiError.
  Selection(Client& client, SelectOptions options, Needs needs);

  const PodStore& pods() const { return pods_; }
  // What was named and has no pod, and the pods that cannot be read: NAMESPACE/NAME, and why.
  using Gaps = std::map<std::string, std::string>;
  const Gaps& missing() const { return missing_; }
  const Gaps& unreadable() const { return unreadable_; }
  bool is_empty() const;
  // For a command that only reads: warns of those, and returns the exit status.
  int report_gaps() const;

  // By its own name.
  bool names(const Pod& pod) const { return named_.contains({"Pod", pod.name}); }
  // By its name or its workload's.
  bool is_asked_for(const Pod& pod) const;
  // As they were when the pod was first read.
  const PodDetails& details(const Pod& pod) const;
  // Empty for every namespace.
  const std::string& ns() const { return ns_; }
  // "in namespace shop", "in any namespace"
  std::string where() const;

  NodeRef node(const std::string& name) const;
  bool on_chosen_node(const std::string& name) const;
  // Deadlines are then those that the guard keeps.
  void set_guarded(bool guarded) { guarded_ = guarded; }
  Situation situation(const NodeRef& node) const;
  // With what a watch has seen of the pod, after a `refresh`.
  Situation situation(PodStore::Id id, const NodeRef& node) const;
  // Selects again from what a watch has, with no call of the API. Throws InputError.
  void refresh(const ClusterCache& cache, Time controller_started);
  // Whether a pod that was edited or replaced since would still be selected. Throws ApiError.
  bool still_selects(const LivePod& pod) const;

 private:
  void choose_nodes();
  void read_pods();
  void read_nodes();
  void list_nodes(const std::string& selector);

  Client& client_;
  const SelectOptions options_;
  const Needs needs_;
  const std::string ns_;
  std::optional<std::set<std::string>> chosen_nodes_;
  PodStore pods_;
  std::set<WorkloadName> named_;
  Gaps missing_;
  Gaps unreadable_;
  std::unordered_map<std::string, PodDetails> details_;  // Of the few that have any.
  std::unordered_map<PodStore::Id, Sighting> sightings_;
  std::unordered_map<std::string, NodeRef> nodes_;
  Time controller_started_ = 0;
  bool guarded_ = false;
};

}  // namespace reprieve
