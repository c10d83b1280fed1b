#include "policy/model/state.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/json_writing.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

constexpr std::array<std::string_view, 4> kPhaseNames{"requested", "cancelled", "probing", "armed"};
constexpr Time kLatestTime = 253402300799;  // The end of the year 9999.

// Older states have no `restored`. Their last write usually came this many seconds after `armed`.
constexpr Time kUsualRestoreDelay = 3;

int64_t state_integer(Json value, int64_t most) {
  const int64_t number = value.integer().value_or(-1);
  if (number < 0 || number > most) throw InputError("a number is missing or out of range");
  return number;
}

Time state_time(Json value) { return state_integer(value, kLatestTime); }

TimeByTaint read_times(Json members) {
  TimeByTaint times;
  members.each_member([&](std::string_view key, Json value) {
    times.emplace(full_taint_key(key),
                  value ? EvictAfter(state_integer(value, kMaxSeconds)) : EvictAfter::never());
  });
  return times;
}

std::optional<Replaced<std::string>> read_replaced_text(Json pair) {
  const auto text = [](Json value) { return value ? std::optional(value.string()) : std::nullopt; };
  if (!pair) return std::nullopt;
  return Replaced<std::string>{text(pair["was"]), text(pair["is"])};
}

Authored read_authored(Json object) {
  Authored authored{read_replaced_text(object["evict"]), read_replaced_text(object["evictAfter"])};
  if (!object["seconds"]) return authored;
  authored.times = {
      {}, read_times(object["set"]), read_times(object["kept"]), read_times(object["overridden"])};
  object["seconds"].each([&](Json entry) {
    const TolerationPlace place{entry["for"].string(), entry["later"].integer().value_or(0)};
    authored.times->seconds[place] = {entry["was"].integer(), entry["is"].integer()};
  });
  return authored;
}

LastChange read_last_change(Json object) {
  return {object["command"].string(),
          std::clamp<Time>(object["at"].integer().value_or(0), 0, kLatestTime),
          object["by"].string(), object["reason"].string()};
}

Retime read_retime(Json retime) {
  const auto* phase = std::ranges::find(kPhaseNames, retime["phase"].text());
  if (phase == kPhaseNames.end()) throw InputError("the phase of its move is unknown");
  return {static_cast<Retime::Phase>(phase - kPhaseNames.begin()), state_time(retime["at"]),
          state_time(retime["deadline"])};
}

void read_timer(Json root, TimerState& timer) {
  timer.held = root["held"].flag();
  timer.held_by_policy = root["heldByPolicy"].flag();
  if (root["move"]) timer.retime = read_retime(root["move"]);
  if (root["edited"]) timer.edited = state_time(root["edited"]);
  if (root["released"]) timer.released = state_time(root["released"]);
  if (!root["armed"]) return;
  const Time armed = state_time(root["armed"]);
  if (!root["deadline"]) {
    timer.released = armed;
    return;
  }
  timer.retimed = {armed,
                   root["restored"] ? state_time(root["restored"]) : armed + kUsualRestoreDelay,
                   state_time(root["deadline"])};
}

State read_state(Json root) {
  static constexpr std::array<std::string_view, 20> kKnown{
      "edited",     "v",        "rule",    "set",      "kept",
      "overridden", "restore",  "merged",  "held",     "heldByPolicy",
      "move",       "released", "armed",   "restored", "deadline",
      "authored",   "changed",  "clamped", "granted",  "clampedAnnotation"};
  if (root["v"].integer() != 1) throw InputError("its version is not 1");
  State state;
  state.rule = root["rule"].text();
  state.set = read_times(root["set"]);
  state.chosen = read_times(root["kept"]);
  state.overridden = read_times(root["overridden"]);
  state.clamped = read_times(root["clamped"]);
  state.granted = read_times(root["granted"]);
  state.authored = read_authored(root["authored"]);
  state.clamped_annotation = read_replaced_text(root["clampedAnnotation"]);
  if (root["changed"]) state.last_change = read_last_change(root["changed"]);
  root["restore"].each_member([&](std::string_view pattern, Json values) {
    state.restore[std::string(pattern)] = values.map(&Json::integer);
  });
  state.merged = root["merged"].flag();
  read_timer(root, state);
  root.each_member([&](std::string_view key, Json value) {
    if (contains(kKnown, key)) return;
    state.unknown += ',' + json_string(key) + ':' + value.dump();
  });
  return state;
}

