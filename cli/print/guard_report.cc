#include "cli/print/guard_report.h"

#include <fmt/format.h>

#include <algorithm>

namespace reprieve {
namespace {

using enum StatusLine::Level;

StatusLine describe_gate(const GuardHealth& health) {
  constexpr std::string_view kTopic = "Gate";
  if (health.controller_has_own_identity == false) {
    return {kProblem, kTopic,
            "it cannot work, and no pause holds: the controllers share one identity, as there is "
            "no ServiceAccount kube-system/node-controller. Use kubectl reprieve hold",
            Right::kPatchPods};
  }
  if (health.gate_is_registered == false) {
    if (health.api_server_enforces == true)
      return {kProblem, kTopic,
              "it is not registered, so a pod may still be evicted after its pause ends. Run helm "
              "upgrade"};
    return {
        kProblem, kTopic,
        "it is not registered, so no pause holds. Run helm upgrade, or use kubectl reprieve hold",
        Right::kPatchPods};
  }
  if (!health.gate_is_registered || !health.controller_has_own_identity ||
      !health.api_server_enforces) {
    return {kUnknown, kTopic,
            "not checked: that needs the rights of the chart's viewer or operator role"};
  }
  if (*health.api_server_enforces)
    return {kFine, kTopic, "it is registered, and the API server enforces pauses too"};
  return {
      kUnknown, kTopic,
      "only the gate enforces a pause, since its admission policy is not bound. Run helm upgrade"};
}

}  // namespace

std::optional<std::string> open_gate_warning(const GuardHealth& health, const Policy& policy) {
  const auto respects_budgets = [](const Rule& rule) {
    return rule.mode != Mode::kAudit && rule.respect_budgets_for > EvictAfter(0);
  };
  const char* setting =
      respects_budgets(policy.defaults) || std::ranges::any_of(policy.rules(), respects_budgets)
          ? "respectBudgetsFor"
      : policy.guard.auto_pauses.empty() || policy.defaults.mode == Mode::kAudit ? nullptr
                                                                                 : "autoPause";
  if (!health.gate_fails_open || setting == nullptr) return std::nullopt;
  return std::string(
             "it fails open, so when a replica's node is cut off, pods can be evicted in spite of "
             "the policy's ") +
         setting + ". Take guard.failurePolicy out of the chart's values";
}

std::vector<StatusLine> describe_guard(const GuardHealth& health) {
  constexpr std::string_view kTopic = "Evictor";
  std::vector<StatusLine> lines{describe_gate(health)};
  if (!health.has_leader) {
    lines.push_back({kUnknown, kTopic,
                     "its Lease was not read: that needs the chart's viewer or operator role"});
  } else if (*health.has_leader && !health.leaders_trouble.empty()) {
    lines.push_back({kProblem, kTopic,
                     fmt::format("a replica leads, but is failing: {}. {}", health.leaders_trouble,
                                 kLookAtReplicas)});
  } else if (*health.has_leader) {
    lines.push_back({kFine, kTopic, "a replica leads"});
  } else {
    lines.push_back(
        {kProblem, kTopic,
         fmt::format("no replica leads, so no pause runs out and no refused pod is evicted. {}",
                     kLookAtReplicas)});
  }
  return lines;
}

}  // namespace reprieve
