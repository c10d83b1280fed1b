// Nodes and the controller manager's Lease, read from the API server and not from a watch.
#pragma once

#include <mutex>
#include <unordered_map>

#include "base/json.h"
#include "kube/client/api.h"
#include "policy/guard/cluster_view.h"
#include "policy/model/pod.h"

namespace reprieve {

// Null if there is none. `terms` gives the timeout, the attempts and the stop. Throws ApiError and
// InputError.
NodeRef get_node(Api& api, const std::string& name, const Call& terms);

inline std::span<const Taint> taints_of(const NodeRef& node) {
  return node ? node->taints : std::span<const Taint>();
}

// The pods of one node share a reading for a second. Any thread may call.
class RecentNodes {
 public:
  explicit RecentNodes(Api& api) : api_(api) {}

  // Gives `known` back if the node cannot be read.
  NodeRef read(const std::string& name, NodeRef known, const std::stop_token& stop);
  void forget();

 private:
  Api& api_;
  std::mutex mutex_;
  Time second_ = 0;
  std::unordered_map<std::string, NodeRef> nodes_;
};

// By the dates that its holder wrote in the Lease's spec.
bool lease_has_lapsed(Json spec, Time now);

// A controller manager with no leader election has no Lease, and is taken to be running. `terms`
// gives the timeout, the attempts and the stop. Throws ApiError and InputError.
ControllerManager read_controller_manager(Api& api, const Call& terms);

}  // namespace reprieve
