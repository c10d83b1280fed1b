// Reading nodes as they are stored, and writing their taints. Each call throws ApiError and
// InputError.
#pragma once

#include <functional>

#include "kube/client/api.h"
#include "policy/guard/node_view.h"
#include "policy/guard/taints.h"

namespace reprieve {

struct StoredNode {
  Node node;
  std::string resource_version;
};

std::optional<StoredNode> read_stored_node(Api& api, const std::string& name,
                                           const std::stop_token& stop = {});

// Those that cannot be read are left out. `terms` gives the timeout, the attempts and the stop.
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
