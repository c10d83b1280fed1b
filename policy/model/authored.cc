#include "policy/model/authored.h"

#include <algorithm>

#include "base/json.h"
#include "base/json_writing.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

std::optional<Replaced<std::string>> read_replaced_text(Json pair) {
  const auto text = [](Json value) { return value ? std::optional(value.string()) : std::nullopt; };
  if (!pair) return std::nullopt;
  return Replaced<std::string>{text(pair["was"]), text(pair["is"])};
}

template <typename Value>
JsonValue with_pair(JsonValue object, const Replaced<Value>& pair) {
  if (pair.was) object["was"] = *pair.was;
  if (pair.is) object["is"] = *pair.is;
  return object;
}

void add_times(JsonValue& object, const char* name, const TimeByTaint& times) {
  nlohmann::json sorted;
  for (const auto& [key, time] : times) {
    auto& seconds = sorted[std::string(short_taint_name(key))];
    if (!time.is_never()) seconds = time.seconds();
  }
  if (!times.empty()) object[name] = sorted;
}

}  // namespace

TimeByTaint read_times(Json members) {
  TimeByTaint times;
  members.each_member([&](std::string_view key, Json value) {
    const int64_t seconds = value.integer().value_or(0);
    if (seconds < 0 || seconds > kMaxSeconds)
      throw InputError("a number is missing or out of range");
    times.emplace(full_taint_key(key), value ? EvictAfter(seconds) : EvictAfter::never());
  });
  return times;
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
  constexpr Time kEndOfYear9999 = 253402300799;
  return {object["command"].string(),
          std::clamp<Time>(object["at"].integer().value_or(0), 0, kEndOfYear9999),
          object["by"].string(), object["reason"].string()};
}

JsonValue authored_json(const Authored& authored) {
  JsonValue object = JsonValue::object();
  if (authored.evict) object["evict"] = with_pair(JsonValue::object(), *authored.evict);
  if (authored.evict_after)
    object["evictAfter"] = with_pair(JsonValue::object(), *authored.evict_after);
  if (!authored.times) return object;
  object["seconds"] = JsonValue::array();
  for (const auto& [place, pair] : authored.times->seconds) {
    JsonValue entry{{"for", place.first}};
    if (place.second != 0) entry["later"] = place.second;
    object["seconds"].push_back(with_pair(std::move(entry), pair));
  }
  add_times(object, "set", authored.times->set);
  add_times(object, "kept", authored.times->kept);
  add_times(object, "overridden", authored.times->overridden);
  return object;
}

JsonValue last_change_json(const LastChange& change) {
  JsonValue object{{"command", change.command}, {"at", change.at}};
  if (!change.by.empty()) object["by"] = change.by;
  if (!change.reason.empty()) object["reason"] = change.reason;
  return object;
}

}  // namespace reprieve
