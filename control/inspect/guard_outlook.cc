#include "control/inspect/guard_outlook.h"

#include "cli/print/output.h"
#include "control/guard/pauses.h"

namespace reprieve {

GuardOutlook::GuardOutlook(Api& api, const Installation& installation, const Policy& policy)
    : installation_(&installation),
      policy_(&policy),
      now_(api.now()),
      stored_(list_pauses(api).value_or(Pauses())) {}

void GuardOutlook::find_tripped(Api& api, const std::optional<SupposedFailure>& supposed) {
  try {
    if (policy_ != nullptr) tripped_ = forecast_pauses(api, *policy_, stored_, supposed);
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    warn(std::string("automatic pauses are not foreseen: ") + error.what());
  }
}

const Pause* GuardOutlook::tripped_over(const Pod& pod, const Node* node,
                                        const Deadline& deadline) const {
  for (const auto& [pause, outcome] : tripped_) {
    if (outcome == TrippedPause::Outcome::kBegins && pause.in_force(deadline.nominal) &&
        pod.ns != kUnguardedNamespace && installation_->view(*policy_, pod).sends(pod) &&
        pause.scope.covers(pod, node)) {
      return &pause;
    }
  }
  return nullptr;
}

std::optional<GuardCase> GuardOutlook::case_of(const LivePod& pod, const Node* node) const {
  if (policy_ == nullptr || pod.ns == kUnguardedNamespace) return std::nullopt;
  const PolicyView view = installation_->view(*policy_, pod);
  if (!view.sends(pod)) return std::nullopt;
  return guard_case(*policy_, pod, node, view.ns.get(), stored_, now_);
}

std::optional<Time> GuardOutlook::budget_wait(const LivePod& pod, const Node* node,
                                              const Deadline& deadline) const {
  const auto known = case_of(pod, node);
  return known ? forecast_budget_wait(*known, deadline) : std::nullopt;
}

bool GuardOutlook::force_deletes(const LivePod& pod, const Node* node) const {
  const auto known = case_of(pod, node);
  return known && known->governed && !known->rule->force_delete_after.is_never();
}

}  // namespace reprieve
