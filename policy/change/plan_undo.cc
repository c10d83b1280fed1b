#include <fmt/format.h>

#include <algorithm>

#include "policy/change/authorship.h"
#include "policy/change/planner.h"

namespace reprieve {
namespace {

// With no record, the state still has most of the author's times that `set` replaced.
void guess_times(Draft& draft, const Rule& rule) {
  const auto given = draft.resting.wanted_time();
  TimeByTaint candidates = rule.evict_after;
  for (const auto& [key, time] : draft.state.overridden) {
    if (candidates.size() < rule.evict_after.size() + 64) candidates.emplace(key, time);
  }
  for (const auto& [key, rules_time] : candidates) {
    const Taint taint = typical_taint(key);
    const Tolerations& list = draft.resting.tolerations;
    const auto match = first_match(list, taint);
    const auto kept = draft.state.kept.find(key);
    const bool from_set =
        is_builtin(key) || (kept != draft.state.kept.end() && kept->second == given);
    if (!from_set || !match || effective_time(list[*match].seconds) != given) continue;
    const Countdown behind = countdown(std::span(list).subspan(*match + 1), taint);
    if (const auto own = draft.state.overridden.find(key); own != draft.state.overridden.end()) {
      draft.keep(key, own->second);
    } else if (behind.tolerated && behind.after != given) {
      draft.keep(key, behind.after);
    } else if (!list[*match].is_wildcard()) {
      draft.set(key, rules_time);
    }
  }
  draft.state.overridden.clear();
  draft.resting.evict_after.reset();
}

// The record is a tenant's to write, and whoever runs `undo` may have the right to pass `max`.
std::string beyond_max(const Draft& before, const Draft& after, const Rule& rule) {
  if (rule.mode != Mode::kEnforce || rule.max.is_never()) return "";
  const auto refusal = [&](std::string_view what) {
    return fmt::format("its record has {}, which is above the max of rule {}. Use release or set",
                       what, rule.name);
  };
  const EvictionSettings& was = before.resting;
  const EvictionSettings& is = after.resting;
  if (is.wants_hold() == true && was.wants_hold() != true && !rule.allows_hold())
    return refusal("a hold");
  if (const auto time = is.wanted_time();
      time != was.wanted_time() && time > rule.max && !rule.allows_annotation(*time)) {
    return refusal(time->text());
  }
  for (const auto& [key, rules_time] : rule.evict_after) {
    for (const size_t index : deciding(is.tolerations, key)) {
      const Toleration& entry = is.tolerations[index];
      const EvictAfter time = effective_time(entry.seconds);
      const bool unchanged = index < was.tolerations.size() && was.tolerations[index] == entry;
      if (time > std::max(rule.max, rules_time) && !unchanged)
        return refusal(fmt::format("{} for {}", time.text(), short_taint_name(key)));
    }
  }
  return "";
}

Plan refuse_earlier(Planner& planner, Time deadline, const Situation& situation) {
  return planner.stop(Plan::Kind::kRefused, "undoing it may bring its eviction forward to " +
                                                format_time(std::max(deadline, situation.now)));
}

Plan undo_on_tainted_node(Planner& planner, const LivePod& pod, const Draft& original,
                          bool allow_earlier, const Situation& situation) {
  const Countdown before = countdown(original.resting.tolerations, situation.taints());
  const Countdown after = planner.resting_countdown();
  // As after a release, the full time starts again.
  if (original.state.any_hold()) {
    if (after.after >= before.after) return planner.settle();
    planner.mark_earlier();
    if (allow_earlier) return planner.settle();
    return refuse_earlier(planner, situation.now + after.after.seconds(), situation);
  }
  const Tolerations& tolerations = planner.draft().resting.tolerations;
  NewDeadline next = new_deadline(pod, tolerations, situation);
  if (after == before) {
    // `set --from now` gives more time without a longer toleration.
    const Time promised = *promised_deadline(pod, tolerations, situation);
    const auto& moved = original.state.moved;
    const Time aim = aim_of_move(pod, situation).value_or(moved ? moved->deadline : 0);
    const bool retimed = original.resting.evict_after != planner.draft().resting.evict_after;
    if (!retimed || aim <= promised + kClockSkew)
      return original.state.move ? planner.resume_move() : planner.settle();
    next = {promised, true};
  }
  if (!next.shorter && !next.unsure) return planner.move_to(next.deadline);
  planner.mark_earlier();
  return allow_earlier ? planner.move_to(next.deadline)
                       : refuse_earlier(planner, next.deadline, situation);
}

}  // namespace

Plan plan_undo(const LivePod& pod, const UndoTerms& terms, const Situation& situation) {
  Planner planner(pod, situation, terms.ns);
  if (auto plan = planner.obstacle()) return *plan;
  Draft& draft = planner.draft();
  const Draft original = draft;
  const EvictionSettings& had = pod.settings;
  const bool unknown_hold = had.wants_hold() == true && origin_of_hold(had) == Origin::kUnknown;
  const bool unknown_time = had.wanted_time() && origin_of_time(had) == Origin::kUnknown;
  const bool guesses_hold = unknown_hold && terms.plugin_wrote_hold;
  const bool guesses_time = unknown_time && terms.plugin_wrote_time;
  if (guesses_time && terms.rule == nullptr) {
    return planner.stop(Plan::Kind::kRefused,
                        "it has no record of its author's times, so this needs the policy");
  }
  if (guesses_hold) draft.resting.evict.reset();
  if (guesses_time) guess_times(draft, *terms.rule);
  if (!return_to_author(draft) || !draft.not_given.empty()) {
    return planner.stop(Plan::Kind::kRefused,
                        "the API server's PodTolerationRestriction does not let it have its "
                        "author's times again");
  }
  std::string_view note;
  if (unknown_hold || unknown_time) {
    note = guesses_hold || guesses_time
               ? "it has no record of what its author had, so this is the best that its state shows"
               : "it has no record of whose its annotations are; the plugin did not write them, so "
                 "they stay";
    planner.note(note);
  }

  if (draft.resting == original.resting && !original.state.authored.times) {
    const auto& last = original.state.last_change;
    const bool unfinished = original.state.move && last && last->command == LastChange::kUndo;
    return unfinished ? planner.resume_move() : planner.stop(Plan::Kind::kNothing, note);
  }
  if (terms.rule != nullptr) {
    if (const std::string why = beyond_max(original, draft, *terms.rule); !why.empty())
      return planner.stop(Plan::Kind::kRefused, why);
  }
  draft.state.last_change = {std::string(LastChange::kUndo), situation.now};
  if (draft.resting.evict != had.evict) {
    set_holds(draft.state, draft.resting.wants_hold() == true, draft.state.held_by_policy,
              situation.now);
  }
  if (draft.state.any_hold()) return planner.write(draft.settings());
  if (!planner.resting_countdown().runs() || !planner.beyond_help().empty())
    return planner.settle();
  return undo_on_tainted_node(planner, pod, original, terms.allow_earlier, situation);
}

}  // namespace reprieve
