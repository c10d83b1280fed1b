#include "policy/change/authorship.h"

#include <map>
#include <set>
#include <unordered_map>

#include "policy/model/toleration.h"

namespace reprieve {
namespace {

using Text = std::optional<std::string>;
using AnnotationRecord = std::optional<Replaced<std::string>>;
using IndexByPlace = std::map<TolerationPlace, size_t>;

// No valid value is this long, and recording it twice could leave no room for a hold.
Text if_short(const Text& value) { return value && value->size() <= 256 ? value : std::nullopt; }

Text authors_value(const AnnotationRecord& record, const Text& value) {
  return record && record->is == if_short(value) && record->was != record->is ? record->was : value;
}

AnnotationRecord next_record(const AnnotationRecord& record, const Text& before, const Text& after,
                             bool acts) {
  if (before == after) return record;
  Replaced<std::string> next{if_short(authors_value(record, before)), if_short(after)};
  return next.was != next.is || acts ? std::optional(std::move(next)) : std::nullopt;
}

IndexByPlace places_in(const Tolerations& list) {
  IndexByPlace places;
  std::unordered_map<std::string, int64_t> later;
  for (size_t i = list.size(); i-- > 0;) {
    // A hold adds a toleration for out-of-service, and no command changes its time.
    if (list[i].effect != kNoExecute || list[i].is_wildcard() || list[i].key == kOutOfService)
      continue;
    const std::string pattern = list[i].pattern();
    places[{pattern, later[pattern]++}] = i;
  }
  return places;
}

// A time that the policy has given since does not count as an edit.
bool is_unedited(const Toleration& entry, const Replaced<int64_t>& record, const State& state) {
  return entry.seconds == record.is || recorded_in(state.set, entry);
}

void copy_time(const TimeByTaint& from, TimeByTaint& to, const std::string& key) {
  to.erase(key);
  if (const auto time = time_in(from, key)) to[key] = *time;
}

void copy_source(const auto& from, auto& to, const std::string& key) {
  copy_time(from.set, to.set, key);
  copy_time(from.chosen, to.chosen, key);
}

// An entry cannot be taken off a live pod, so it goes back to the time that applied without it.
std::optional<int64_t> seconds_without(const Toleration& added, const Tolerations& list) {
  const auto match = first_match(list, added.own_taint());
  return match ? list[*match].seconds : 0;
}

Authored::Times record_of_times(const Draft& before, const Draft& after) {
  constexpr size_t kMostAdded = 64;  // Each costs a pass, and a tenant can fill the state.
  const State& old = before.state;
  Authored::Times times = old.authored.times.value_or(
      Authored::Times{.set = old.set, .chosen = old.chosen, .overridden = old.overridden});
  const IndexByPlace old_places = places_in(before.resting.tolerations);
  size_t added = 0;
  for (const auto& [place, index] : places_in(after.resting.tolerations)) {
    const Toleration& entry = after.resting.tolerations[index];
    if (!recorded_in(after.state.set, entry) && !recorded_in(after.state.chosen, entry)) continue;
    const auto old_place = old_places.find(place);
    if (old_place == old_places.end()) {
      if (++added > kMostAdded) continue;
      const auto was = seconds_without(entry, before.resting.tolerations);
      times.seconds[place] = {was, entry.seconds};
      // The added entry cannot be removed, so after `undo` it carries the author's time.
      if (!times.set.contains(entry.key)) times.chosen[entry.key] = effective_time(was);
      continue;
    }
    const Toleration& had = before.resting.tolerations[old_place->second];
    const auto known = times.seconds.find(place);
    if (known != times.seconds.end() && is_unedited(had, known->second, old)) {
      known->second.is = entry.seconds;
    } else if (had.seconds != entry.seconds ||
               time_in(old.set, entry.key) != time_in(after.state.set, entry.key) ||
               time_in(old.chosen, entry.key) != time_in(after.state.chosen, entry.key)) {
      times.seconds[place] = {had.seconds, entry.seconds};
      if (old.authored.times) copy_source(old, times, entry.key);
    }
  }
  return times;
}

void return_times(Draft& draft, const Authored::Times& times) {
  std::set<std::string> keys{std::string(kNotReady), std::string(kUnreachable)};
  std::set<std::string> edited;
  for (const auto& [place, index] : places_in(draft.resting.tolerations)) {
    Toleration& entry = draft.resting.tolerations[index];
    const auto record = times.seconds.find(place);
    if (record == times.seconds.end()) continue;
    const bool unedited = is_unedited(entry, record->second, draft.state);
    if (unedited) entry.seconds = record->second.was;
    (unedited ? keys : edited).insert(entry.key);
  }
  for (const std::string& key : keys) {
    if (!edited.contains(key)) copy_source(times, draft.state, key);
  }
  draft.state.overridden = times.overridden;
}

Origin origin_of(const AnnotationRecord& record, const Text& value, const StateAnnotation& state) {
  if (!record) return state.readable() ? Origin::kUnknown : Origin::kAuthor;
  return authors_value(record, value) == value ? Origin::kAuthor : Origin::kOperator;
}

}  // namespace

Authored as_authored(const EvictionSettings& settings) {
  const auto unchanged = [](const Text& value) {
    return Replaced<std::string>{if_short(value), if_short(value)};
  };
  Authored authored;
  if (settings.wants_hold() == true) authored.evict = unchanged(settings.evict);
  if (settings.wanted_time()) authored.evict_after = unchanged(settings.evict_after);
  return authored;
}

Authored record_of_change(const Draft& before, const Draft& after, bool with_times) {
  const EvictionSettings& was = before.resting;
  const EvictionSettings& is = after.resting;
  Authored record = was.state.readable() ? before.state.authored : as_authored(was);
  record.evict = next_record(record.evict, was.evict, is.evict, is.wants_hold() == true);
  record.evict_after = next_record(record.evict_after, was.evict_after, is.evict_after,
                                   is.wanted_time().has_value());
  // When `sync` gives back what a clamp took, the new value is the author's own.
  const bool is_eased = before.state.clamped_annotation != after.state.clamped_annotation;
  if (is_eased) record.evict_after = as_authored(is).evict_after;
  if (!with_times || is_eased) return record;
  record.times = record_of_times(before, after);
  // Keep no record of times if putting them back would change nothing.
  Draft returned = after;
  return_times(returned, *record.times);
  if (returned.resting == after.resting && returned.state == after.state) record.times.reset();
  return record;
}

bool return_to_author(Draft& draft) {
  Draft returned = draft;
  const Authored& record = draft.state.authored;
  EvictionSettings& settings = returned.resting;
  settings.evict = authors_value(record.evict, settings.evict);
  settings.evict_after = authors_value(record.evict_after, settings.evict_after);
  if (record.times) return_times(returned, *record.times);
  if (draft.limits.worsens(draft.resting.tolerations, settings.tolerations)) return false;
  returned.state.authored = as_authored(settings);
  draft = std::move(returned);
  return true;
}

Origin origin_of_hold(const EvictionSettings& settings) {
  return origin_of(settings.state->authored.evict, settings.evict, settings.state);
}

Origin origin_of_time(const EvictionSettings& settings) {
  return origin_of(settings.state->authored.evict_after, settings.evict_after, settings.state);
}

std::string_view hold_source(const EvictionSettings& settings) {
  constexpr std::array<std::string_view, 3> kNames{"author", "operator", "unknown"};
  if (settings.state->held) return kNames.at(static_cast<size_t>(origin_of_hold(settings)));
  return settings.state->held_by_policy ? "policy" : "";
}

}  // namespace reprieve
