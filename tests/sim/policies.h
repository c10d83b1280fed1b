// The simulator's own account of a policy, from which it writes the text that the product reads.
#pragma once

#include "policy/rules/policy.h"
#include "tests/sim/objects.h"
#include "tests/sim/scene.h"

namespace reprieve::sim {

inline constexpr std::string_view kShutdownTaint = "example.com/off";
inline constexpr Seconds kEndAfterHealthy = 10;

struct RuleSpec {
  // Nothing for a taint that it does not manage.
  ByKey<std::optional<Seconds>> times{300, 300};
  Seconds min = 0;
  Seconds max = kForever;
  std::string_view mode = "enforce";
  bool hold = false;
  Seconds respect_budgets_for = 0;
  Seconds force_delete_after = kForever;
};

struct PolicySpec {
  enum class Match : uint8_t { kNoRule, kLabel, kNode, kNamespace, kOwner };
  RuleSpec defaults;
  Match match = Match::kNoRule;
  RuleSpec rule;
  std::string_view timer_running = "deny";
  bool clamps = false;   // `out-of-bounds: clamp`.
  bool earlier = false;  // The reconciler may bring timers forward.
  // How long an automatic pause lasts. Each pool is a group.
  std::optional<Seconds> auto_pause;
  int min_nodes = 1;
  bool pauses_only_shop = false;
  bool fences = false;  // `fenceOn` names kShutdownTaint.

  bool ignores_shutdown = false;  // So does `ignoreTaints`.
  int taint_up_to = 0;

  // With what a rule takes from the defaults.
  RuleSpec rule_for(const StoredPod& pod) const;
  std::string text() const;
};

struct PolicyInForce {
  explicit PolicyInForce(const PolicySpec& given)
      : spec(given), parsed(std::make_shared<const Policy>(parse_policy(spec.text()))) {}

  PolicySpec spec;
  std::shared_ptr<const Policy> parsed;
};

// A time that someone might ask for.
Seconds some_time(Dice& dice);
// Changes one thing or a few.
PolicySpec edited(PolicySpec policy, Dice& dice, const Setup& setup);

}  // namespace reprieve::sim
