#include "control/cache/leader_view.h"

#include "control/cache/stored_nodes.h"

namespace reprieve {

LeaderView::LeaderView(Api& cluster, ClusterCache& objects, Workers& callers, Troubles& failing,
                       LeaderOptions given, CurrentPolicy policy)
    : api(cluster),
      cache(objects),
      workers(callers),
      troubles(failing),
      options(std::move(given)),
      policy_(std::move(policy)),
      view_{.node = [this](const std::string& name) { return cache.node(name); },
            .namespace_named = [this](const std::string& ns) { return cache.namespace_named(ns); },
            .outage = [this](const std::string& node) { return cache.outages().find(node); },
            .selector_for = always(options.namespaces),
            .guard = options.guard ? GuardState::kOn : GuardState::kOff,
            .manager = {.away = true}} {}

ClusterView& LeaderView::current() {
  view_.now = api.now();
  view_.policy = policy_();
  view_.every_node_is_down = cache.node_view().marked().is_all();
  return view_;
}

void LeaderView::step() {
  manager_poll_.step(read_controller_manager, [this](const ControllerManager& manager,
                                                     const ApiError* failure, Time asked) {
    view_.manager = failure == nullptr ? manager : ControllerManager{view_.manager.started, true};
    if (!options.guard) return asked + 30;
    troubles.note(LeaderTask::kReadManagerLease, "the controller manager's Lease", failure);
    // A watch can seem to run while the API server is away, and no kubelet can renew its Lease.
    NodeView& nodes = cache.node_view();
    if (failure != nullptr && (failure->status() == 0 || failure->status() >= 500) &&
        nodes.is_watching()) {
      nodes.set_watching(true, api.now());
    }
    return asked + 1;
  });
}

}  // namespace reprieve
