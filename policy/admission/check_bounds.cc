// The bounds are judged on the tolerations that the pod really has, and also on those that a
// release would give back. The state can add findings, and never removes one.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/change/retime.h"

namespace reprieve {
namespace {

// A time for a managed taint, with the taint's values that it is for. Empty text stands for all.
std::pair<std::string, EvictAfter> scoped_time(const Toleration& entry, const std::string& key) {
  const bool whole_key = is_builtin(key) || entry.op == kExists;
  return {whole_key ? "" : entry.pattern(), effective_time(entry.seconds)};
}

struct BoundsCheck {
  const Rule& rule;
  Findings findings;
  std::set<std::tuple<std::string_view, size_t, EvictAfter>> reported;

  void report(Field field, std::string_view what, EvictAfter time, std::string_view where = "") {
    const bool low = time < rule.min;
    add(std::move(field), fmt::format("{} is {}", what, low ? "below the min" : "above the max"),
        fmt::format("Ask for {} or {}{}", (low ? rule.min : rule.max).text(), low ? "more" : "less",
                    where));
  }

  void add(Field field, std::string_view fault, std::string_view fix) {
    const std::string brief = fmt::format("{} of rule {}", fault, rule.name);
    findings.push_back({.code = Code::kOutOfBounds,
                        .field = std::move(field),
                        .text = fmt::format("{}. {}, or have the policy changed", brief, fix),
                        .short_text = brief});
  }

