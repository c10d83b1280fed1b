#include "policy/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "policy/inject.h"
#include "policy/move.h"

namespace reprieve {
namespace {

using Kind = Plan::Kind;

// A plan in the making, which starts from the pod's present deadline.
class Planner {
 public:
  Planner(const Pod& pod, const Situation& situation)
      : pod_(pod),
        situation_(situation),
        draft_(pod.settings),
        pending_(forecast(pod, draft_.state, situation)) {
    if (!pending_) return;
    plan_.old_deadline = pending_->deadline;
    plan_.start_unknown = pending_->unknown();
    const Time earliest_start = std::max(
        {pod.facts.scheduled, draft_.state.armed.value_or(0), situation.controller_started});
    plan_.may_be_overdue =
        plan_.start_unknown && countdown(pod.settings.tolerations, situation.taints).after <=
                                   EvictAfter(now() + 1 - earliest_start);
  }

  Draft& draft() { return draft_; }
  const std::optional<Forecast>& pending() const { return pending_; }
  Countdown resting_countdown() const {
    return countdown(draft_.resting.tolerations, situation_.taints);
  }

  Plan stop(Kind kind, std::string_view why) {
    plan_.kind = kind;
    plan_.note = why;
    return plan_;
  }

  // Nothing if the pod may be changed.
  std::optional<Plan> obstacle() {
    if (!pod_.left_alone().empty()) return stop(Kind::kLeftAlone, pod_.left_alone());
    if (pod_.facts.finished) return stop(Kind::kLeftAlone, "it has finished");
    if (pod_.settings.state && !is_readable_state(*pod_.settings.state)) {
      plan_.note = "its reprieve/state could not be read, and is replaced";
    }
    return std::nullopt;
  }

  // Why no change to the seconds can stop this pod's eviction; empty if one can.
  std::string_view beyond_help() const {
    if (pending_ && !pending_->toleration) {
      return "it does not tolerate a taint on its node, and is evicted at once";
    }
    const bool fenced = std::ranges::any_of(situation_.taints, [&](const Taint& taint) {
      return taint.key == kOutOfService && countdown(pod_.settings.tolerations, taint).runs();
    });
    return fenced ? "its node is marked out of service, which Reprieve never overrides" : "";
  }

  Plan write(Settings next, std::string_view note = {}) {
    if (!note.empty()) plan_.note = note;
    if (next == pod_.settings) return plan_;
    if (!pod_.has_room_for(next)) return stop(Kind::kRefused, "its annotations are full");
    const Countdown after = countdown(next.tolerations, situation_.taints);
    if (after.runs())
      plan_.new_deadline = plan_.old_deadline.value_or(now() + after.after.seconds());
    plan_.kind = Kind::kWrite;
    plan_.next = std::move(next);
    return plan_;
  }

  Plan move_to(Time deadline) {
    plan_.next = cancel_timer(draft_, deadline, now());
    if (!pod_.has_room_for(plan_.next)) return stop(Kind::kRefused, "its annotations are full");
    plan_.kind = Kind::kMove;
    plan_.new_deadline = deadline;
    return plan_;
  }

  // Ends any move, for a pod that needs no timer.
  Plan settle() {
    draft_.state.move.reset();
    return write(draft_.settings());
  }

  Plan resume_move() {
    if (!resting_countdown().runs() || !beyond_help().empty()) {
      return write(restore_times(pod_, now()));
    }
    return move_to(deadline_of_move(pod_, draft_, situation_));
  }

  void mark_earlier() { plan_.earlier = true; }

 private:
  Time now() const { return situation_.now; }

