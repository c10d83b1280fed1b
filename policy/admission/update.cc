// What an update to a live pod should become. The first functions undo what `kubectl apply` and
// `kubectl replace` do to a pod by accident.
#include <fmt/format.h>

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "policy/admission/checks.h"
#include "policy/admission/request_context.h"
#include "policy/change/authorship.h"
#include "policy/change/inject.h"
#include "policy/change/retime.h"
#include "policy/model/draft.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

// Puts back Reprieve's tolerations that the request dropped, since the API server would refuse it.
// Each goes ahead of the old entries that it was ahead of, and behind a new one that covers it.
void put_back(const Tolerations& before, const State& state, Tolerations& requested) {
  struct Copies {
    const Toleration* first = nullptr;  // In `before`.
    int stored = 0;
    int sent = 0;
  };
  std::unordered_map<std::string, Copies> by_identity;
  for (const Toleration& entry : before) {
    Copies& copies = by_identity[entry.identity()];
    if (copies.stored++ == 0) copies.first = &entry;
  }
  for (const Toleration& entry : requested) ++by_identity[entry.identity()].sent;
  constexpr size_t kMostPutBack = 64;  // Each costs a pass, and the state is anyone's to fill.
  size_t count = 0;
  for (const Toleration& entry : before) {
    if (entry.effect != kNoExecute || !(state.manages(entry.key) || entry.key == kNudgeKey))
      continue;
    // The author may have the same entry, behind the wildcard that Reprieve's was put before.
    const Copies& copies = by_identity.at(entry.identity());
    if (copies.first != &entry || copies.sent >= copies.stored) continue;
    if (++count > kMostPutBack) return;
    const auto cover = first_match(requested, entry.own_taint());
    const Toleration* old_cover =
        cover ? by_identity.at(requested[*cover].identity()).first : nullptr;
    if (old_cover != nullptr && old_cover > &entry) {
      requested.insert(requested.begin() + static_cast<ptrdiff_t>(*cover), entry);
      follow_first(std::span(requested).subspan(*cover));
    } else if (copies.sent == 0) {
      requested.push_back(entry);
      if (cover && old_cover == nullptr) requested.back().seconds = requested[*cover].seconds;
    }
  }
}

// Applying a manifest again brings back the times that Reprieve replaced. This replaces them again.
void undo_reapply(const Tolerations& before, const TimeByTaint& overridden, const Policy& policy,
                  Tolerations& requested) {
  const auto replaceable = [&](const Toleration& entry) {
    return (is_builtin(entry.key) || overridden.contains(entry.key)) && entry.effect == kNoExecute;
  };
  std::unordered_map<std::string, std::deque<std::optional<int64_t>>> old_seconds;
  for (const Toleration& entry : before) {
    if (replaceable(entry)) old_seconds[entry.pattern()].push_back(entry.seconds);
  }
  // Later entries that an overridden one shadows were given its time, so they are restored with it.
  std::unordered_set<std::string> reapplied;
  for (Toleration& entry : requested) {
    const auto old = replaceable(entry) ? old_seconds.find(entry.pattern()) : old_seconds.end();
    if (old == old_seconds.end() || old->second.empty()) continue;
    const std::string& scope = is_builtin(entry.key) ? entry.key : old->first;
    if (time_in(overridden, entry.key) == effective_time(entry.seconds)) reapplied.insert(scope);
    if (policy.looks_builtin(entry) || reapplied.contains(scope))
      entry.seconds = old->second.front();
    old->second.pop_front();
  }
}

// A request that lost the state lost the other annotations by accident too, unless the sender's
// last apply had them and so removes them on purpose.
EvictionSettings recover_annotations(const EvictionSettings& before, EvictionSettings requested,
                                     Applied applied) {
  if (!before.state.present() || requested.state.present()) return requested;
  requested.state = before.state;
  if (!requested.evict && !applied.evict) requested.evict = before.evict;
  if (!requested.evict_after && !applied.evict_after) requested.evict_after = before.evict_after;
  return requested;
}

// Gives the rule's times back once `reprieve/evict-after` is removed. A time that the same request
// edits is the author's, and stays. The overridden times stay on record, since the manifest may
// bring the annotation back.
void return_to_rule(const EvictionSettings& before, Draft& draft, const Rule& rule) {
  const Tolerations old = resting_tolerations(before);
  draft.state.rule = rule.name;
  for (const auto& [key, time] : rule.evict_after) {
    // `set` writes the annotation, and gives its time to the other managed taints too.
    const bool from_set = time_in(draft.state.chosen, key) == before.wanted_time();
    const Taint taint = typical_taint(key);
    const bool edited = countdown(old, taint) != countdown(draft.resting.tolerations, taint);
    if ((is_builtin(key) || from_set) && !edited) draft.set(key, time);
  }
}

