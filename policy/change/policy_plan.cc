#include "policy/change/policy_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/change/authorship.h"
#include "policy/change/inject.h"
#include "policy/change/planner.h"

namespace reprieve {
namespace {

// Applies a `reprieve/evict-after` that the webhook has not seen, within the rule's bounds.
void sync_annotation(Draft& draft, const std::string& key, EvictAfter wanted, const Rule& rule) {
  const auto given = time_in(draft.state.set, key);
  if (draft.state.chosen.contains(key)) return;
  if (given) {
    const Tolerations& list = draft.resting.tolerations;
    const Taint taint = typical_taint(key);
    // If only a wildcard matches, the API server dropped Reprieve's entry. That is no edit.
    const bool dropped = first_match(list, taint) && std::ranges::all_of(list, [&](auto& entry) {
                           return entry.is_wildcard() || !entry.tolerates(taint);
                         });
    const EvictAfter has = countdown(list, taint).after;
    // The API server drops an entry only if a longer one covers it.
    if (dropped && has > *given) draft.limits.merged = true;
    if (!dropped && (*given == wanted || has != *given)) return;
  }
  draft.set(key, rule.allows(key, wanted) ? wanted : std::clamp(wanted, rule.min, rule.max));
}

// Gives back as much of an author's clamped time as the rule now allows. A pod's rule can change: a
// pod that is restored from a backup gets its owner only after it has been created.
void ease_clamp(Draft& draft, const std::string& key, const Rule& rule) {
  const auto authors = time_in(draft.state.overridden, key);
  const auto clamped = time_in(draft.state.clamped, key);
  if (draft.resting.evict_after || !authors || !clamped || !draft.state.chosen.contains(key) ||
      !rule.allows(key, *clamped) || resting_time(draft, key) != *clamped) {
    return;
  }
  const EvictAfter nearest = std::clamp(*authors, rule.min, rule.max);
  if (nearest == *clamped || !draft.give(typical_taint(key), nearest)) return;
  draft.record_chosen(key, nearest);
  draft.state.clamped[key] = nearest;
}

// The same for `reprieve/evict-after`, unless that was edited since the clamp. A hold that was
// dropped stays so, since nobody expects a running pod to become held.
void ease_clamped_annotation(Draft& draft, const Rule& rule) {
  auto& record = draft.state.clamped_annotation;
  EvictionSettings& settings = draft.resting;
  if (!record || record->is != settings.evict_after) return;
  const auto authors = EvictionSettings{.evict_after = record->was}.wanted_time();
  if (!authors) return;
  const bool is_allowed = rule.allows_annotation(*authors);
  settings.evict_after = record->is =
      is_allowed ? record->was : std::clamp(*authors, rule.min, rule.max).text();
  if (is_allowed) record.reset();
  draft.state.authored.evict_after = as_authored(settings).evict_after;
}

void sync_times(Draft& draft, const Rule& rule, const Policy& policy) {
  const auto wanted = draft.resting.wanted_time();
  draft.state.rule = rule.name;
  for (const auto& [key, time] : rule.evict_after) {
    if (wanted && is_builtin(key)) {
      sync_annotation(draft, key, *wanted, rule);
      continue;
    }
    ease_clamp(draft, key, rule);
    // The author's entry may be shadowed, and so unchecked. Apply it only if admission would accept
    // its time.
    const Toleration* own = authors_toleration(draft, key, policy);
    const EvictAfter theirs = own != nullptr ? effective_time(own->seconds) : time;
    const bool as_written = own == nullptr || own->seconds == theirs.field();
    if (as_written && rule.allows(key, theirs)) apply_rule(draft, key, rule, policy);
  }
}

// What the pod would have for a taint without the entry that Reprieve gave it. An entry cannot be
// taken off a live pod, so 0 s stands for no toleration.
EvictAfter time_without_ours(const Draft& draft, const std::string& key, const Policy& policy) {
  if (is_builtin(key)) return policy.builtin_seconds.at(key);
  Tolerations others = draft.resting.tolerations;
  std::erase_if(others, [&](const Toleration& entry) { return entry.key == key; });
  return countdown(others, typical_taint(key)).after;
}

// Times from `reprieve/evict-after` stay, since an author or an operator has asked for them.
void withdraw_times(Draft& draft, const Policy& policy) {
  Rule none{.evict_after = {}};
  for (const auto* given : {&draft.state.set, &draft.state.clamped}) {
    for (const auto& [key, time] : *given) {
      // A tenant can forge the state, so never add a toleration only because the state names it.
      if (key != kOutOfService && !(is_builtin(key) && draft.resting.wanted_time()) &&
          first_match(draft.resting.tolerations, typical_taint(key)))
        none.evict_after[key] = time_without_ours(draft, key, policy);
    }
  }
  for (const auto& [key, time] : none.evict_after) {
    ease_clamp(draft, key, none);
    if (draft.state.set.contains(key)) apply_rule(draft, key, none, policy);
  }
}

Plan sync_running_timer(Planner& planner, bool allow_earlier) {
  auto& [pod, situation, ns, draft, plan] = planner;
  const Tolerations& tolerations = draft.resting.tolerations;
  const NewDeadline next = new_deadline(pod, tolerations, situation);
  // An earlier taint may have started a timer that ends past the max. A retime would make that
  // deadline certain, so leave the timer as it is.
  const EvictAfter time = planner.resting_countdown().after;
  const Time began = promised_deadline(pod, tolerations, situation) - time.seconds();
  const Time restarted = situation.controller_started + kClockSkew;
  if (!next.unsure && EvictAfter(next.deadline - std::max(began, restarted) - kClockSkew) >
                          std::max(situation.max, time)) {
    return planner.refuse("its timer may run past its rule's max, and is left as it is");
  }
  plan.earlier = next.may_be_earlier();
  if (allow_earlier || !plan.earlier) return planner.retime_to(next.deadline);
  return planner.refuse(fmt::format("the policy {} bring its eviction forward to {}",
                                    next.shorter ? "would" : "may",
                                    format_time(std::max(next.deadline, situation.now))));
}

// The longest time that the pod was given for a taint: by its rule, by Reprieve, or by someone who
// may pass the bounds. A longer one has got past admission.
EvictAfter longest_admitted(const Draft& draft, const std::string& key, const Rule& rule) {
  EvictAfter longest = std::max(rule.max, rule.evict_after.at(key));
  for (const auto* record : {&draft.state.set, &draft.state.granted})
    longest = std::max(longest, time_in(*record, key).value_or(longest));
  // For a custom taint, `set` records the annotation's time in `chosen`.
  const auto chosen = time_in(draft.state.chosen, key);
  return chosen && chosen == draft.resting.wanted_time() ? std::max(longest, *chosen) : longest;
}

// True if some time was above the max.
bool clamp_to_max(Draft& draft, const Rule& rule, const Policy& policy,
                  std::span<const Taint> present) {
  Taints managed;
  for (const auto& [key, time] : rule.evict_after) managed.push_back(typical_taint(key));
  std::ranges::copy_if(present, std::back_inserter(managed), [&](const Taint& taint) {
    return taint.evicts() && rule.evict_after.contains(taint.key);
  });
  bool clamped = false;
  for (const Taint& taint : managed) {
    const EvictAfter time = countdown(draft.resting.tolerations, taint).after;
    if (time <= longest_admitted(draft, taint.key, rule)) continue;
    const bool is_default =
        is_builtin(taint.key) && authors_toleration(draft, taint.key, policy) == nullptr;
    if (!draft.give(taint, rule.max)) continue;
    clamped = true;
    if (is_default) {
      draft.set(taint.key, rule.max);
      continue;
    }
    // As for a clamp at admission, `sync` gives the author's time back under a rule that allows it.
    draft.state.overridden[taint.key] = time;
    draft.state.clamped[taint.key] = rule.max;
    draft.record_chosen(taint.key, rule.max);
  }
  return clamped;
}

}  // namespace

bool is_sent_to_webhook(const Selector& selector, const std::string& name, const Namespace* ns) {
  if (ns != nullptr) return selects(selector, ns->labels);
  // Every namespace has a label with its name, so that part of the selector needs no lookup.
  constexpr std::string_view kNameLabel = "kubernetes.io/metadata.name";
  const auto is_by_name = [&](const Requirement& each) { return each.key == kNameLabel; };
  return selects(filtered(selector, is_by_name), {{kNameLabel, name}});
}

Situation PolicyView::bounded(const Pod& pod, Situation situation) const {
  if (governs(pod) && pod.left_alone().empty() && !situation.taints().empty()) {
    situation.max = rule_for(pod, situation.node)->max_on(situation.taints());
  }
  return situation;
}

Plan plan_by_policy(const LivePod& pod, const PolicyView& view, const Situation& situation,
                    bool allow_earlier) {
  return plan_sync(pod, view.rule_for(pod, situation.node), view, view.bounded(pod, situation),
                   allow_earlier);
}

Plan plan_sync(const LivePod& pod, const RuleChoice& rule, const PolicyView& view,
               const Situation& situation, bool allow_earlier) {
  Planner planner{pod, situation, view.ns.get()};
  if (auto plan = planner.obstacle()) return *plan;
  Draft& draft = planner.draft;
  // If the policy does not govern the pod, only undo or finish what Reprieve began.
  const bool audited = rule->mode == Mode::kAudit;
  const bool exempt = audited || !view.governs(pod);
  const bool withdraws = audited && rule->withdraws && !rule.guess && pod.settings.state.readable();
  if (withdraws) allow_earlier = false;
  if (exempt && !withdraws && !draft.state.suspended()) {
    return planner.leave_alone(audited ? "its rule only audits" : "its namespace is exempt");
  }
  if (rule.guess) return planner.refuse("its namespace's labels cannot be read");

  if (!pod.settings.state.present()) draft.state.authored = as_authored(pod.settings);
  const Draft original = draft;
  if (!exempt && !rule->hold && !draft.state.retime) ease_clamped_annotation(draft, *rule);
  const bool by_person = pod.settings.wants_hold().value_or(draft.state.held) &&
                         (draft.state.held || (rule->allows_hold() && !exempt));
  set_holds(draft.state, by_person, rule->hold && !exempt, situation.now);
  if (draft.state.retime) return planner.resume_retime();
  // Leave the times alone while the policy holds the pod: a rule that was added only to hold pods
  // is not meant to change their times.
  if (draft.state.held_by_policy || (exempt && !withdraws)) return planner.write(draft.settings());

  const Countdown before = planner.resting_countdown();
  const Draft with_old_times = draft;
  if (withdraws) {
    withdraw_times(draft, view.policy);
  } else {
    sync_times(draft, *rule, view.policy);
  }
  const Countdown after = planner.resting_countdown();
  if (draft.resting.tolerations == original.resting.tolerations) {
    const bool same_holds =
        with_old_times.state == original.state && (withdraws || !hold_disagrees(pod.settings));
    return planner.write(same_holds ? pod.settings : with_old_times.settings());
  }
  // A release starts a new timer, so a shorter time needs `allow_earlier` here too.
  if (original.state.any_hold() && !draft.state.held && after.runs() &&
      after.after < before.after) {
    if (!allow_earlier) return planner.write(with_old_times.settings());
    planner.plan.earlier = true;
  }
  if (original.state.any_hold() || draft.state.held || !after.runs() || after == before ||
      !planner.beyond_help().empty()) {
    return planner.settle();
  }
  return sync_running_timer(planner, allow_earlier);
}

Plan plan_bounds(const LivePod& pod, const Rule* rule, const Policy& policy, const Namespace* ns,
                 const Situation& situation) {
  Planner planner{pod, situation, ns};
  if (auto plan = planner.obstacle()) return *plan;
  if (pod.settings.state->retime) return planner.resume_retime();
  const Time start = rule != nullptr ? start_of_max(pod, situation) : kUnknownTime;
  if (start == kUnknownTime || rule->hold || pod.settings.state->any_hold() ||
      !planner.beyond_help().empty())
    return planner.do_nothing();

  const auto& running = planner.plan.old_deadline;
  const bool clamped = clamp_to_max(planner.draft, *rule, policy, situation.taints());
  LivePod within = pod;
  within.settings.tolerations = planner.draft.resting.tolerations;
  const Time end = end_of_max(within, situation);
  // An unmanaged taint can have started a longer timer before a managed one came.
  if (!clamped && (!running || running->nominal - kClockSkew <= end)) return planner.do_nothing();
  planner.plan.note = fmt::format("its time was above the max of rule {}", rule->name);
  if (!planner.resting_countdown().runs()) return planner.settle();
  // Aim at the end of the max, but never later than the running timer would end.
  const Time latest = running ? running->latest : start + rule->max.seconds();
  return planner.retime_to(std::min(end, latest));
}

}  // namespace reprieve
