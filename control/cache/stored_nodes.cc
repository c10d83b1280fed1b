#include "control/cache/stored_nodes.h"

#include <chrono>
#include <utility>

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

NodeRef get_node(Api& api, const std::string& name, const Call& terms) {
  const auto object = api.find(terms.at(core_path("nodes", "", name)));
  return object ? std::make_shared<const Node>(read_node(object)) : nullptr;
}

NodeRef RecentNodes::read(const std::string& name, NodeRef known, const std::stop_token& stop) {
  if (name.empty()) return nullptr;
  std::unique_lock lock(mutex_);
  if (const Time now = api_.now(); std::exchange(second_, now) != now) nodes_.clear();
  if (const auto found = nodes_.find(name); found != nodes_.end()) return found->second;
  lock.unlock();
  try {
    known = get_node(api_, name, {.stop = stop});
  } catch (const std::runtime_error&) {
    return known;
  }
  lock.lock();
  return nodes_[name] = std::move(known);
}

void RecentNodes::forget() {
  const std::lock_guard lock(mutex_);
  nodes_.clear();
}

bool lease_has_lapsed(Json spec, Time now) {
  const Time ends =
      spec["renewTime"].time().value_or(0) + spec["leaseDurationSeconds"].integer().value_or(0);
  return spec["holderIdentity"].text().empty() || ends + kClockSkew < now;
}

ControllerManager read_controller_manager(Api& api, const Call& terms) {
  const auto lease = api.find(terms.at(lease_path({"kube-system", "kube-controller-manager"})));
  if (!lease) return {};
  const Json spec = lease["spec"];
  return {spec["acquireTime"].time().value_or(0), lease_has_lapsed(spec, api.now())};
}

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
