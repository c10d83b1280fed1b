// Why a stored pod needs someone's attention, for `status`.
#pragma once

#include "policy/change/policy_plan.h"

namespace reprieve {

enum class Attention : uint8_t {
  kDiffers,  // From the policy, and `sync` would mend that.
  kUnfinished,
  kBeyondBounds,
  kRestricted,  // The API server does not let it have its time or its hold.
  kOverdue,
  kUnknownDeadline,
  kUnreadable,
  // It is free of its rule's `max` only if it really is a DaemonSet's.
  kClaimsDaemonSet,
};

// `view` is null if the policy is unknown.
std::vector<Attention> attention_for(const LivePod& pod, const PolicyView* view,
                                     Situation situation);

}  // namespace reprieve
