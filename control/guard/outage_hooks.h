// How the automatic pause and the automatic fence get the policy, and tell what they did.
#pragma once

#include "policy/rules/policy.h"

namespace reprieve {

struct OutageAct {
  enum class Kind : uint8_t { kPaused, kHealthy, kFenced, kUnfenced };
  Kind kind;
  std::string subject;  // The name of the Pause or the node.
  std::string why;
  bool audited = false;  // It was not done, because of `mode: audit`.
};

// None may block. Only `policy` is required.
struct OutageHooks {
  std::function<std::shared_ptr<const Policy>()> policy;
  std::function<void(const OutageAct&)> acted = [](auto&) {};
  std::function<void(std::string_view)> trouble = [](auto) {};
};

}  // namespace reprieve
