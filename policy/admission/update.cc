// What an update to a live pod should become. The first functions undo what `kubectl apply` and
// `kubectl replace` do to a pod by accident.
#include <fmt/format.h>

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "policy/admission/checks.h"
#include "policy/admission/request_context.h"
#include "policy/change/inject.h"
#include "policy/change/retime.h"
#include "policy/model/draft.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

using FirstByIdentity = std::unordered_map<std::string, const Toleration*>;

FirstByIdentity first_by_identity(const Tolerations& tolerations) {
  FirstByIdentity first;
  for (const Toleration& entry : tolerations) first.emplace(entry.identity(), &entry);
  return first;
}

// Puts back Reprieve's tolerations that the request dropped, since the API server would refuse it.
// Each goes ahead of the old entries that it was ahead of, and behind a new one that covers it.
void put_back(const Tolerations& before, const State& state, Tolerations& requested) {
  const FirstByIdentity old = first_by_identity(before);
  const FirstByIdentity present = first_by_identity(requested);
  std::unordered_map<std::string, int> surplus;
  for (const Toleration& entry : before) ++surplus[entry.identity()];
  for (const Toleration& entry : requested) --surplus[entry.identity()];
  constexpr size_t kMostPutBack = 64;  // Each costs a pass, and the state is anyone's to fill.
  size_t count = 0;
  for (const Toleration& entry : before) {
    if (entry.effect != kNoExecute || !(state.manages(entry.key) || entry.key == kNudgeKey) ||
        old.at(entry.identity()) != &entry) {
      continue;
    }
    // The author may have the same entry, behind the wildcard that Reprieve's was put before.
    const std::string identity = entry.identity();
    if (surplus[identity] <= 0) continue;
    if (++count > kMostPutBack) return;
    const auto cover = first_match(requested, entry.own_taint());
    const auto known = cover ? old.find(requested[*cover].identity()) : old.end();
    if (known != old.end() && known->second > &entry) {
      requested.insert(requested.begin() + static_cast<ptrdiff_t>(*cover), entry);
      follow_first(std::span(requested).subspan(*cover));
    } else if (!present.contains(identity)) {
      requested.push_back(entry);
      if (cover && known == old.end()) requested.back().seconds = requested[*cover].seconds;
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
    const auto own = overridden.find(entry.key);
    const std::string& scope = is_builtin(entry.key) ? entry.key : old->first;
    if (own != overridden.end() && own->second == effective_time(entry.seconds))
      reapplied.insert(scope);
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
    const auto chosen = draft.state.chosen.find(key);
    const bool from_set =
        chosen != draft.state.chosen.end() && chosen->second == before.wanted_time();
    const Taint taint = typical_taint(key);
    const bool edited = countdown(old, taint) != countdown(draft.resting.tolerations, taint);
    if ((is_builtin(key) || from_set) && !edited) draft.set(key, time);
  }
}

void follow_annotation(const EvictionSettings& before, Draft& draft, const Rule& rule,
                       const Policy& policy) {
  if (const auto wanted = draft.resting.wanted_time()) {
    for (const auto key : kBuiltinTaints) apply_annotation(draft, key, *wanted, policy);
  } else if (!draft.resting.evict_after && before.wanted_time()) {
    return_to_rule(before, draft, rule);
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
  return {context.now(),
          requested.wants_hold().value_or(context.request.stored->settings.state->held),
          context.rule().hold, unbound};
}

// Cancels the timer and records the deadline, for the reconciler to finish. Returns nothing if the
// timer cannot be cancelled.
std::optional<EvictionSettings> request_retime(const Draft& draft, Time deadline,
                                               const Situation& situation, Findings& findings) {
  EvictionSettings next = cancel_timer(draft, deadline, situation.now, Retime::Phase::kRequested);
  if (countdown(next.tolerations, situation.taints()).runs()) return std::nullopt;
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
EvictionSettings edit_in_retime(RequestContext& context, const Draft& draft, bool aimed,
                                Findings& findings) {
  const LivePod& stored = *context.request.stored;
  if (draft.resting.tolerations == resting_tolerations(stored.settings)) {
    EvictionSettings same = draft.settings();
    same.tolerations = stored.settings.tolerations;
    return same;
  }
  const Situation situation = context.situation();
  const bool timed = countdown(draft.resting.tolerations, situation.taints()).runs();
  if (situation.node != nullptr && !timed) {
    Draft ended = draft;
    note_no_timer(ended.state, situation.now);
    return std::move(ended).settings();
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
  const LivePod& stored = *context.request.stored;
  const Tolerations& tolerations = stored.settings.tolerations;
  if (stored.node.empty() || !any_timed(tolerations)) return false;
  return context.node() == nullptr || countdown(tolerations, context.node()->taints).runs();
}

// A hold that PodTolerationRestriction limits can change the tolerations and leave the timer
// running.
bool is_edit_under_timer(RequestContext& context, const Tolerations& held) {
  if (!could_matter_to_timer(context.request.stored->settings.tolerations, held) ||
      !may_have_timer(context))
    return false;
  const Node* node = context.node();
  return node != nullptr && countdown(held, node->taints).runs() &&
         !is_timed_by_fence(held, node->taints);
}

// Under `timer-running: rearm`, turns an edit of a running timer into a retime. Returns nothing
// under any other policy, or if the timer cannot be retimed.
std::optional<EvictionSettings> rearmed(RequestContext& context, const Draft& draft,
                                        const EvictionSettings& next, Findings& findings) {
  const LivePod& stored = *context.request.stored;
  const Situation situation = context.situation();
  const bool fenced = contains(situation.taints(), kOutOfService, &Taint::key);
  if (!context.rearms() || situation.node == nullptr || fenced ||
      find_running_timer(stored, next, *situation.node).empty()) {
    return std::nullopt;
  }
  const NewDeadline aim = new_deadline(stored, draft.resting.tolerations, situation);
  return aim.unsure ? std::nullopt : request_retime(draft, aim.deadline, situation, findings);
}

EvictionSettings plain_edit(RequestContext& context, Draft& draft, EvictionSettings next,
                            Findings& findings) {
  const LivePod& stored = *context.request.stored;
  const bool dated = draft.state.released != stored.settings.state->released;
  if (stored.node.empty() || stored.settings.state->suspended() || (dated && !context.rearms()) ||
      !could_matter_to_timer(stored.settings.tolerations, next.tolerations)) {
    return next;
  }
  const Situation situation = context.situation();
  const bool no_timer = situation.node != nullptr &&
                        countdown(stored.settings.tolerations, situation.taints()).after.is_never();
  if (!no_timer) {
    draft.state.timer() = stored.settings.state->timer();
    if (auto retiming = rearmed(context, draft, next, findings)) return *std::move(retiming);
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

CarriedOver carry_over(RequestContext& context, TolerationLimits limits, Findings& findings) {
  const EvictionSettings& before = context.request.stored->settings;
  const Policy& policy = context.policy;
  EvictionSettings requested =
      recover_annotations(before, context.pod().settings, context.request.applied);
  const bool touched = requested.state != before.state;
  const bool rewritten = touched && requested.state.readable();
  // Leave a damaged state for validation to refuse. If validation would allow it, it is repaired
  // below.
  if (touched && !rewritten && context.rule().mode != Mode::kWarn &&
      policy.action(Code::kBadAnnotation) == Action::kDeny) {
    return {requested, Draft(requested)};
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
    return {requested, Draft(requested)};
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
  if (requested.evict_after != before.evict_after && !is_undo(*before.state, *requested.state))
    follow_annotation(before, draft, context.rule(), policy);

  if (is_step) return {draft.settings(), draft};
  if (timer.retime) {
    const bool aimed = rewritten && requested.state->retime == timer.retime;
    return {edit_in_retime(context, draft, aimed, findings), draft};
  }
  const bool as_sent = draft.state == *requested.state && draft.resting == requested;
  EvictionSettings next = as_sent && !draft.state.suspended() ? requested : draft.settings();
  if (!draft.state.suspended()) {
    next = plain_edit(context, draft, std::move(next), findings);
  } else if (is_edit_under_timer(context, next.tolerations)) {
    note_edit(draft.state, context.now());
    next = draft.settings();
  }
  return {std::move(next), std::move(draft)};
}

}  // namespace reprieve
