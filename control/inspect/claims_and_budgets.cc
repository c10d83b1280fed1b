#include "control/inspect/claims_and_budgets.h"

#include <algorithm>

#include "kube/objects/selector.h"

namespace reprieve {
namespace {

// These only add to what is shown, so no failure may stop a command in an outage.
bool list_if_possible(const Caller& caller, const std::string& path,
                      const std::function<void(Json)>& visit) {
  try {
    return list_if_allowed(caller, path, visit);
  } catch (const std::runtime_error& error) {
    caller.warn(std::string("some concerns may be wrong or missing: ") + error.what());
    return false;
  }
}

}  // namespace

bool Volumes::has_single_attach(const Pod& pod) {
  const PodDetails& details = selection_.details(pod);
  if (details.has_disk || details.claims.empty()) return details.has_disk;
  if (!shared_claims_) {
    auto& shared = shared_claims_.emplace();
    list_if_possible(
        selection_.caller(), core_path("persistentvolumeclaims", selection_.ns()), [&](Json claim) {
          const Json metadata = claim["metadata"];
          claim["spec"]["accessModes"].each([&](Json mode) {
            if (mode.text().ends_with("Many"))
              shared.insert(metadata["namespace"].string() + '/' + metadata["name"].string());
          });
        });
  }
  return std::ranges::any_of(details.claims, [&](const std::string& claim) {
    return !shared_claims_->contains(pod.ns + '/' + claim);
  });
}

std::optional<BudgetTally> read_budgets(const Selection& selection) {
  const std::string& ns = selection.ns();
  BudgetTally tally;
  const auto keep = [&](Json budget) {
    // With no selector it covers no pod, and with an empty one, all.
    if (!budget["spec"]["selector"]) return;
    const Json status = budget["status"];
    tally.add_budget(
        budget["metadata"]["namespace"].string(),
        {budget["metadata"]["name"].string(), read_selector(budget["spec"]["selector"]),
         status["currentHealthy"].integer().value_or(0),
         status["desiredHealthy"].integer().value_or(0)});
  };
  const std::string scope = ns.empty() ? "" : "/namespaces/" + ns;
  if (!list_if_possible(selection.caller(), "/apis/policy/v1" + scope + "/poddisruptionbudgets",
                        keep))
    return std::nullopt;
  return tally;
}

}  // namespace reprieve