  // Reports the times outside the bounds, unless `before` had them or `excused(key, entry)`.
  void judge(const Tolerations& before, const Tolerations& after, const auto& excused) {
    for (const auto& [key, policy_time] : rule.evict_after) {
      std::set<std::pair<std::string, EvictAfter>> unchanged;
      if (!before.empty()) {
        for (const size_t i : deciding(before, key)) unchanged.insert(scoped_time(before[i], key));
      }
      for (const size_t index : deciding(after, key)) {
        const Toleration& entry = after[index];
        const EvictAfter time = effective_time(entry.seconds);
        if (rule.allows(key, time) || excused(key, entry) ||
            unchanged.contains(scoped_time(entry, key)) ||
            !reported.emplace(key, index, time).second) {
          continue;
        }
        report(toleration_field(index),
               fmt::format("{} for {}", time.is_never() ? "forever" : time.text(),
                           short_taint_name(key)),
               time,
               entry.is_wildcard() || entry.effect.empty()
                   ? " in a NoExecute toleration for that taint before this one"
                   : "");
      }
    }
  }
};

// Refuses a retime at its first step if a later step would be refused, so that no pod is left
// without a timer. The reconciler may pass the bounds, so nobody may hand it a retime that is
// outside them.
void judge_retime(BoundsCheck& check, RequestContext& context, const Draft& draft, bool by_hand) {
  const LivePod& stored = context.stored();
  const Rule& rule = context.rule();
  const auto& retime = draft.state.retime;
  const auto& old_retime = stored.settings.state->retime;
  const Field field = annotation_field(kStateAnnotation);
  if (retime && (!old_retime || old_retime->deadline != retime->deadline)) {
    const EvictAfter remaining(std::max<Time>(retime->deadline - context.now(), 0));
    const bool too_long =
        remaining > rule.max && std::ranges::none_of(rule.evict_after, [&](auto& own) {
          return !own.second.is_never() && remaining <= own.second;
        });
    if (too_long || (by_hand && remaining < rule.min)) {
      check.report(field, fmt::format("the {} that this retime leaves", remaining.text()),
                   remaining);
    }
  }
  if (rule.max.is_never() || !check.findings.empty()) return;
  if (by_hand) {
    check.add(field, "a retime takes the timer away, which is above the max",
              "Leave the state as it was");
  } else if (retime && retime != old_retime && passes_max(stored, draft, context.situation())) {
    check.add(
        field,
        "counted from the earliest that its outage can have begun, the new time is above the max",
        "Leave the time as it was");
  }
}

// A person may not escape a `max` by making a DaemonSet the pod's owner, or by relabelling a pod
// that got its times under another rule. Returns true if the pod's rule has changed, so that all
// its times are judged as new. A controller that relabels a pod is never refused, and `status`
// shows the pod instead.
bool judge_identity(BoundsCheck& check, RequestContext& context) {
  const AdmissionRequest& request = context.request;
  // No person would see the refusal of a controller, a node or a service account.
  const bool is_machine = request.user.starts_with("system:");
  if (!changes_identity(request) || is_machine || context.rule().max.is_never()) return false;
  if (context.pod().owner_kind == "DaemonSet") {
    check.add({"metadata", "ownerReferences"},
              "a DaemonSet's pod has no time, which is above the max", "Remove this owner");
    return false;
  }
  return !request.stored->left_alone().empty() ||
         context.rule_of(*request.stored)->name != context.rule().name;
}

}  // namespace

Findings find_out_of_bounds(RequestContext& context, const Pod& pod) {
  const Rule& rule = context.rule();
  if (!rule.is_bounded()) return {};
  BoundsCheck check{rule};
  const EvictionSettings& after = pod.settings;
  const Draft draft(after);
  const bool is_template = context.is_template();
  const Pod* old = context.request.old();
  const EvictionSettings none;
  const EvictionSettings& before =
      judge_identity(check, context) || old == nullptr ? none : old->settings;

  const bool held = after.wants_hold() == true;
  if (held && !rule.allows_hold() && before.wants_hold() != true) {
    check.add(annotation_field(kEvictAnnotation), "a hold is above the max", "Remove it");
  }
  const auto wanted = after.wanted_time();
  const bool newly_wanted = wanted && before.wanted_time() != wanted;
  if (newly_wanted && !rule.allows_annotation(*wanted)) {
    check.report(annotation_field(kEvictAfterAnnotation), wanted->text(), *wanted);
  }
  const auto excused = [&](const std::string& key, const Toleration& entry) {
    // A time that comes from `reprieve/evict-after` is reported on that annotation. In a template,
    // the annotation will replace whatever the built-in taints' tolerations say.
    const bool annotated = newly_wanted && effective_time(entry.seconds) == wanted;
    if (is_builtin(key) && (annotated || (is_template && wanted))) return true;
    // Where injection has not run, skip the values that the built-in plugin adds, unless the state
    // lists them as the author's.
    return (old == nullptr || is_template) && context.policy.looks_builtin(entry) &&
           !draft.state.chosen.contains(key);
  };
  // Removing a template's annotation makes the tolerations that it overrode apply, so judge them as
  // new.
  const bool uncovered = is_template && before.wanted_time() && !wanted;
  check.judge(resting_tolerations(uncovered ? none : before), draft.resting.tolerations, excused);

  const auto& stored = context.request.stored;
  const bool by_hand = stored && needs_verb(*stored->settings.state, draft.state, context.rearms());
  // A retime makes the time forever for a moment. If someone will finish the retime, only its new
  // deadline is judged.
  const bool passing = draft.state.retime && stored && !by_hand;
  const bool by_policy = rule.hold && draft.state.held_by_policy;
  if (draft.state.suspended() && !is_template && !held && !by_policy && !passing) {
    check.judge(before.tolerations, after.tolerations, excused);
  }
  if (stored) judge_retime(check, context, draft, by_hand);
  return std::move(check.findings);
}

Findings find_beyond_bounds(const LivePod& pod, const Rule& rule, const Situation& situation) {
  if (!rule.is_bounded() || rule.mode != Mode::kEnforce) return {};
  BoundsCheck check{rule};
  const Draft draft(pod.settings);
  const bool passing = draft.state.retime || (rule.hold && draft.state.held_by_policy);
  check.judge({}, passing ? draft.resting.tolerations : pod.settings.tolerations,
              [](auto&, auto&) { return false; });
  const auto deadline = deadline_of(pod, situation);
  const EvictAfter left(aim_of_retime(pod, situation).value_or(deadline ? deadline->earliest : 0) -
                        situation.now);
  const bool by_tolerations = left <= situation.timer_for(draft.resting.tolerations).after;
  if (check.findings.empty() && !by_tolerations && left > rule.max_on(situation.taints())) {
    check.report(annotation_field(kStateAnnotation), fmt::format("the {} left", left.text()), left);
  }
  return std::move(check.findings);
}

}  // namespace reprieve