template <typename Value>
JsonValue replaced_json(const Replaced<Value>& pair, JsonValue object = JsonValue::object()) {
  if (pair.was) object["was"] = *pair.was;
  if (pair.is) object["is"] = *pair.is;
  return object;
}

JsonValue seconds_json(std::optional<int64_t> seconds) {
  return seconds ? JsonValue(*seconds) : JsonValue();
}

void put_times(JsonValue& object, std::string_view name, const TimeByTaint& times) {
  if (times.empty()) return;
  JsonValue& members = put(object, name, json_object(times.size()));
  for (const auto& [key, time] : times)
    put(members, short_taint_name(key), seconds_json(time.field()));
}

JsonValue authored_json(const Authored& authored) {
  JsonValue object = JsonValue::object();
  if (authored.evict) object["evict"] = replaced_json(*authored.evict);
  if (authored.evict_after) object["evictAfter"] = replaced_json(*authored.evict_after);
  if (!authored.times) return object;
  object["seconds"] = JsonValue::array();
  for (const auto& [place, pair] : authored.times->seconds) {
    JsonValue entry{{"for", place.first}};
    if (place.second != 0) entry["later"] = place.second;
    object["seconds"].push_back(replaced_json(pair, std::move(entry)));
  }
  put_times(object, "set", authored.times->set);
  put_times(object, "kept", authored.times->chosen);
  put_times(object, "overridden", authored.times->overridden);
  return object;
}

JsonValue last_change_json(const LastChange& change) {
  JsonValue object{{"command", change.command}, {"at", change.at}};
  if (!change.by.empty()) object["by"] = change.by;
  if (!change.reason.empty()) object["reason"] = change.reason;
  return object;
}

// Annotations are compared as text, so another order of members would have every pod rewritten.
std::string format_state(const State& state) {
  JsonValue out = json_object(8);
  put(out, "v", 1);
  if (!state.rule.empty()) put(out, "rule", state.rule);
  put_times(out, "set", state.set);
  put_times(out, "kept", state.chosen);
  put_times(out, "overridden", state.overridden);
  put_times(out, "clamped", state.clamped);
  if (state.clamped_annotation)
    put(out, "clampedAnnotation", replaced_json(*state.clamped_annotation));
  put_times(out, "granted", state.granted);
  if (state.held) put(out, "held", true);
  if (state.held_by_policy) put(out, "heldByPolicy", true);
  if (!state.restore.empty()) {
    JsonValue& restore = put(out, "restore", json_object(state.restore.size()));
    for (const auto& [pattern, values] : state.restore)
      put(restore, pattern, mapped(values, seconds_json));
  }
  if (const auto& retime = state.retime) {
    put(out, "move",
        {{"phase", kPhaseNames.at(static_cast<size_t>(retime->phase))},
         {"at", retime->at},
         {"deadline", retime->deadline}});
  }
  if (const auto& retimed = state.retimed) {
    put(out, "armed", retimed->armed);
    put(out, "restored", retimed->restored);
    put(out, "deadline", retimed->deadline);
  }
  // The stored format calls the release time `armed`, unless a retime needs that name.
  if (state.released)
    put(out, state.retime || state.retimed ? "released" : "armed", *state.released);
  if (state.edited) put(out, "edited", *state.edited);
  if (state.merged) put(out, "merged", true);
  if (state.authored != Authored()) put(out, "authored", authored_json(state.authored));
  if (state.last_change) put(out, "changed", last_change_json(*state.last_change));
  std::string text = dump_json(out);
  text.insert(text.size() - 1, state.unknown);
  return text;
}

}  // namespace

std::optional<int64_t> Retime::passing_seconds() const {
  constexpr int64_t kTenYears = int64_t{10} * 365 * 86400;
  if (phase == Phase::kProbing) return kTenYears;
  // `at` is rounded down, so the timer ends within a second after the deadline and never before.
  if (phase == Phase::kArmed) return std::clamp<int64_t>(deadline - at, 0, kMaxSeconds);
  return std::nullopt;
}

StateAnnotation::StateAnnotation(std::string text) {
  Content content{.text = std::move(text)};
  try {
    content.state = read_state(JsonDocument(*content.text));
  } catch (const InputError& error) {
    content.error = error.what();
  }
  content_ = std::make_shared<const Content>(std::move(content));
}

StateAnnotation::StateAnnotation(State state) {
  std::string text = format_state(state);
  content_ = std::make_shared<const Content>(Content{std::move(text), std::move(state)});
}

const StateAnnotation::Content& StateAnnotation::content() const {
  static const Content kAbsent;
  return content_ ? *content_ : kAbsent;
}

}  // namespace reprieve
