// Which automatic pauses an outage trips and which taints it brings, for a command that reads the
// cluster once.
#pragma once

#include "control/inspect/selection.h"
#include "policy/guard/taint_outlook.h"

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
    kSpent,    // These nodes have had one, and have not recovered since.
    kAudited,
  };
  Outcome outcome = Outcome::kBegins;

  // One sentence.
  std::string text() const;
};

// Each call throws ApiError and InputError.

// The groups of `guard.autoPause` that are over their threshold, or would be. It reads every node,
// and the pods of those in trouble, but nothing if the policy has no such rule.
std::vector<TrippedPause> forecast_pauses(Api& api, const ClusterView& view,
                                          const std::optional<SupposedFailure>& supposed);

// It reads every node, but only if one of the selection's is down and untainted, or is supposed to
// be. Empty if the user may not list nodes.
TaintOutlooks forecast_taints(const Selection& selection, const ClusterView& view,
                              const std::optional<SupposedFailure>& supposed);

// The rules of `guard.autoPause` that count no node.
std::vector<const AutoPause*> rules_without_nodes(Api& api, const GuardPolicy& policy);

}  // namespace reprieve
