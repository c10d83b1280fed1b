#include "control/cache/leader_view.h"

#include "control/cache/controller_manager.h"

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
  view_.every_node_is_down = cache.every_node_is_down();
  view_.last_node_failure = cache.last_node_failure();
  return view_;
}

void LeaderView::step() {
  const Time now = api.now();
  if (now < next_lease_read_) return;
  next_lease_read_ = kUnknownTime;
  workers.ask([&cluster = api,
               terms = workers.one_try()] { return read_controller_manager(cluster, terms); },
              [this, now](const ControllerManager& manager, const ApiError* failure) {
                next_lease_read_ = now + (options.guard ? 1 : 30);
                // Only the guard depends on it.
                if (options.guard)
                  troubles.note(LeaderTask::kReadManagerLease, "the controller manager's Lease",
                                failure);
                view_.manager =
                    failure == nullptr ? manager : ControllerManager{view_.manager.started, true};
              });
}

}  // namespace reprieve
