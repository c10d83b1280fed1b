#include "policy/guard/guard.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/guard/budget_wait.h"
#include "policy/guard/force_delete.h"

namespace reprieve {
namespace {

struct Due {
  Time earliest;
  Time latest;
  std::string taint;
};

std::optional<Due> due_on(const Node& node, const GuardCase& known,
                          const std::optional<Sighting>& seen) {
  const auto deadline = deadline_of(
      known.pod, {.now = known.now,
                  .node = &node,
                  .max = known.governed ? known.rule->max_on(node.taints) : EvictAfter::never(),
                  .seen = seen,
                  .guarded = true});
  if (!deadline) return std::nullopt;
  return Due{deadline->earliest, deadline->latest, node.taints[deadline->taint].key};
}

// When the pod is due, and would also be if its node had only the taints that count. A running
// timer stands whichever taint began it, so leaving some out must never bring a pod forward.
template <typename Counts>
std::optional<Due> due_by(const GuardCase& known, Counts counts) {
  const auto evicts = [&](const Taint& taint) { return taint.evicts() && counts(taint); };
  if (known.node == nullptr || std::ranges::none_of(known.node->taints, evicts)) return {};
  auto whole = due_on(*known.node, known, known.seen);
  const auto left_out = [&](const Taint& taint) { return taint.evicts() && !counts(taint); };
  if (!whole || std::ranges::none_of(known.node->taints, left_out)) return whole;
  Node fewer = *known.node;
  std::erase_if(fewer.taints, left_out);
  const auto part = due_on(fewer, known, std::nullopt);
  if (!part) return std::nullopt;
  return Due{std::max(whole->earliest, part->earliest), std::max(whole->latest, part->latest),
             part->taint};
}

std::optional<Due> due_by_fence(const GuardCase& known) {
  return due_by(known, [](const Taint& taint) { return taint.key == kOutOfService; });
}

std::optional<Due> due_by_custom_taints(const GuardCase& known) {
  return due_by(known, [](const Taint& taint) { return !is_builtin(taint.key); });
}

// Only the controller manager takes the built-in taints off, so a recovered node may have them.
bool still_counts(const Taint& taint, const Node& node) {
  return !(node.ready == Node::Ready::kTrue && is_builtin(taint.key));
}

std::optional<Due> due_by_any_taint(const GuardCase& known) {
  return due_by(known, [&](const Taint& taint) { return still_counts(taint, *known.node); });
}

bool is_overdue(const std::optional<Due>& due, Time now) { return due && due->latest < now; }

std::optional<Time> first_overdue(std::initializer_list<std::optional<Due>> all) {
  std::optional<Time> first;
  for (const auto& due : all) {
    if (due && due->latest != kUnknownTime)
      first = std::min(first.value_or(due->latest + 1), due->latest + 1);
  }
  return first;
}

std::optional<Refusal> refuse_for_pause(const GuardCase& known) {
  const Pause* pause = pause_over(known.pod, known.node, known.pauses, known.now);
  if (pause == nullptr) return std::nullopt;
  return Refusal{RefusalCode::kPaused,
                 fmt::format("Pause {} covers it{}{}", pause->name,
                             pause->reason.empty() ? "" : ": ", pause->reason)};
}

std::string why_no_taint_evicts(const GuardCase& known) {
  if (known.pod.node.empty()) return "it is not bound to a node";
  const bool recovered =
      known.node == nullptr || std::ranges::none_of(known.node->taints, [&](const Taint& taint) {
        return taint.evicts() && still_counts(taint, *known.node);
      });
  return recovered ? "no taint of node " + known.pod.node + " evicts pods any more"
                   : "it tolerates the taints of node " + known.pod.node + " for ever";
}

std::optional<Refusal> refuse_for_budgets(const GuardCase& known, const Due& due) {
  const auto until = budget_wait_ends(known, due.latest);
  if (!until || known.now > *until) return std::nullopt;
  return Refusal{RefusalCode::kBudget,
                 "it is Ready, so its disruption budgets decide when it goes"};
}

Fate fate_when_overdue(const Due& due, Time now, bool refused) {
  const Time turn_over = due.latest + kControllersTurn;
  if (!refused && now < turn_over) return {.next_look = turn_over};
  return {.kind = Fate::Kind::kGoes, .deadline = due.latest, .taint = due.taint};
}

}  // namespace

GuardCase guard_case(const Policy& policy, const LivePod& pod, const Node* node,
                     const Namespace* ns, std::span<const Pause> pauses, Time now) {
  RuleChoice rule = policy.choose(pod, node, ns);
  const bool governed = rule->mode != Mode::kAudit && !policy.exempts_namespace(pod.ns) &&
                        !pod.facts.too_many_tolerations;
  return {pod, node, std::move(rule), governed, pauses, now};
}

std::string Refusal::message() const { return fmt::format("[{}] {}", name_of(why), cause); }

std::optional<Refusal> judge_eviction(const GuardCase& known) {
  if (known.pod.facts.terminating || is_fenced_off(known)) return std::nullopt;
  if (auto paused = refuse_for_pause(known)) return paused;
  if (!known.governed) return std::nullopt;
  const auto due = due_by_any_taint(known);
  if (!due) return Refusal{RefusalCode::kNotDue, why_no_taint_evicts(known)};
  if (known.now >= due->earliest) return refuse_for_budgets(known, *due);
  return Refusal{RefusalCode::kNotDue,
                 fmt::format("it tolerates {} until {}", short_taint_name(due->taint),
                             format_time(due->earliest))};
}

std::optional<Refusal> judge_without_node(const GuardCase& known) {
  if (known.pod.facts.terminating) return std::nullopt;
  if (!known.governed && !refuse_for_pause(known)) return std::nullopt;
  return Refusal{RefusalCode::kLookupFailed, "node " + known.pod.node + " could not be read"};
}

Fate fate_of(const GuardCase& known, EvictorKnows also) {
  using enum Fate::Kind;
  const Time now = known.now;
  if (known.pod.facts.terminating) return fate_when_terminating(known, also);
  const auto fence = due_by_fence(known);
  if (fence && is_overdue(fence, now)) return fate_when_overdue(*fence, now, also.refused);
  const auto due = due_by_any_taint(known);
  if (!due || !is_overdue(due, now)) return {.next_look = first_overdue({due})};
  if (const Pause* pause = pause_over(known.pod, known.node, known.pauses, now))
    return {kPaused, first_overdue({fence}), pause, due->latest, due->taint};
  if (also.manager_is_away) {
    const auto custom = due_by_custom_taints(known);
    if (!is_overdue(custom, now))
      return {kStalled, first_overdue({custom}), nullptr, due->latest, due->taint};
  }
  Fate fate = fate_when_overdue(*due, now, also.refused);
  fate.budgets_until = budget_wait_ends(known, due->latest).value_or(0);
  if (now <= fate.budgets_until) fate.way = Fate::Way::kThroughBudgets;
  return fate;
}

std::optional<GuardCase> as_if_enforced(GuardCase known, const Policy& policy) {
  if (known.rule->mode != Mode::kAudit || policy.exempts_namespace(known.pod.ns)) return {};
  known.governed = true;
  return known;
}

bool is_fenced_off(const GuardCase& known) {
  const auto fence = due_by_fence(known);
  return fence && fence->latest <= known.now;
}

Unpaused if_unpaused(const GuardCase& known) {
  if (known.pod.facts.terminating) return Unpaused::kUntouched;
  if (const auto due = due_by_any_taint(known))
    return due->earliest <= known.now ? Unpaused::kDue : Unpaused::kPending;
  return known.pod.status.eviction_tried != 0 ? Unpaused::kRecovered : Unpaused::kUntouched;
}

}  // namespace reprieve
