#include "policy/update.h"

#include <algorithm>
#include <unordered_map>

#include "policy/eviction.h"

namespace reprieve {
namespace {

using FirstByIdentity = std::unordered_map<std::string, const Toleration*>;

FirstByIdentity first_by_identity(const Tolerations& tolerations) {
  FirstByIdentity first;
  for (const Toleration& entry : tolerations) first.emplace(entry.identity(), &entry);
  return first;
}

// The API server refuses an update that drops a toleration. Each goes back ahead of the old entries
// that it was ahead of, and gives way to a new one that covers it.
void put_back(const Tolerations& before, const State& state, Tolerations& requested) {
  const FirstByIdentity old = first_by_identity(before);
  const FirstByIdentity present = first_by_identity(requested);
  constexpr size_t kMostPutBack = 64;  // Each costs a pass, and the state is anyone's to fill.
  size_t count = 0;
  for (const Toleration& entry : before) {
    if (entry.effect != kNoExecute || !state.manages(entry.key) ||
        present.contains(entry.identity()) || old.at(entry.identity()) != &entry) {
      continue;
    }
    if (++count > kMostPutBack) return;
    Taint taint = typical_taint(entry.key);
    if (entry.op != "Exists") taint.value = entry.value;
    Toleration restored = entry;
    auto position = requested.end();
    if (const auto cover = first_match(requested, taint)) {
      const auto known = old.find(requested[*cover].identity());
      if (known == old.end()) {
        restored.seconds = requested[*cover].seconds;
      } else if (known->second > &entry) {
        position = requested.begin() + static_cast<ptrdiff_t>(*cover);
      }
    }
    requested.insert(position, std::move(restored));
  }
}

// Applying a manifest again brings back what Reprieve replaced at creation, which nobody means.
void undo_reapply(const Tolerations& before, const State& state, const Policy& policy,
                  Tolerations& requested) {
  std::unordered_map<std::string_view, size_t> occurrences;
  std::unordered_map<std::string_view, std::vector<std::optional<int64_t>>> old_seconds;
  for (const Toleration& entry : before) {
    if (entry.has_plugin_shape()) old_seconds[entry.key].push_back(entry.seconds);
  }
  for (Toleration& entry : requested) {
    if (!entry.has_plugin_shape() || !is_builtin(entry.key)) continue;
    const size_t nth = occurrences[entry.key]++;
    const auto overridden = state.overridden.find(entry.key);
    const bool reverts =
        policy.looks_builtin(entry) ||
        (overridden != state.overridden.end() && overridden->second.field() == entry.seconds);
    if (reverts && nth < old_seconds[entry.key].size()) entry.seconds = old_seconds[entry.key][nth];
  }
}

void follow_annotation(Draft& draft, const Rule& rule) {
  if (const auto wanted = draft.resting.wanted_time()) {
    for (const auto key : kBuiltinTaints) draft.set(key, *wanted);
  } else if (!draft.resting.evict_after) {
    draft.state.overridden.clear();
    draft.state.rule = rule.name;
    for (const auto& [key, time] : rule.evict_after) {
      if (is_builtin(key) || draft.state.manages(key)) draft.set(key, time);
    }
  }
}

// In a move, Draft takes seconds on the pod for Reprieve's passing ones. Those that this request
// changed are the author's.
void keep_edits_in_move(const Tolerations& before, const Tolerations& requested, Draft& draft) {
  const FirstByIdentity old = first_by_identity(before);
  for (size_t i = 0; i < requested.size(); ++i) {
    const auto known = old.find(requested[i].identity());
    if (requested[i].seconds && known != old.end() &&
        known->second->seconds != requested[i].seconds) {
      draft.resting.tolerations[i].seconds = requested[i].seconds;
    }
  }
}

}  // namespace

Settings carry_over(const Settings& before, Settings requested, const Rule& rule,
                    const Policy& policy, Time now) {
  if (before.state && !requested.state) {
    requested.state = before.state;
    if (!requested.evict) requested.evict = before.evict;
    if (!requested.evict_after) requested.evict_after = before.evict_after;
  }
  const State old_state = state_or_empty(before.state);
  const bool touched = requested.state != before.state;
  const bool rewritten = touched && is_readable_state(*requested.state);
  // Damage to the state is left for validation to refuse. Where it would not, it is undone.
  const bool refused = touched && !rewritten && rule.mode == Mode::kEnforce &&
                       policy.action(Code::kBadAnnotation) == Action::kDeny;
  if (refused) return requested;
  if (!rewritten) {
    requested.state = before.state;
    undo_reapply(before.tolerations, old_state, policy, requested.tolerations);
  }
  put_back(before.tolerations, old_state, requested.tolerations);

  Draft draft(requested, rewritten ? parse_state(*requested.state) : old_state);
  const Draft untouched = draft;
  draft.set_holds(requested.wants_hold().value_or(old_state.held), draft.state.held_by_policy, now);
  // A step of a move is taken as it comes.
  if (draft.state.move && (rewritten || requested == before)) return requested;
  if (!rewritten && old_state.move) {
    keep_edits_in_move(before.tolerations, requested.tolerations, draft);
  }
  if (requested.evict_after != before.evict_after) follow_annotation(draft, rule);
  if (draft.state.move)
    draft.state.move = {Move::Phase::kRequested, now, draft.state.move->deadline};

  const bool same = draft.state == untouched.state && draft.resting == untouched.resting;
  return same && !draft.state.suspended() ? requested : std::move(draft).settings();
}

}  // namespace reprieve
