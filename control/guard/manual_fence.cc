#include "control/guard/manual_fence.h"

#include "control/guard/pod_eviction.h"
#include "kube/objects/lease_object.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

// The node controller writes to a node that has just failed.
template <typename Write>
auto again_on_conflict(Write write) {
  constexpr int kTries = 10;
  for (int tries = 1;; ++tries) {
    try {
      return write();
    } catch (const ApiError& error) {
      if (error.status() != 409 || tries == kTries) throw;
    }
  }
}

}  // namespace

StoredNode existing_node(Api& api, const std::string& name) {
  auto stored = is_dns_subdomain(name) ? read_stored_node(api, name) : std::nullopt;
  if (!stored) throw InputError("there is no node " + excerpt(name));
  return *std::move(stored);
}

std::string sign_of_life(Api& api, const Node& node) {
  if (node.ready == Node::Ready::kTrue) return "it is Ready";
  NodeView view;
  view.set_watching(true, api.now());
  JsonParser parser;
  std::string first_version;
  while (const auto body = api.find({.path = lease_path({kNodeLeaseNamespace, node.name})})) {
    const Json object = parser.parse(*body);
    const KubeletLease lease = read_kubelet_lease(object);
    const Time now = api.now();
    view.lease_changed(node.name, &lease, now);
    if (first_version.empty()) first_version = lease.version;
    // The node controller has watched the Lease of a node that it marks as Unknown.
    const bool was_watched = node.ready == Node::Ready::kUnknown && lease.written != 0;
    if (was_watched && now > lease.written + lease.duration) break;
    if (lease.version != first_version ||
        now <= object["spec"]["renewTime"].time().value_or(0) + lease.duration) {
      return "its kubelet still renews its Lease";
    }
    if (view.silent_for(node.name, now) > lease.duration) break;
    sleep_for(std::chrono::seconds(1), {});
  }
  return "";
}

std::string fence_unless_alive(Api& api, const std::string& name) {
  return again_on_conflict([&] {
    const StoredNode stored = existing_node(api, name);
    std::string sign = sign_of_life(api, stored.node);
    if (sign.empty() && fence_of(stored.node) == nullptr) add_fence(api, stored, kFencedByPerson);
    return sign;
  });
}

bool remove_fence(Api& api, const std::string& name) {
  return again_on_conflict([&] {
    const StoredNode stored = existing_node(api, name);
    Taints taints = stored.node.taints;
    const bool had_one =
        std::erase_if(taints, [](const Taint& taint) { return taint.key == kOutOfService; }) > 0;
    if (had_one) write_taints(api, stored, taints);
    return had_one;
  });
}

std::vector<LivePod> pods_of_node(Api& api, const std::string& name,
                                  const OnUnreadable& unreadable) {
  std::vector<LivePod> pods;
  list(
      api, with_query(core_path("pods"), {{"fieldSelector", "spec.nodeName=" + name}}),
      [&](Json object) { pods.push_back(read_live_pod(object)); }, {}, unreadable);
  return pods;
}

std::string evict_fenced_pods(Api& api, const Node& node, std::span<const LivePod> pods) {
  const Taint* fence = fence_of(node);
  const auto as_read = std::make_shared<const Node>(node);
  std::string first_error;
  for (const LivePod& pod : pods) {
    if (fence == nullptr || pod.facts.terminating || !goes_with_fence(pod, *fence)) continue;
    const auto still_goes = [&](const LivePod& newer) { return goes_with_fence(newer, *fence); };
    Eviction eviction{pod, {.node = as_read}, still_goes, api.now()};
    evict(api, eviction, {});
    if (first_error.empty() && eviction.result == Eviction::Result::kFailed)
      first_error = eviction.error;
  }
  return first_error;
}

}  // namespace reprieve
