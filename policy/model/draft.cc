#include "policy/model/draft.h"

#include <algorithm>
#include <unordered_map>

namespace reprieve {
namespace {

// Marking a node out of service is a deliberate act, which a hold must not defeat.
bool is_suspendable(const Toleration& entry) {
  return entry.effect == kNoExecute && entry.key != kOutOfService;
}

bool is_timed(const Toleration& entry) { return is_suspendable(entry) && entry.seconds; }

// A hold makes a wildcard endless. This puts the wildcard's time for out-of-service in front of it.
void spell_out_fence_time(Draft& draft) {
  Tolerations& list = draft.resting.tolerations;
  const auto match = first_match(list, typical_taint(kOutOfService));
  if (!match || !list[*match].is_wildcard() || !list[*match].seconds) return;
  const Toleration fence = Toleration::exists(kOutOfService, list[*match].seconds);
  // PodTolerationRestriction would drop the new entry, because the wildcard covers it.
  if (draft.limits.merged || !draft.limits.may_be_forever(list)[*match]) return;
  list.insert(list.begin() + static_cast<ptrdiff_t>(*match), fence);
  draft.state.chosen[fence.key] = EvictAfter(std::clamp<int64_t>(*fence.seconds, 0, kMaxSeconds));
}

void suspend(Draft& draft) {
  spell_out_fence_time(draft);
  Tolerations& list = draft.resting.tolerations;
  const std::vector<bool> allowed = draft.limits.may_be_forever(list);
  for (size_t i = 0; i < list.size(); ++i) {
    if (!is_suspendable(list[i])) continue;
    draft.state.restore[list[i].pattern()].push_back(list[i].seconds);
    if (allowed[i]) list[i].seconds.reset();
  }
  std::erase_if(draft.state.restore, [](const auto& pair) {
    return std::ranges::none_of(pair.second, [](auto& seconds) { return seconds.has_value(); });
  });
}

void resume(Tolerations& tolerations, const State& state) {
  struct Seen {
    size_t count = 0;
    const Toleration* first = nullptr;
  };
  std::unordered_map<std::string, Seen> patterns;
  for (Toleration& entry : tolerations) {
    if (!is_suspendable(entry)) continue;
    const auto saved = state.restore.find(entry.pattern());
    if (saved == state.restore.end()) continue;
    Seen& seen = patterns.try_emplace(saved->first, Seen{.first = &entry}).first->second;
    const size_t nth = seen.count++;
    const bool passing = state.retime && entry.seconds == state.retime->passing_seconds();
    if (entry.seconds && !passing) continue;  // Someone has edited it since.
    // A tool that writes its own entries first has pushed the suspended one back.
    entry.seconds = nth < saved->second.size() ? saved->second[nth] : seen.first->seconds;
  }
}

void give_in(Tolerations& list, const Taint& taint, EvictAfter time) {
  const auto match = first_match(list, taint);
  if (!match) {
    list.push_back(Toleration::exists(taint.key, time.field()));
    return;
  }
  const auto winner = list.begin() + static_cast<ptrdiff_t>(*match);
  if (winner->is_wildcard() || winner->effect.empty()) {
    if (winner->seconds == time.field()) return;
    list.insert(winner, {taint.key, winner->op, winner->value, std::string(kNoExecute), {}});
  }
  list[*match].seconds = time.field();
  follow_first(std::span(list).subspan(*match));
}

// Whether the key's time is the seconds of one entry, which can neither cover nor be covered.
bool stands_alone(const Tolerations& list, std::string_view key) {
  const auto related = [&](const Toleration& each) {
    return each.is_wildcard() || each.key == key;
  };
  const auto first = std::ranges::find_if(list, related);
  return first != list.end() && first->has_plugin_shape() &&
         std::none_of(first + 1, list.end(), related);
}

}  // namespace

Tolerations resting_tolerations(const EvictionSettings& settings) {
  Tolerations tolerations = settings.tolerations;
  if (settings.state->suspended()) resume(tolerations, *settings.state);
  return tolerations;
}

void follow_first(std::span<Toleration> entries) {
  const Toleration& first = entries.front();
  for (Toleration& entry : entries.subspan(1)) {
    if (entry.key != first.key || entry.effect != kNoExecute) continue;
    const Taint taint = typical_taint(first.key);
    const bool covered = is_builtin(first.key)
                             ? first.tolerates(taint) && entry.tolerates(taint)
                             : first.op == kExists || entry.pattern() == first.pattern();
    if (covered) entry.seconds = first.seconds;
  }
}

Draft::Draft(EvictionSettings settings, State known_state, TolerationLimits within)
    : resting(std::move(settings)), state(std::move(known_state)), limits(within) {
  if (state.suspended()) resume(resting.tolerations, state);
  state.restore.clear();
}

bool Draft::give(const Taint& taint, EvictAfter time) {
  if (limits.whitelist.empty() &&
      (!limits.merged || stands_alone(resting.tolerations, taint.key))) {
    give_in(resting.tolerations, taint, time);
    return true;
  }
  Tolerations wanted = resting.tolerations;
  give_in(wanted, taint, time);
  const auto unheld = [&](const Tolerations& list) {
    return state.any_hold() ? std::ranges::count(limits.may_be_forever(list), false) : 0;
  };
  if (limits.worsens(resting.tolerations, wanted) || unheld(wanted) > unheld(resting.tolerations)) {
    not_given.insert(taint.key);
    return false;
  }
  resting.tolerations = std::move(wanted);
  return true;
}

void Draft::set(std::string_view key, EvictAfter time) {
  const Taint taint = typical_taint(key);
  if (!give(taint, time)) return;
  state.chosen.erase(taint.key);
  state.set[taint.key] = time;
}

void Draft::record_chosen(std::string_view key, EvictAfter time) {
  state.set.erase(std::string(key));
  state.chosen[std::string(key)] = time;
}

EvictionSettings Draft::settings() const& { return Draft(*this).settings(); }

EvictionSettings Draft::settings() && {
  if (state.suspended()) {
    suspend(*this);
  } else if (resting.state->suspended()) {
    // An entry added during the suspension may cover one that now gets its seconds back. The plugin
    // would refuse that write, and the pod would stay suspended for good.
    limits.uncover(resting.tolerations);
  }
  // A pod that needs nothing gets no state. A pod that has a state never loses it, because
  // admission takes an update without the state for `kubectl replace`.
  const State only_rule{.rule = state.rule};
  if (resting.state.present() || state != only_rule)
    resting.state = StateAnnotation(std::move(state));
  return std::move(resting);
}

std::string Draft::unmet(const EvictionSettings& written) const {
  if (!limits.any()) return "";
  const auto taints =
      mapped(not_given, [](auto& key) { return printable(short_taint_name(key), 64); });
  std::string what = taints.empty() ? "" : "the time asked for " + joined(taints);
  if (written.state->any_hold() && std::ranges::any_of(written.tolerations, is_timed)) {
    what += what.empty() ? "a full hold" : ", or a full hold";
  }
  return what.empty() ? ""
                      : "the API server's PodTolerationRestriction does not let it have " + what;
}

bool hold_disagrees(const EvictionSettings& settings) {
  if (settings.wants_hold() == true) return std::ranges::any_of(settings.tolerations, is_timed);
  return settings.wants_hold() == false && settings.state->held;
}

}  // namespace reprieve
