#include "control/inspect/claims_and_budgets.h"

#include <utility>

#include "kube/objects/selector.h"
#include "kube/objects/spare_objects.h"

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

bool Volumes::has_single_attach(const LivePod& pod) {
  if (!pod.claims.empty() && !std::exchange(has_listed_, true)) {
    list_if_possible(selection_.caller(), core_path("persistentvolumeclaims", selection_.ns()),
                     [&](Json claim) { add_claim(claim, found_); });
  }
  return pod.has_single_attach(found_.shared_claims);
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
  if (!list_if_possible(selection.caller(), group_path("policy/v1", "poddisruptionbudgets", ns),
                        keep))
    return std::nullopt;
  return tally;
}

}  // namespace reprieve
