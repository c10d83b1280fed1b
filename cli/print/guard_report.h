// What `pause` and `status` say of whether the guard can work.
#pragma once

#include "control/guard/guard_health.h"
#include "policy/admission/concerns.h"
#include "policy/rules/policy.h"

namespace reprieve {

inline constexpr std::string_view kLookAtReplicas =
    "See kubectl get pods -A -l app.kubernetes.io/name=reprieve, and their logs";

struct StatusLine {
  enum class Level : uint8_t { kFine, kUnknown, kProblem };
  Level level;
  std::string_view topic;
  std::string text;
  Right remedy_needs = Right::kNone;
};

// Nothing unless the gate fails open, and the policy has a setting that only the gate upholds.
std::optional<std::string> open_gate_warning(const GuardHealth& health, const Policy& policy);

// For a cluster that has the Pause resource.
std::vector<StatusLine> describe_guard(const GuardHealth& health);

}  // namespace reprieve
