// What a pod that is being written should become.

#include <algorithm>
#include <utility>

#include "policy/admission/checks.h"
#include "policy/admission/request_context.h"
#include "policy/change/authorship.h"
#include "policy/change/inject.h"

namespace reprieve {
namespace {

TolerationLimits limits_for(RequestContext& context) {
  const Pod& pod = context.pod();
  const Pod* old = context.request.old();
  TolerationLimits limits = TolerationLimits::of(pod, context.its_namespace());
  const bool is_new_state = old == nullptr || old->settings.state != pod.settings.state;
  limits.merged = limits.merged || (is_new_state && lost_an_entry(pod));
  return limits;
}

// Whether injection repairs what is wrong with a new pod, instead of leaving it to validation.
bool is_repaired(const RequestContext& context, const Draft& written) {
  if (context.rule().mode == Mode::kWarn) return false;
  if (context.request.object.controlled) return true;
  const Policy& policy = context.policy;
  if (policy.action(Code::kOutOfBounds) != Action::kClamp) return false;
  // A clamp must not hide seconds that validation would refuse without it.
  Draft unclamped = written;
  inject(unclamped, context.rule(), policy, nullptr);
  return std::ranges::none_of(find_bad_seconds(unclamped.resting.tolerations), [&](auto& each) {
    return policy.action(each.code) == Action::kDeny;
  });
}

EvictionSettings created(RequestContext& context, Findings& findings) {
  const Pod& pod = context.pod();
  const Action on_damage = context.policy.action(Code::kBadAnnotation);
  if (!pod.settings.state.error().empty() && on_damage != Action::kIgnore) {
    // Validation refuses it.
    if (context.may_deny() && on_damage == Action::kDeny) return pod.settings;
    findings.push_back({Code::kBadAnnotation, annotation_field(kStateAnnotation),
                        "it could not be read, and was replaced. Leave it out"});
  }
  Draft draft(pod.settings, limits_for(context));
  draft.state.merged = draft.limits.merged && (draft.state.merged || lost_an_entry(pod));
  if (is_false_mirror(context.request)) draft.resting.state = StateAnnotation(State());
  inject(draft, context.rule(), context.policy, is_repaired(context, draft) ? &findings : nullptr);
  if (draft.not_given.empty() && !draft.state.any_hold()) return std::move(draft).settings();
  EvictionSettings next = draft.settings();
  warn_if_unmet(draft, next, findings);
  return next;
}

// The record of what the author had is worked out from the stored pod, whatever was sent: `undo`
// must not bring back a time that admission never allowed.
void record_authors_times(RequestContext& context, EvictionSettings& next) {
  const EvictionSettings& before = context.stored().settings;
  const StateAnnotation& sent = context.pod().settings.state;
  const bool rewritten = sent.readable() && sent != before.state;
  const bool annotated = next.evict != before.evict || next.evict_after != before.evict_after;
  if (!annotated && next.state == before.state) return;

  State state = *next.state;
  const bool times_changed = next.evict_after != before.evict_after ||
                             state.authored.times != before.state->authored.times;
  state.authored = is_undo(*before.state, state)
                       ? as_authored(next)
                       : record_of_change(Draft(before), Draft(next), times_changed);
  if (annotated && !rewritten)
    state.last_change = {std::string(LastChange::kAnnotate), context.now()};
  if (state.last_change && state.last_change != before.state->last_change)
    state.last_change->by = printable(context.request.user, LastChange::kLongestText);
  if (state == *next.state) return;
  const auto unrecorded = std::exchange(next.state, StateAnnotation(std::move(state)));
  if (!context.pod().has_room_for(next)) next.state = unrecorded;
}

// The guard clamps a time above `max` unless the state says that admission allowed it. That is
// worked out from the stored pod too, so that nobody can grant a time to themselves.
void record_grants(RequestContext& context, EvictionSettings& next) {
  const EvictionSettings& before = context.stored().settings;
  const Rule& rule = context.rule();
  TimeByTaint granted = before.state->granted;
  if (!rule.max.is_never()) {
    const Tolerations had = resting_tolerations(before);
    const Tolerations has = resting_tolerations(next);
    for (const auto& [key, rules_time] : rule.evict_after) {
      const EvictAfter time = longest_time_for(has, key);
      if (time == longest_time_for(had, key)) continue;
      granted.erase(key);
      if (time > std::max(rule.max, rules_time) && context.has_verb() != false) granted[key] = time;
    }
  }
  if (granted == next.state->granted) return;
  State state = *next.state;
  state.granted = std::move(granted);
  next.state = StateAnnotation(std::move(state));
}

EvictionSettings updated(RequestContext& context, Findings& findings) {
  EvictionSettings next = carry_over(context, limits_for(context), findings);
  if (!next.state.error().empty()) return next;
  record_authors_times(context, next);
  record_grants(context, next);
  return next;
}

// For a state that does not fit in the annotations. Holds nothing, because a release could not
// restore the old seconds.
EvictionSettings without_state(const Pod& pod, EvictionSettings next) {
  // The reconciler would carry out a hold or a retime in the state that was sent, so that state
  // stays only if admission reached the same one. An empty state always fits in its place.
  const TimerState& sent = pod.settings.state->timer();
  const bool stays = sent == TimerState() || sent == next.state->timer();
  StateAnnotation state = stays ? pod.settings.state : StateAnnotation(State());
  if (next.state->suspended() && !state->suspended()) next = Draft(next).resting;
  next.state = std::move(state);
  // With no state, a second call of the webhook could not tell that the API server dropped an
  // entry.
  const TolerationLimits if_merged{.merged = !pod.facts.best_effort};
  if (if_merged.worsens(pod.settings.tolerations, next.tolerations)) {
    next.tolerations = pod.settings.tolerations;
  }
  if (!pod.has_room_for(next)) next.evict_after = pod.settings.evict_after;
  if (!pod.has_room_for(next)) next.evict = pod.settings.evict;
  return next;
}

}  // namespace

void warn_if_unmet(const Draft& draft, const EvictionSettings& written, Findings& findings) {
  if (std::string unmet = draft.unmet(written); !unmet.empty()) {
    findings.push_back({Code::kRestricted, {"spec", "tolerations"}, std::move(unmet)});
  }
}

EvictionSettings mutated(RequestContext& context, Findings& findings) {
  const Pod& pod = context.pod();
  const auto& stored = context.request.stored;
  if (pod.facts.too_many_tolerations || (stored && stored->facts.too_many_tolerations))
    return pod.settings;
  EvictionSettings next = stored ? updated(context, findings) : created(context, findings);
  if (next.state == pod.settings.state || pod.has_room_for(next)) return next;
  // Let the API server refuse the update as too large, which is better than losing a hold.
  if (stored && stored->settings.state->suspended()) return next;
  findings.push_back({Code::kNoRoom,
                      {"metadata", "annotations"},
                      "they are at the 256 KiB limit, so Reprieve cannot record what it set, and "
                      "cannot hold this pod"});
  return without_state(pod, std::move(next));
}

}  // namespace reprieve
