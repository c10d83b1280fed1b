// Reading whether a node may be fenced, and writing its fence. Each call throws ApiError and
// InputError.
#pragma once

#include <set>

#include "kube/client/api.h"
#include "policy/guard/fence.h"

namespace reprieve {

struct StoredNode {
  Node node;
  std::string resource_version;
};
std::optional<StoredNode> read_stored_node(Api& api, const std::string& name,
                                           const std::stop_token& stop = {});

// The nodes that have a VolumeAttachment.
std::set<std::string> nodes_with_volumes(Api& api, const std::stop_token& stop = {});

// Each is tried once, and fails with a 409 if the node has changed since it was read.
void write_taints(Api& api, const StoredNode& stored, const Taints& taints,
                  const std::stop_token& stop = {});
void add_fence(Api& api, const StoredNode& stored, std::string_view by,
               const std::stop_token& stop = {});

}  // namespace reprieve
