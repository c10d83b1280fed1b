#include "server/census_metrics.h"

namespace reprieve {

void CensusMetrics::publish() {
  constexpr LeaderGauges::Family kPending{"reprieve_namespace_pods_pending_eviction",
                                          "Pods that a taint evicts."};
  constexpr LeaderGauges::Family kHeld{"reprieve_namespace_pods_held",
                                       "Held pods, by whose hold it is."};
  size_t pending = 0;
  size_t held = 0;
  for (const auto& [group, pods] : census_.counts()) {
    // Prometheus gives the label `namespace` to the replica's own.
    LeaderGauges::Labels labels{{"pod_namespace", group.ns}};
    if (!group.hold.empty()) labels["source"] = group.hold;
    gauges_.set(group.hold.empty() ? kPending : kHeld, labels, static_cast<double>(pods));
    (group.hold.empty() ? pending : held) += pods;
  }
  gauges_.drop_others();
  if (with_totals_) metrics_.pods_counted(pending, held, census_.unfinished_moves());
}

}  // namespace reprieve
