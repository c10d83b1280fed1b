// What the policy's answers to an outage would do, for a command that reads the cluster once.
#pragma once

#include "kube/client/api.h"
#include "policy/guard/auto_pause.h"
#include "policy/guard/guard.h"

namespace reprieve {

// A failure that has not happened.
struct SupposedFailure {
  Taint taint;
  std::function<bool(const std::string& node)> strikes;
};

struct TrippedPause {
  Pause pause;  // As it would be made now.
  enum class Outcome : uint8_t {
    kBegins,
    kInForce,  // The group already has one.
    kSpent,    // It had one, and has not been healthy since.
    kAudited,
  };
  Outcome outcome = Outcome::kBegins;

  // One sentence.
  std::string text() const;
};

// The groups of `guard.autoPause` that are over their threshold, or would be. It reads every node,
// and the pods of those in trouble, but nothing if the policy has no such rule. Throws ApiError and
// InputError.
std::vector<TrippedPause> forecast_pauses(Api& api, const Policy& policy,
                                          std::span<const Pause> stored,
                                          const std::optional<SupposedFailure>& supposed);

// Until when its disruption budgets may keep a pod that has this deadline. Nothing if they may not.
// Give `known` the node with any supposed taint.
std::optional<Time> forecast_budget_wait(const GuardCase& known, const Deadline& deadline);

}  // namespace reprieve
