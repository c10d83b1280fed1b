#include "control/guard/kubelet_leases.h"

#include <algorithm>

#include "base/json.h"

namespace reprieve {

KubeletLeases::Sign KubeletLeases::read(Api& api, const std::string& node, Call terms) {
  constexpr int64_t kKubeletsDefault = 40;
  constexpr size_t kMostRemembered = 20'000;
  terms.path = lease_path({"kube-node-lease", node});
  const auto body = api.find(terms);
  if (!body) return Sign::kLapsed;
  JsonParser parser;
  const Json lease = parser.parse(*body);
  const Time now = api.now();
  const Time duration = lease["spec"]["leaseDurationSeconds"].integer().value_or(kKubeletsDefault);
  // The API server dates each change by its own clock, which saves waiting to see one.
  Time written = 0;
  lease["metadata"]["managedFields"].each(
      [&](Json manager) { written = std::max(written, manager["time"].time().value_or(0)); });

  const std::lock_guard lock(mutex_);
  if (seen_.size() >= kMostRemembered) seen_.clear();
  Seen& seen = seen_[node];
  const std::string_view version = lease["metadata"]["resourceVersion"].text();
  const bool changed = seen.since != 0 && seen.version != version;
  if (changed || seen.since == 0) seen = {std::string(version), now};
  if (now > (written != 0 ? written : seen.since) + duration) return Sign::kLapsed;
  const bool claims_life = now <= lease["spec"]["renewTime"].time().value_or(0) + duration;
  return changed || claims_life ? Sign::kRenewed : Sign::kUnsure;
}

}  // namespace reprieve
