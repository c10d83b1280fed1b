#include "control/guard/node_taints.h"

#include <chrono>
#include <functional>

#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

constexpr std::chrono::seconds kNodeCallTimeout{10};

StoredNode stored_node(Json object) {
  return {read_node(object), object["metadata"]["resourceVersion"].string()};
}

}  // namespace

std::optional<StoredNode> read_stored_node(Api& api, const std::string& name,
                                           const std::stop_token& stop) {
  const auto object =
      api.find({.path = core_path("nodes", "", name), .timeout = kNodeCallTimeout, .stop = stop});
  return object ? std::optional(stored_node(object)) : std::nullopt;
}

std::vector<StoredNode> list_stored_nodes(Api& api, const Call& terms) {
  std::vector<StoredNode> nodes;
  const auto keep = [&](Json object) { nodes.push_back(stored_node(object)); };
  list(api, terms.at(core_path("nodes")), keep, skip_unreadable);
  return nodes;
}

bool lease_is_still(Api& api, const std::string& node, const std::string& watched,
                    const std::stop_token& stop) {
  const auto lease = api.find(
      {.path = lease_path({kNodeLeaseNamespace, node}), .timeout = kNodeCallTimeout, .stop = stop});
  return !lease || read_kubelet_lease(lease).version == watched;
}

bool write_taints(Api& api, const StoredNode& edited, const std::stop_token& stop) {
  const Call terms{
      .timeout = kNodeCallTimeout, .attempts = 1, .stop = stop, .waits_if_busy = false};
  const std::string patch = taints_patch(edited.node, edited.resource_version);
  return unless_status(404, [&] {
    api.send(terms.write("PATCH", core_path("nodes", "", edited.node.name), patch, kMergePatch));
  });
}

bool edit_taints(Api& api, const std::string& name, const std::function<void(Node&)>& edit,
                 const std::stop_token& stop) {
  auto stored = read_stored_node(api, name, stop);
  if (!stored) return false;
  const Taints before = stored->node.taints;
  edit(stored->node);
  return stored->node.taints != before && write_taints(api, *stored, stop);
}

}  // namespace reprieve
