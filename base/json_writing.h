// JSON is written by nlohmann_json, with members in the order in which they were added.
#pragma once

#include <nlohmann/json.hpp>

namespace reprieve {

using JsonValue = nlohmann::ordered_json;

// On one line. A byte that is not UTF-8 becomes U+FFFD.
template <typename Value>
std::string dump_json(const Value& value) {
  return value.dump(-1, ' ', false, Value::error_handler_t::replace);
}

// The library copies every member when an object grows, so this has room for `members`.
inline JsonValue json_object(size_t members) {
  JsonValue object = JsonValue::object();
  object.get_ref<JsonValue::object_t&>().reserve(members);
  return object;
}

// For a key that the object lacks. Its own operator[] would search all the others first.
inline JsonValue& put(JsonValue& object, std::string_view key, JsonValue value) {
  return object.get_ref<JsonValue::object_t&>().emplace_back(key, std::move(value)).second;
}

}  // namespace reprieve
