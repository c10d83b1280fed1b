// Which automatic pauses an outage trips, for a command that reads the cluster once.
#pragma once

#include "kube/client/api.h"
#include "policy/guard/cluster_view.h"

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

// The groups of `guard.autoPause` that are over their threshold, or would be. It reads every node,
// and the pods of those in trouble, but nothing if the policy has no such rule. Throws ApiError and
// InputError.
std::vector<TrippedPause> forecast_pauses(Api& api, const ClusterView& view,
                                          const std::optional<SupposedFailure>& supposed);

}  // namespace reprieve
