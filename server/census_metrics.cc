#include "server/census_metrics.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <utility>

#include "control/cache/pod_census.h"

namespace reprieve {

void publish_census(WatchedCluster& cluster, Metrics& metrics, const std::stop_token& stop) {
  using Family = prometheus::Family<prometheus::Gauge>;
  const auto family = [&](const char* name, const char* help) -> Family& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(metrics.registry());
  };
  Family& pending = family("reprieve_namespace_pods_pending_eviction", "Pods that a taint evicts.");
  Family& held = family("reprieve_namespace_pods_held", "Held pods, by whose hold it is.");
  std::map<prometheus::Gauge*, Family*> shown;
  const auto show = [&](const PodCensus::Counts& counts) {
    auto stale = std::exchange(shown, {});
    for (const auto& [group, pods] : counts) {
      // Prometheus gives the label `namespace` to the replica's own.
      std::map<std::string, std::string> labels{{"pod_namespace", group.ns}};
      if (!group.hold.empty()) labels["source"] = group.hold;
      Family& owner = group.hold.empty() ? pending : held;
      prometheus::Gauge& gauge = owner.Add(labels);
      gauge.Set(static_cast<double>(pods));
      shown[&gauge] = &owner;
      stale.erase(&gauge);
    }
    for (const auto& [gauge, owner] : stale) owner->Remove(gauge);
  };

  std::unique_lock lock(cluster.mutex());
  PodCensus census(cluster.cache());
  for (bool running = true; running; lock.lock()) {
    const auto counts = cluster.cache().complete() ? std::optional(census.counts()) : std::nullopt;
    lock.unlock();
    if (counts) show(*counts);
    running = sleep_for(std::chrono::seconds(1), stop);
  }
  show({});
}

}  // namespace reprieve
