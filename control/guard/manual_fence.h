// A person's fence. Each call throws ApiError and InputError.
#pragma once

#include "control/guard/node_taints.h"
#include "kube/client/list.h"

namespace reprieve {

// Throws InputError if there is none of that name.
StoredNode existing_node(Api& api, const std::string& name);

// Why its machine may be running. Empty if nothing shows that. Unless Kubernetes has seen the
// node go silent, it watches the Lease, for its whole duration at most.
std::string sign_of_life(Api& api, const Node& node);

// Looks for a sign of life again, and returns it, or else leaves the node fenced.
std::string fence_unless_alive(Api& api, const std::string& name);
// Takes the taint off, whoever put it on and whatever its effect. False if there was none.
bool remove_fence(Api& api, const std::string& name);

std::vector<LivePod> pods_of_node(Api& api, const std::string& name,
                                  const OnUnreadable& unreadable);

// Evicts those that the node's fence evicts and that are still running, as the guard would.
// Returns the first error, if any.
std::string evict_fenced_pods(Api& api, const Node& node, std::span<const LivePod> pods);

}  // namespace reprieve