  const Pod& pod_;
  const Situation& situation_;
  Draft draft_;
  std::optional<Forecast> pending_;
  Plan plan_;
};

void give_time(Draft& draft, EvictAfter time, const Situation& situation) {
  std::vector<std::string> custom;
  for (const auto* times : {&draft.state.set, &draft.state.kept}) {
    for (const auto& [key, value] : *times) {
      if (!is_builtin(key) && key != kOutOfService) custom.push_back(key);
    }
  }
  for (const Taint& taint : situation.taints) {
    const Countdown timer = countdown(draft.resting.tolerations, taint);
    const bool managed = draft.state.manages(taint.key) && taint.key != kOutOfService;
    if (!taint.evicts() || !timer.tolerated || !(timer.runs() || managed)) continue;
    draft.give(taint, time);
    draft.record_kept(taint.key, time);
  }
  for (const std::string& key : custom) {
    // The state is anyone's to write, so it alone never lets a pod onto more nodes.
    if (first_match(draft.resting.tolerations, typical_taint(key))) draft.keep(key, time);
  }
  for (const auto key : kBuiltinTaints) draft.set(key, time);
  if (draft.resting.wanted_time() != time) draft.resting.evict_after = time.text();
}

// An annotation acts here only if the webhook has not seen it, and then within the bounds.
void sync_annotation(Draft& draft, const std::string& key, EvictAfter wanted, const Rule& rule) {
  const auto given = draft.state.set.find(key);
  if (draft.state.kept.contains(key)) return;
  if (given != draft.state.set.end()) {
    const bool edited =
        countdown(draft.resting.tolerations, typical_taint(key)).after != given->second;
    if (given->second == wanted || edited) return;
  }
  draft.set(key, rule.allows(key, wanted) ? wanted : std::clamp(wanted, rule.min, rule.max));
}

void sync_times(Draft& draft, const Rule& rule, const Policy& policy) {
  const auto wanted = draft.resting.wanted_time();
  draft.state.rule = rule.name;
  for (const auto& [key, time] : rule.evict_after) {
    if (wanted && is_builtin(key)) {
      sync_annotation(draft, key, *wanted, rule);
    } else {
      apply_rule(draft, key, rule, policy);
    }
  }
}

Plan sync_running_timer(Planner& planner, const Pod& pod, bool allow_earlier,
                        const Situation& situation) {
  const Countdown before = countdown(pod.settings.tolerations, situation.taints);
  Time deadline = *promised_deadline(pod, planner.draft().resting.tolerations, situation);
  if (planner.resting_countdown().after < before.after) {
    planner.mark_earlier();
    if (!allow_earlier) {
      return planner.stop(Kind::kRefused,
                          fmt::format("the policy would bring its eviction forward to {}",
                                      format_time(std::max(deadline, situation.now))));
    }
  } else {
    // A longer time must not end sooner, as it could where the timer started after the taint.
    const Forecast& pending = *planner.pending();
    const bool unsure =
        pending.doubt == Doubt::kOverdue || pending.doubt == Doubt::kEditedSinceTaint;
    deadline =
        std::max(deadline, unsure ? situation.now + before.after.seconds() : pending.deadline);
  }
  return planner.move_to(deadline);
}

}  // namespace

Plan plan_hold(const Pod& pod, const Situation& situation) {
  Planner planner(pod, situation);
  if (auto plan = planner.obstacle()) return *plan;
  if (const auto why = planner.beyond_help(); !why.empty())
    return planner.stop(Kind::kRefused, why);
  return planner.write(hold(pod.settings, situation.now));
}

Plan plan_release(const Pod& pod, const Situation& situation) {
  Planner planner(pod, situation);
  if (auto plan = planner.obstacle()) return *plan;
  const State& state = planner.draft().state;
  Settings next = release(pod.settings, situation.now);
  if (next == pod.settings && state.suspended()) {
    return planner.stop(Kind::kRefused, state.move ? "it is in an unfinished move; run set or sync"
                                                   : "the policy holds it");
  }
  return planner.write(std::move(next), state.held_by_policy ? "the policy still holds it" : "");
}

Plan plan_set(const Pod& pod, EvictAfter time, bool from_now, const Situation& situation) {
  Planner planner(pod, situation);
  if (auto plan = planner.obstacle()) return *plan;
  if (const auto why = planner.beyond_help(); !why.empty())
    return planner.stop(Kind::kRefused, why);
  Draft& draft = planner.draft();
  const Settings resting_before = draft.resting;
  give_time(draft, time, situation);
  const bool same_times = draft.resting == resting_before;
  if (pod.settings.wants_hold() == true)
    draft.set_holds(true, draft.state.held_by_policy, situation.now);
  if (draft.state.any_hold()) {
    return planner.write(draft.settings(), "it is held; the new time applies once it is released");
  }
  if (!planner.resting_countdown().runs()) return planner.settle();

  const Time deadline = from_now ? situation.now + time.seconds()
                                 : *promised_deadline(pod, draft.resting.tolerations, situation);
  // Running the same command again finishes its work, and does not count from the second run.
  const bool counts_from_now = deadline == situation.now + time.seconds();
  if (same_times && draft.state.move && counts_from_now) return planner.resume_move();
  const auto& pending = planner.pending();
  if (same_times && !draft.state.move && !from_now && pending &&
      pending->deadline == draft.state.deadline &&
      (pending->deadline == deadline || pending->doubt == Doubt::kMovedWithoutTimeAdded)) {
    return planner.stop(Kind::kNothing, "");
  }
  if (!pending || deadline < pending->deadline) planner.mark_earlier();
  return planner.move_to(deadline);
}

Plan plan_sync(const Pod& pod, const RuleChoice& rule, const Policy& policy, SyncTerms terms,
               const Situation& situation) {
  Planner planner(pod, situation);
  if (auto plan = planner.obstacle()) return *plan;
  if (rule->mode == Mode::kAudit) return planner.stop(Kind::kLeftAlone, "its rule only audits");
  Draft& draft = planner.draft();
  const bool allow_earlier = terms.allow_earlier;
  const bool exempt = terms.excluded || policy.exempts_namespace(pod.ns);
  if (exempt && !draft.state.suspended()) {
    return planner.stop(Kind::kLeftAlone, "its namespace is exempt");
  }
  if (rule.guess) return planner.stop(Kind::kRefused, "its namespace's labels cannot be read");

  const Draft original = draft;
  const bool by_person = pod.settings.wants_hold().value_or(draft.state.held) &&
                         (draft.state.held || rule->allows_hold());
  draft.set_holds(by_person, rule->hold && !exempt, situation.now);
  if (draft.state.move) return planner.resume_move();
  // Under the policy's hold the times wait: a rule added only to hold says nothing about them.
  if (draft.state.held_by_policy || exempt) return planner.write(draft.settings());

  const Countdown before = planner.resting_countdown();
  const Draft with_old_times = draft;
  sync_times(draft, *rule, policy);
  const Countdown after = planner.resting_countdown();
  if (draft.resting.tolerations == original.resting.tolerations) {
    const bool same_holds = with_old_times.state == original.state && !hold_disagrees(pod.settings);
    return same_holds ? planner.stop(Kind::kNothing, "") : planner.write(with_old_times.settings());
  }
  if (draft.state.held || !after.runs() || after == before || !before.tolerated ||
      !planner.beyond_help().empty()) {
    return planner.write(draft.settings());
  }
  // A release starts a new timer. A shorter time must then pass the same guard as any other.
  if (original.state.any_hold()) {
    const bool shorter = after.after < before.after;
    if (shorter && allow_earlier) planner.mark_earlier();
    return planner.write((shorter && !allow_earlier ? with_old_times : draft).settings());
  }
  return sync_running_timer(planner, pod, allow_earlier, situation);
}

}  // namespace reprieve
