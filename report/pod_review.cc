#include "report/pod_review.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/admission/checks.h"
#include "policy/change/authorship.h"
#include "policy/change/retime.h"
#include "policy/model/labels.h"

namespace reprieve {
namespace {

std::string lacks(std::string_view field, const std::vector<std::string>& patterns,
                  std::string_view value) {
  return fmt::format("{} is [{}], and the pod has {}", field, printable(joined(patterns), 200),
                     value.empty() ? "none" : value);
}

std::string unlisted(std::string_view field, const std::vector<std::string>& patterns,
                     std::string_view value) {
  return patterns.empty() || any_glob(patterns, value) ? "" : lacks(field, patterns, value);
}

std::string unowned(const Match& match, const Pod& pod) {
  if (match.takes_owner_of(pod)) return "";
  const std::string kind = pod.facts.of_deployment ? "Deployment" : pod.owner_kind;
  return lacks("ownerKinds", match.owner_kinds, pod.facts.of_rollout ? "Rollout" : kind);
}

std::string unselected(std::string_view field, const Selector& selector, const Labels* labels) {
  for (const Requirement& requirement : selector) {
    if (labels == nullptr) return fmt::format("{} needs labels that cannot be read", field);
    if (selects({requirement}, *labels)) continue;
    const auto value = labels->find(requirement.key);
    return fmt::format(
        "{} asks for {}, and {}", field, selector_syntax({requirement}),
        value ? fmt::format("the label is {}", excerpt(*value)) : "there is no such label");
  }
  return "";
}

std::string mismatch(const Match& match, const Pod& pod, const Node* node, const Namespace* ns) {
  for (std::string why :
       {unlisted("namespaces", match.namespaces, pod.ns), unowned(match, pod),
        unlisted("priorityClasses", match.priority_classes, pod.priority_class),
        unselected("podSelector", match.pod_selector, &pod.labels),
        unselected("nodeSelector", match.node_selector, &node_labels_for(pod, node)),
        unselected("namespaceSelector", match.namespace_selector,
                   ns != nullptr ? &ns->labels : nullptr)}) {
    if (!why.empty()) return why;
  }
  return "";
}

// A kubelet makes its node the owner of each mirror pod.
bool is_real_mirror(const Pod& pod) {
  return pod.facts.mirror && pod.owner_kind == "Node" && pod.owner_name == pod.node &&
         !pod.left_alone().empty();
}

bool was_set_in_vain(const EvictionSettings& settings) {
  const auto wanted = settings.wanted_time();
  if (!wanted || origin_of_time(settings) != Origin::kOperator) return false;
  const Tolerations resting = resting_tolerations(settings);
  return std::ranges::any_of(kBuiltinTaints, [&](std::string_view key) {
    return countdown(resting, typical_taint(key)).after != *wanted;
  });
}

void add_by_policy(std::vector<Attention>& found, const LivePod& pod, const PolicyView& view,
                   const Situation& situation) {
  if (!pod.settings.state->retime) {
    const Plan plan = plan_by_policy(pod, view, situation, true);
    if (plan.writes()) found.push_back(Attention::kDiffers);
    if (plan.restricted) found.push_back(Attention::kRestricted);
  }
  const RuleChoice rule = view.rule_for(pod, situation.node);
  if (!view.governs(pod) || rule.guess || is_real_mirror(pod) ||
      view.policy.action(Code::kOutOfBounds) == Action::kIgnore ||
      find_beyond_bounds(pod, *rule, situation).empty()) {
    return;
  }
  found.push_back(pod.owner_kind == "DaemonSet" ? Attention::kClaimsDaemonSet
                                                : Attention::kBeyondBounds);
}

}  // namespace

PodReview review_pod(LivePod pod, const Node* node, const PolicyView& view, Time now) {
  if (!view.governs(pod) || !pod.left_alone().empty()) return {};
  RuleChoice rule = view.rule_for(pod, node);
  PodReview review{rule->name, rule->mode == Mode::kAudit};
  review.min = rule->min;
  review.max = rule->max;
  if (rule.guess) return review;
  review.respect_budgets_for = rule->respect_budgets_for;
  review.force_delete_after = rule->force_delete_after;
  std::optional<Rule> enforced;
  if (rule->mode != Mode::kEnforce) {
    enforced.emplace(*rule).mode = Mode::kEnforce;
    rule.rule = &*enforced;
  }
  // Without the node's taints, no timer stands between the pod and its times.
  const Situation at_rest{now};
  if (pod.settings.state->retime) pod.settings = restore_times(Draft(pod.settings), now);
  Plan plan = plan_sync(pod, rule, view, at_rest, true);
  if (plan.writes()) review.enforced = pod.settings = std::move(plan.next);
  review.out_of_bounds = !find_beyond_bounds(pod, *rule, at_rest).empty();
  return review;
}

bool stays_forever(std::span<const TaintTime> times) {
  return std::ranges::any_of(
      times, [](const TaintTime& each) { return is_builtin(each.key) && each.time.is_never(); });
}

std::vector<PassedRule> rules_passed_over(const Pod& pod, const Node* node,
                                          const PolicyView& view) {
  std::vector<PassedRule> passed;
  for (const Rule& rule : view.policy.rules()) {
    std::string why = mismatch(rule.match, pod, node, view.ns.get());
    if (why.empty()) break;
    passed.push_back({rule.name, std::move(why)});
  }
  return passed;
}

std::vector<Attention> attention_for(const LivePod& pod, const PolicyView* view,
                                     Situation situation) {
  if (!pod.is_running()) return {};
  if (pod.facts.too_many_tolerations) return {Attention::kUnreadable};
  std::vector<Attention> found;
  if (view != nullptr) {
    add_by_policy(found, pod, *view, situation);
    situation = view->bounded(pod, situation);
  }
  if (was_set_in_vain(pod.settings)) found.push_back(Attention::kSetInVain);
  if (pod.settings.state->retime) found.push_back(Attention::kUnfinished);
  if (const auto deadline = deadline_of(pod, situation)) {
    if (deadline->overdue(situation.now)) found.push_back(Attention::kOverdue);
    if (deadline->latest == kUnknownTime) found.push_back(Attention::kUnknownDeadline);
  }
  return found;
}

}  // namespace reprieve