// The author's times that the annotation or a clamp still overrides.
TimeByTaint still_overridden(const RequestContext& context, const EvictionSettings& requested) {
  TimeByTaint times = requested.state->overridden;
  if (requested.evict_after) return times;
  const Rule& rule = context.rule();
  std::erase_if(times, [&](const auto& own) {
    return context.policy.action(Code::kOutOfBounds) != Action::kClamp ||
           !rule.evict_after.contains(own.first) || rule.allows(own.first, own.second);
  });
  return times;
}

Sender sender_of(RequestContext& context, const EvictionSettings& requested) {
  const auto unbound = [&context] {
    return context.rule().max.is_never() || context.rule().mode == Mode::kWarn ||
           !context.policy.enforces_bounds() || context.has_verb() != false;
  };
  return {context.now(), requested.wants_hold().value_or(context.stored().settings.state->held),
          context.rule().hold, unbound};
}

// Cancels the timer and records the deadline, for the reconciler to finish. Returns nothing if the
// timer cannot be cancelled.
std::optional<EvictionSettings> request_retime(const Draft& draft, Time deadline,
                                               const Situation& situation, Findings& findings) {
  EvictionSettings next = cancel_timer(draft, deadline, situation.now, Retime::Phase::kRequested);
  if (situation.timer_for(next.tolerations).runs()) return std::nullopt;
  findings.push_back(
      {Code::kTimerRunning,
       {"spec", "tolerations"},
       fmt::format("Kubernetes ignores edits to a running timer, so it was cancelled, and {} will "
                   "set the new deadline: {}",
                   draft.state.retime ? "the retime that is under way" : "the reconciler",
                   deadline <= situation.now ? "it has passed, so eviction is now"
                                             : format_time(deadline))});
  return next;
}

// An edit during a retime gives it a new deadline, or ends it if the pod then needs no timer. With
// `aimed`, the sender wrote the retime itself, and its deadline stays. The state alone cannot show
// that, because two steps in one second can have the same record.
EvictionSettings edit_in_retime(RequestContext& context, Draft& draft, bool aimed,
                                Findings& findings) {
  const LivePod& stored = context.stored();
  if (draft.resting.tolerations == resting_tolerations(stored.settings)) {
    EvictionSettings same = draft.settings();
    same.tolerations = stored.settings.tolerations;
    return same;
  }
  const Situation situation = context.situation();
  const bool timed = situation.timer_for(draft.resting.tolerations).runs();
  if (situation.node != nullptr && !timed) {
    note_no_timer(draft.state, situation.now);
    return draft.settings();
  }
  const Time deadline = timed && !aimed
                            ? new_deadline(stored, draft.resting.tolerations, situation).deadline
                            : draft.state.retime->deadline;
  return request_retime(draft, deadline, situation, findings).value_or(draft.settings());
}

// Whether a timer could come to count from this edit, or be taken to ignore it.
bool could_matter_to_timer(const Tolerations& before, const Tolerations& after) {
  return before != after && any_timed(after);
}

bool may_have_timer(RequestContext& context) {
  const Tolerations& tolerations = context.stored().settings.tolerations;
  if (context.stored().node.empty() || !any_timed(tolerations)) return false;
  return context.node() == nullptr || countdown(tolerations, context.node()->taints).runs();
}

// A hold that PodTolerationRestriction limits can change the tolerations and leave the timer
// running.
EvictionSettings edit_in_hold(RequestContext& context, Draft& draft) {
  EvictionSettings next = draft.settings();
  const Tolerations& held = next.tolerations;
  if (!could_matter_to_timer(context.stored().settings.tolerations, held) ||
      !may_have_timer(context))
    return next;
  const Node* node = context.node();
  if (node == nullptr || !countdown(held, node->taints).runs() ||
      is_timed_by_fence(held, node->taints))
    return next;
  note_edit(draft.state, context.now());
  return draft.settings();
}

