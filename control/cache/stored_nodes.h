// Nodes and Leases as the API server has them now, and not as a watch does, and writes of a node's
// taints. Each call throws ApiError and InputError. `terms` gives the timeout, the attempts and the
// stop.
#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "base/json.h"
#include "kube/client/api.h"
#include "policy/guard/cluster_view.h"
#include "policy/guard/node_view.h"
#include "policy/guard/taints.h"
#include "policy/model/pod.h"

namespace reprieve {

// Null if there is none.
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

// A controller manager with no leader election has no Lease, and is taken to be running.
ControllerManager read_controller_manager(Api& api, const Call& terms);

struct StoredNode {
  Node node;
  std::string resource_version;
};

std::optional<StoredNode> read_stored_node(Api& api, const std::string& name,
                                           const std::stop_token& stop = {});

// Those that cannot be read are left out.
std::vector<StoredNode> list_stored_nodes(Api& api, const Call& terms);

// A watch can lag unnoticed, so whatever rests on a node's silence asks this first. `watched` is
// the version of its Lease that was seen to stand still, and empty if it had none.
bool lease_is_still(Api& api, const std::string& node, const std::string& watched,
                    const std::stop_token& stop);

// Stores the taints that `edited.node` has. It is tried once, and fails with a 409 if the node has
// changed since it was read. False if the node has gone.
bool write_taints(Api& api, const StoredNode& edited, const std::stop_token& stop);

// Reads the node afresh, lets `edit` change its taints, and writes them. False if there was nothing
// to write.
bool edit_taints(Api& api, const std::string& name, const std::function<void(Node&)>& edit,
                 const std::stop_token& stop = {});

}  // namespace reprieve
