#include "tests/sim/policies.h"

#include <algorithm>

namespace reprieve::sim {
namespace {

std::string times_text(const RuleSpec& rule) {
  std::string times;
  for (const Key key : kKeys) {
    if (!rule.times[key]) continue;
    times += fmt::format("{}{}: {}", times.empty() ? "" : ", ",
                         is_node_condition(key) ? name_of(key) : taint_of(key).key,
                         text_of(*rule.times[key]));
  }
  std::string text = fmt::format("evictAfter: {{{}}}, min: {}, max: {}", times, text_of(rule.min),
                                 text_of(rule.max));
  if (rule.respect_budgets_for > 0)
    text += ", respectBudgetsFor: " + text_of(rule.respect_budgets_for);
  if (rule.force_delete_after != kForever)
    text += ", forceDeleteAfter: " + text_of(rule.force_delete_after);
  return text;
}

void edit_rule(RuleSpec& rule, Dice& dice) {
  const size_t what = dice.below(12);
  if (what < 3) {
    rule.times[kNotReadyKey] = rule.times[kUnreachableKey] = some_time(dice);
  } else if (what < 6) {
    const Key key = dice.pick({kNotReadyKey, kUnreachableKey, kManagedKey});
    rule.times[key] = some_time(dice);
  } else if (what < 9) {
    rule.max = dice.pick<Seconds>({60, 600, 600, kForever});
    rule.min = dice.pick<Seconds>({0, 0, 0, 10});
  } else if (what < 11) {
    rule.hold = !rule.hold;
  } else {
    rule.mode = dice.pick<std::string_view>({"enforce", "warn", "audit"});
  }
}

void edit_guard(PolicySpec& policy, Dice& dice) {
  policy.auto_pause = dice.pick<std::optional<Seconds>>({{}, {}, {}, 50, 700, kForever});
  policy.min_nodes = dice.pick({1, 2});
  policy.pauses_only_shop = dice.one_in(2);
  policy.fences = dice.one_in(2);
  policy.ignores_shutdown = dice.one_in(2);
  policy.taint_up_to = dice.pick({0, 34, 34, 67, 100});
  for (RuleSpec* rule : {&policy.defaults, &policy.rule}) {
    rule->respect_budgets_for = dice.pick<Seconds>({0, 50, 600});
    rule->force_delete_after = dice.pick<Seconds>({kForever, 20, 300});
  }
  if (policy.rule.respect_budgets_for == 0)
    policy.rule.respect_budgets_for = policy.defaults.respect_budgets_for;
  if (policy.rule.force_delete_after == kForever)
    policy.rule.force_delete_after = policy.defaults.force_delete_after;
}

void keep_within_bounds(RuleSpec& rule) {
  for (auto& time : rule.times) {
    if (time) time = std::clamp(*time, rule.min, rule.max);
  }
}

}  // namespace

RuleSpec PolicySpec::rule_for(const StoredPod& pod) const {
  const std::array fits{false, pod.gold, pod.node == kEdgeNode, pod.in_second_namespace(),
                        pod.owner == "Job"};
  RuleSpec chosen = fits.at(static_cast<size_t>(match)) ? rule : defaults;
  chosen.hold = chosen.hold || defaults.hold;
  return chosen;
}

std::string PolicySpec::text() const {
  constexpr std::array kMatches{
      "", "podSelector: {matchLabels: {tier: gold}}", "nodeSelector: {matchLabels: {pool: edge}}",
      "namespaceSelector: {matchLabels: {env: prod}}", "ownerKinds: [Job]"};
  std::string text = fmt::format("{{apiVersion: reprieve/v1, kind: Policy, defaults: {{{}}}",
                                 times_text(defaults));
  if (defaults.mode != "enforce") text += fmt::format(", mode: {}", defaults.mode);
  if (defaults.hold) text += ", hold: true";
  if (timer_running != "deny" || clamps) {
    text += fmt::format(", checks: {{timer-running: {}{}}}", timer_running,
                        clamps ? ", out-of-bounds: clamp" : "");
  }
  if (earlier) text += ", reconcile: {earlierPerMinute: 60}";
  std::string guard = fences ? fmt::format("fenceOn: [{}], ", kShutdownTaint) : "";
  if (taint_up_to != 0) guard += fmt::format("taintUpTo: {}%, ", taint_up_to);
  if (auto_pause) {
    guard += fmt::format(
        "autoPause: [{{name: auto, per: pool, minNodes: {}, for: {}, endAfterHealthy: {}{}{}}}]",
        min_nodes, text_of(*auto_pause), kEndAfterHealthy,
        pauses_only_shop ? ", namespaces: [shop]" : "",
        ignores_shutdown ? ", ignoreTaints: ['example.com/of*']" : "");
  }
  if (!guard.empty()) text += ", guard: {" + guard + "}";
  if (match != Match::kNoRule) {
    text += fmt::format(", rules: [{{name: r, match: {{{}}}, {}, mode: {}{}}}]",
                        kMatches.at(static_cast<size_t>(match)), times_text(rule), rule.mode,
                        rule.hold ? ", hold: true" : "");
  }
  return text + "}";
}

Seconds some_time(Dice& dice) {
  return dice.pick<Seconds>({0, 8, 12, 12, 40, 40, 60, 60, 240, 300, 600, 3600, 7200, kForever});
}

PolicySpec edited(PolicySpec policy, Dice& dice, const Setup& setup) {
  using enum PolicySpec::Match;
  do {
    const size_t what = dice.below(10);
    if (what < 5) {
      edit_rule(policy.defaults, dice);
    } else if (what < 8) {
      const auto match = dice.pick({kLabel, kLabel, kNode, kNode, kNamespace, kOwner, kNoRule});
      if (policy.match == kNoRule || what == 5) policy.match = match;
      edit_rule(policy.rule, dice);
    } else if (what == 8) {
      policy.timer_running = dice.pick<std::string_view>({"deny", "warn", "rearm", "rearm"});
      if (policy.timer_running == "rearm" && !setup.reconciler) policy.timer_running = "deny";
    } else {
      policy.earlier = !policy.earlier;
    }
  } while (dice.one_in(2));
  if (dice.one_in(2) && setup.guard) edit_guard(policy, dice);
  policy.clamps = dice.one_in(4);
  auto& custom = policy.rule.times[kManagedKey];
  if (!custom) custom = policy.defaults.times[kManagedKey];
  keep_within_bounds(policy.defaults);
  keep_within_bounds(policy.rule);
  return policy;
}

}  // namespace reprieve::sim
