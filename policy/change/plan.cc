#include "policy/change/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "policy/change/authorship.h"
#include "policy/change/inject.h"
#include "policy/change/planner.h"

namespace reprieve {
namespace {

void give_time(Draft& draft, EvictAfter time, std::span<const Taint> taints) {
  std::vector<Taint> timed;
  for (const Taint& taint : taints) {
    const Countdown timer = countdown(draft.resting.tolerations, taint);
    const bool managed = draft.state.manages(taint.key) && taint.key != kOutOfService;
    if (taint.evicts() && timer.tolerated && (timer.runs() || managed) && !is_builtin(taint.key)) {
      timed.push_back(taint);
    }
  }
  for (const auto* times : {&draft.state.set, &draft.state.chosen}) {
    for (const auto& [key, value] : *times) {
      // A tenant can forge the state, so never add a toleration only because the state names it.
      if (!is_builtin(key) && key != kOutOfService &&
          first_match(draft.resting.tolerations, typical_taint(key))) {
        timed.push_back(typical_taint(key));
      }
    }
  }
  for (const Taint& taint : timed) {
    note_overridden(draft, taint);
    if (draft.give(taint, time)) draft.record_chosen(taint.key, time);
  }
  for (const auto key : kBuiltinTaints) {
    note_overridden(draft, typical_taint(key));
    draft.set(key, time);
  }
  if (draft.resting.wanted_time() != time) draft.resting.evict_after = time.text();
}

bool is_undated(const Tolerations& tolerations, const Situation& situation) {
  const TaintHistory history = situation.history();
  return std::ranges::none_of(situation.taints(), [&](const Taint& taint) {
    return countdown(tolerations, taint).runs() &&
           (taint.added || history.arrival_period(taint).seen);
  });
}

// The pod after `hold` or `release`, with a record of the `reprieve/evict` that it replaces.
EvictionSettings with_recorded_hold(const Draft& before, bool held, Time now) {
  Draft after = before;
  set_persons_hold(after, held, now);
  after.state.authored = record_of_change(before, after, false);
  return std::move(after).settings();
}

Plan set_running_timer(Planner& planner, const SetTerms& terms, bool same_times) {
  auto& [pod, situation, ns, draft, plan] = planner;
  const Retime::Phase phase =
      terms.hand_over ? Retime::Phase::kRequested : Retime::Phase::kCancelled;
  // Running the same command again finishes the first run's retime, and keeps its deadline.
  if (same_times && draft.state.retime) return planner.resume_retime(phase);
  const Tolerations& tolerations = draft.resting.tolerations;
  const auto& pending = plan.old_deadline;
  const Time promised = promised_deadline(pod, tolerations, situation);
  if (same_times && !terms.from_now && pending && pending->earliest >= promised)
    return planner.do_nothing();

  const Time from_now = situation.now + terms.time.seconds();
  Time deadline = from_now;
  if (!terms.from_now) {
    const Time asked = is_undated(tolerations, situation) ? from_now : promised;
    deadline = std::max(asked, new_deadline(pod, tolerations, situation).deadline);
    if (deadline > asked + kClockSkew) {
      plan.note =
          "its timer may run for longer than that, and keeps its time. --from now overrides this";
    }
  }
  const Time had = aim_of_retime(pod, situation).value_or(pending ? pending->latest : kUnknownTime);
  // Starting a timer brings an eviction forward too, unless a release was asked for.
  plan.earlier = deadline < had && !pod.settings.state->any_hold();
  return planner.retime_to(deadline, phase);
}

Plan set_time(const LivePod& pod, const SetTerms& terms, const Situation& situation) {
  Planner planner{pod, situation};
  if (auto plan = planner.obstacle()) return *plan;
  if (const auto why = planner.beyond_help(); !why.empty()) return planner.refuse(why);
  Draft& draft = planner.draft;
  const Draft before = draft;
  give_time(draft, terms.time, situation.taints());
  if (!draft.not_given.empty()) return planner.refuse(draft.unmet(pod.settings));
  if (pod.settings.wants_hold() == true || (terms.release && draft.state.held))
    set_persons_hold(draft, !terms.release, situation.now);
  draft.state.authored = record_of_change(before, draft, true);
  if (draft.state.any_hold()) {
    planner.plan.note =
        draft.state.held
            ? "it is held; the new time applies once it is released. --release does both"
            : "the policy holds it; the new time applies once it is released";
    return planner.write(draft.settings());
  }
  if (!planner.resting_countdown().runs()) return planner.settle();
  return set_running_timer(planner, terms, draft.resting == before.resting);
}

// A tenant can forge the record, and an operator's `undo` would then carry it past `max`. Returns
// what would be above it, or empty text.
std::string beyond_max(const EvictionSettings& was, const EvictionSettings& is, const Rule& rule) {
  if (rule.mode != Mode::kEnforce || rule.max.is_never()) return "";
  if (is.wants_hold() == true && was.wants_hold() != true && !rule.allows_hold()) return "a hold";
  if (const auto time = is.wanted_time();
      time != was.wanted_time() && time > rule.max && !rule.allows_annotation(*time)) {
    return time->text();
  }
  for (const auto& [key, rules_time] : rule.evict_after) {
    for (const size_t index : deciding(is.tolerations, key)) {
      const Toleration& entry = is.tolerations[index];
      const EvictAfter time = effective_time(entry.seconds);
      const bool unchanged = index < was.tolerations.size() && was.tolerations[index] == entry;
      if (time > std::max(rule.max, rules_time) && !unchanged)
        return fmt::format("{} for {}", time.text(), short_taint_name(key));
    }
  }
  return "";
}

Plan undo_on_tainted_node(Planner& planner, const Draft& original, bool allow_earlier) {
  auto& [pod, situation, ns, draft, plan] = planner;
  const Tolerations& tolerations = draft.resting.tolerations;
  const Countdown before = situation.timer_for(original.resting.tolerations);
  const Countdown after = planner.resting_countdown();
  const bool was_held = original.state.any_hold();
  // As after a release, the full time starts again.
  NewDeadline next{situation.now + after.after.seconds(), after.after < before.after};
  if (!was_held && after != before) {
    next = new_deadline(pod, tolerations, situation);
  } else if (!was_held) {
    // `set --from now` gives more time without a longer toleration.
    const Time promised = promised_deadline(pod, tolerations, situation);
    const auto& retimed = original.state.retimed;
    const Time aim = aim_of_retime(pod, situation).value_or(retimed ? retimed->deadline : 0);
    const bool was_set = original.resting.evict_after != draft.resting.evict_after;
    if (!was_set || aim <= promised + kClockSkew)
      return original.state.retime ? planner.resume_retime() : planner.settle();
    next = {promised, true};
  }
  plan.earlier = next.may_be_earlier();
  if (plan.earlier && !allow_earlier) {
    return planner.refuse("undoing it may bring its eviction forward to " +
                          format_time(std::max(next.deadline, situation.now)));
  }
  return was_held ? planner.settle() : planner.retime_to(next.deadline);
}

}  // namespace

bool has_less_time(const Draft& before, const Draft& after) {
  const Tolerations& was = before.resting.tolerations;
  const Tolerations& is = after.resting.tolerations;
  const std::vector<size_t> origin = origins(was, is);
  for (size_t i = 0; i < is.size(); ++i) {
    // An entry that was put in stands before the one that decided until now.
    if (origin[i] < was.size() &&
        effective_time(is[i].seconds) < effective_time(was[origin[i]].seconds)) {
      return true;
    }
  }
  return false;
}

Plan plan_hold(const LivePod& pod, const Situation& situation) {
  Planner planner{pod, situation};
  if (auto plan = planner.obstacle()) return *plan;
  if (const auto why = planner.beyond_help(); !why.empty()) return planner.refuse(why);
  EvictionSettings held = with_recorded_hold(planner.draft, true, situation.now);
  if (planner.runs_timer(held)) return planner.refuse(planner.draft.unmet(held));
  return planner.write(std::move(held));
}

Plan plan_release(const LivePod& pod, const Situation& situation) {
  Planner planner{pod, situation};
  if (auto plan = planner.obstacle()) return *plan;
  const State& state = planner.draft.state;
  if (!state.held && pod.settings.wants_hold() == false) {
    if (!state.suspended()) return planner.do_nothing();
    return planner.refuse(state.retime ? "it is in an unfinished retime; run set or sync"
                                       : "the policy holds it");
  }
  if (state.held_by_policy) planner.plan.note = "the policy still holds it";
  EvictionSettings next = with_recorded_hold(planner.draft, false, situation.now);
  if (state.held_by_policy) next.tolerations = pod.settings.tolerations;
  return planner.write(std::move(next));
}

Plan plan_set(const LivePod& pod, const SetTerms& terms, const Situation& situation) {
  Plan plan = set_time(pod, terms, situation);
  if (!plan.writes()) return plan;
  // In a retime only the deadline counts: `--from now` can put it off even with a shorter time.
  const bool retimes_timer = plan.next.state->retime && !pod.settings.state->any_hold();
  plan.shorter = !retimes_timer && has_less_time(Draft(pod.settings), Draft(plan.next));
  if (!terms.no_earlier || !(plan.earlier || plan.shorter)) return plan;
  return {.note = "it would go sooner, and is left as it is",
          .old_deadline = plan.old_deadline,
          .earlier = true};
}

Plan signed_plan(Plan plan, const LivePod& pod, const LastChange& change) {
  if (!plan.writes()) return plan;
  State state = *plan.next.state;
  state.last_change = change;
  const auto unsigned_state = std::exchange(plan.next.state, StateAnnotation(std::move(state)));
  if (!pod.has_room_for(plan.next)) plan.next.state = unsigned_state;
  return plan;
}

Plan plan_finish(const LivePod& pod, const Situation& situation) {
  Planner planner{pod, situation};
  if (auto plan = planner.obstacle()) return *plan;
  return pod.settings.state->retime ? planner.resume_retime() : planner.do_nothing();
}

Plan plan_undo(const LivePod& pod, const UndoTerms& terms, const Situation& situation) {
  Planner planner{pod, situation, terms.ns};
  if (auto plan = planner.obstacle()) return *plan;
  Draft& draft = planner.draft;
  const Draft original = draft;
  const EvictionSettings& had = pod.settings;
  if (!return_to_author(draft)) {
    return planner.refuse(
        "the API server's PodTolerationRestriction does not let it have its "
        "author's times again");
  }
  const bool has_no_record =
      (had.wants_hold() == true && origin_of_hold(had) == Origin::kUnknown) ||
      (had.wanted_time() && origin_of_time(had) == Origin::kUnknown);
  constexpr std::string_view kNoRecord =
      "it has no record of whose its annotations are, so they stay. Use release or set";
  if (has_no_record) planner.plan.note = kNoRecord;

  if (draft.resting == original.resting && !original.state.authored.times) {
    const auto& last = original.state.last_change;
    const bool unfinished = original.state.retime && last && last->command == LastChange::kUndo;
    return unfinished ? planner.resume_retime()
                      : planner.do_nothing(has_no_record ? kNoRecord : "");
  }
  const std::string above =
      terms.rule != nullptr ? beyond_max(original.resting, draft.resting, *terms.rule) : "";
  if (!above.empty()) {
    return planner.refuse(
        fmt::format("its record has {}, which is above the max of rule {}. Use release or set",
                    above, terms.rule->name));
  }
  draft.state.last_change = {std::string(LastChange::kUndo), situation.now};
  if (draft.resting.evict != had.evict) {
    set_holds(draft.state, draft.resting.wants_hold() == true, draft.state.held_by_policy,
              situation.now);
  }
  if (draft.state.any_hold()) return planner.write(draft.settings());
  if (!planner.resting_countdown().runs() || !planner.beyond_help().empty())
    return planner.settle();
  return undo_on_tainted_node(planner, original, terms.allow_earlier);
}

}  // namespace reprieve
