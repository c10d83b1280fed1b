// Nodes as they are now, for a write whose effect depends on their taints.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "kube/client/api.h"
#include "policy/model/pod.h"

namespace reprieve {

// Throws ApiError and InputError.
NodeRef get_node(Api& api, const std::string& name, const std::stop_token& stop = {});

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

}  // namespace reprieve
