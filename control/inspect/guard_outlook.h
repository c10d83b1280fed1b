// What the policy has the guard do in an outage, for `schedule` and `status`.
#pragma once

#include "control/inspect/installation.h"
#include "control/inspect/outage_forecast.h"

namespace reprieve {

// With no policy, as when the guard is off, it foresees nothing.
class GuardOutlook {
 public:
  GuardOutlook() = default;
  // The arguments must outlive it. Throws ApiError and InputError.
  GuardOutlook(Api& api, const Installation& installation, const Policy& policy);

  // Reads which automatic pauses a failure trips. Throws the same.
  void find_tripped(Api& api, const std::optional<SupposedFailure>& supposed);
  const std::vector<TrippedPause>& tripped() const { return tripped_; }
  // One that is about to begin, and would keep the pod past its deadline. Null if none.
  const Pause* tripped_over(const Pod& pod, const Node* node, const Deadline& deadline) const;

  // Until when disruption budgets may keep it.
  std::optional<Time> budget_wait(const LivePod& pod, const Node* node,
                                  const Deadline& deadline) const;
  // Whether the guard removes it once it is stuck Terminating.
  bool force_deletes(const LivePod& pod, const Node* node) const;

 private:
  std::optional<GuardCase> case_of(const LivePod& pod, const Node* node) const;

  const Installation* installation_ = nullptr;
  const Policy* policy_ = nullptr;
  Time now_ = 0;
  Pauses stored_;
  std::vector<TrippedPause> tripped_;
};

}  // namespace reprieve
