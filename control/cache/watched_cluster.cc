#include "control/cache/watched_cluster.h"

#include <utility>

#include "base/json_writing.h"
#include "kube/client/watch.h"

namespace reprieve {

WatchedCluster::WatchedCluster(Api& api, ClusterCache& cache, FairMutex& mutex,
                               std::function<void(std::string_view)> trouble, const std::string& ns,
                               bool with_leases)
    : cache_(cache), mutex_(mutex), trouble_(std::move(trouble)) {
  using enum ClusterCache::Resource;
  const auto start = [&](const std::string& path, ClusterCache::Resource resource) {
    threads_.emplace_back([this, &api, path, resource](const std::stop_token& stop) {
      keep(api, path, resource, stop);
    });
  };
  start(core_path("pods", ns), kPods);
  start(core_path("nodes"), kNodes);
  start(core_path("namespaces"), kNamespaces);
  if (with_leases) start(kNodeLeasesPath, kLeases);
}

void WatchedCluster::keep(Api& api, const std::string& path, ClusterCache::Resource resource,
                          const std::stop_token& stop) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const auto say = [&](const std::string& error) { trouble_(name + ": " + error); };
  const auto tell = [&](void (ClusterCache::*news)(ClusterCache::Resource)) {
    const std::lock_guard lock(mutex_);
    (cache_.*news)(resource);
  };
  const auto give = [&](void (ClusterCache::*news)(ClusterCache::Resource, Json), Json object) {
    const std::lock_guard lock(mutex_);
    (cache_.*news)(resource, object);
  };
  // One object that cannot be read must not hide the rest, nor leave its old self behind.
  const auto unreadable = [&](const UnreadableObject& object) {
    say(object.text());
    const nlohmann::json gone{{"metadata", {{"namespace", object.ns}, {"name", object.name}}}};
    give(&ClusterCache::deleted, JsonParser().parse(dump_json(gone)));
  };
  std::string last_error;
  follow(
      api, path,
      {.listing = [&] { tell(&ClusterCache::listing); },
       .changed = [&](Json object) { give(&ClusterCache::changed, object); },
       .deleted = [&](Json object) { give(&ClusterCache::deleted, object); },
       .listed = [&] { tell(&ClusterCache::listed); },
       .current = [&] { last_error.clear(); },
       .broken =
           [&](const std::exception& error) {
             if (std::exchange(last_error, error.what()) != error.what()) say(last_error);
           },
       .unreadable = unreadable,
       .fresh = [&](bool fresh) { tell(fresh ? &ClusterCache::current : &ClusterCache::broken); }},
      stop);
}

}  // namespace reprieve
