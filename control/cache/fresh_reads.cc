#include "control/cache/fresh_reads.h"

#include <utility>

#include "kube/objects/objects.h"

namespace reprieve {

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

}  // namespace reprieve