EvictionSettings plain_edit(RequestContext& context, Draft& draft, EvictionSettings next,
                            Findings& findings) {
  const LivePod& stored = context.stored();
  const bool dated = draft.state.released != stored.settings.state->released;
  if (stored.node.empty() || stored.settings.state->suspended() || (dated && !context.rearms()) ||
      !could_matter_to_timer(stored.settings.tolerations, next.tolerations)) {
    return next;
  }
  const Situation situation = context.situation();
  const Node* node = situation.node;
  if (node == nullptr || !situation.timer_for(stored.settings.tolerations).after.is_never()) {
    draft.state.timer() = stored.settings.state->timer();
    // Under `timer-running: rearm`, an edit of a running timer becomes a retime if it can.
    if (context.rearms() && node != nullptr && !node->has_taint(kOutOfService) &&
        !find_running_timer(stored, next, *node).empty()) {
      const NewDeadline aim = new_deadline(stored, draft.resting.tolerations, situation);
      auto retiming =
          aim.unsure ? std::nullopt : request_retime(draft, aim.deadline, situation, findings);
      if (retiming) return *std::move(retiming);
    }
    note_edit(draft.state, situation.now);
  } else if (!dated) {
    note_no_timer(draft.state, situation.now);
  }
  EvictionSettings noted = draft.settings();
  return context.pod().has_room_for(noted) ? noted : next;
}

}  // namespace

bool is_undo(const State& before, const State& sent) {
  return sent.last_change && sent.last_change->command == LastChange::kUndo &&
         (sent.last_change != before.last_change ||
          (before.authored.times && !sent.authored.times));
}

EvictionSettings carry_over(RequestContext& context, TolerationLimits limits, Findings& findings) {
  const EvictionSettings& before = context.stored().settings;
  const Policy& policy = context.policy;
  EvictionSettings requested =
      recover_annotations(before, context.pod().settings, context.request.applied);
  const bool touched = requested.state != before.state;
  const bool rewritten = touched && requested.state.readable();
  // Leave a damaged state for validation to refuse. If validation would allow it, it is repaired
  // below.
  if (touched && !rewritten && context.rule().mode != Mode::kWarn &&
      policy.action(Code::kBadAnnotation) == Action::kDeny) {
    return requested;
  }
  if (!rewritten) {
    requested.state = before.state;
    undo_reapply(before.tolerations, still_overridden(context, requested), policy,
                 requested.tolerations);
  }
  Tolerations whole = requested.tolerations;
  put_back(before.tolerations, *before.state, whole);
  // The API server refuses an edit that covers a stored entry, which is better than a pod that is
  // stuck.
  if (!limits.worsens(before.tolerations, whole)) requested.tolerations = std::move(whole);

  State sent = *requested.state;
  const TimerState timer = next_timer_state(*before.state, sent, sender_of(context, requested));
  const bool is_step = timer.retime && timer.retime != before.state->retime;
  if (is_step && timer.retime == sent.retime) {
    sent.timer() = timer;
    if (sent != *requested.state) requested.state = StateAnnotation(sent);
    return requested;
  }
  // The pod stays suspended, whatever the sender left out.
  if (!is_step && (timer.retime || timer.held_by_policy) && !sent.suspended()) {
    sent.timer() = timer;
    sent.restore = before.state->restore;
  }
  Draft draft(requested, std::move(sent), limits);
  draft.state.timer() = timer;
  if (lets_go(*before.state, timer) && may_have_timer(context))
    note_edit(draft.state, timer.released.value_or(context.now()));
  draft.state.merged =
      draft.state.merged || (limits.merged && rewritten && lost_an_entry(context.pod()));
  if (requested.evict_after != before.evict_after && !is_undo(*before.state, *requested.state)) {
    if (const auto wanted = requested.wanted_time()) {
      for (const auto key : kBuiltinTaints) apply_annotation(draft, key, *wanted, policy);
    } else if (!requested.evict_after && before.wanted_time()) {
      return_to_rule(before, draft, context.rule());
    }
  }

  EvictionSettings next;
  if (is_step) {
    next = draft.settings();
  } else if (timer.retime) {
    const bool aimed = rewritten && requested.state->retime == timer.retime;
    next = edit_in_retime(context, draft, aimed, findings);
  } else if (timer.any_hold()) {
    next = edit_in_hold(context, draft);
  } else {
    const bool as_sent = draft.state == *requested.state && draft.resting == requested;
    next = plain_edit(context, draft, as_sent ? requested : draft.settings(), findings);
  }
  warn_if_unmet(draft, next, findings);
  return next;
}

}  // namespace reprieve
