#include "tests/sim/flap_clock.h"

#include <algorithm>

#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {
namespace {

std::vector<Key> keys_on(const StoredNode& node) {
  std::vector<Key> keys;
  std::ranges::copy_if(kKeys, std::back_inserter(keys),
                       [&](Key key) { return node.find(key) != nullptr; });
  return keys;
}

}  // namespace

void FlapClock::node_changed(const StoredNode& before, const StoredNode& after, bool watched) {
  NodeNotes& notes = nodes_.at(after.index);
  notes.exact = notes.exact && watched && before.uid == after.uid && after.exists;
  if (keys_on(before) == keys_on(after)) return;
  if (before.is_ready_with_failure_taint() && before.ready_changed != scene_.now)
    notes.exact = false;
  if (!keys_on(before).empty())
    notes.spells.push_back({notes.changed, watched ? scene_.now : kForever, keys_on(before)});
  notes.changed = scene_.now;
}

void FlapClock::policy_changed() {
  const std::string settings = server_.policy->spec.flap_settings();
  if (std::exchange(settings_, settings) == settings) return;
  const Time first = first_loaded_.try_emplace(settings, scene_.now).first->second;
  // A leader that did not see the settings go and return takes over what was stored under them.
  loaded_ = has_leader_ && first + 1 < scene_.now ? scene_.now : first;
  was_disturbed_ = was_disturbed_ || (first != scene_.now && loaded_ == first);
}

void FlapClock::leader_lost() {
  was_disturbed_ = true;
  has_leader_ = false;
  loaded_ = first_loaded_[settings_];
}

void FlapClock::leader_has_looked(bool is_watching) {
  has_leader_ = is_watching;
  was_disturbed_ = was_disturbed_ || !is_watching;
  for (NodeNotes& notes : nodes_) {
    for (Spell& spell : notes.spells) {
      if (is_watching && spell.to == kForever) spell.to = scene_.now;
    }
  }
}

Time FlapClock::adds_up(const StoredPod& pod, Time start, Seconds time) const {
  const Seconds window = server_.policy->spec.rule_for(pod).count_flaps_within;
  const std::vector<Spell>& spells = nodes_.at(*pod.node).spells;
  if (window <= time || spells.empty() || !server_.governs(pod)) return kForever;
  // Nobody can know of a pause that cannot be listed, and no pod is evicted meanwhile.
  const Time paused = server_.pauses.unlistable ? 0 : server_.pauses.last_ended_over(pod);
  const Time first = std::max({loaded_, pod.scheduled, pod.recorded.released.value_or(0), paused});
  const Tolerations tolerations = tolerations_after_move(pod);
  const auto evicts = [&](Key key) { return time_for(tolerations, key) != kForever; };
  const auto earlier_time_at = [&](Time moment) {
    Seconds sum = 0;
    for (const Spell& spell : spells) {
      if (std::ranges::none_of(spell.keys, evicts)) continue;
      sum += std::max<Seconds>(
          std::min(spell.to, start) - std::max({spell.from, first, moment - window}), 0);
    }
    return sum;
  };
  // It steps forward by what is still missing, which never overshoots.
  for (Time moment = start; moment < start + time;) {
    const Seconds missing = time - (moment - start) - earlier_time_at(moment);
    if (missing <= 0) return moment;
    moment += missing;
  }
  return kForever;
}

bool FlapClock::is_exact(const StoredPod& pod) const {
  return !was_disturbed_ && nodes_.at(*pod.node).exact && !server_.pauses.any_was_made();
}

}  // namespace reprieve::sim
