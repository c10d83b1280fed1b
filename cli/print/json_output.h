// `-o json`: one object on standard output. docs/reference/json.md gives each command's fields.
#pragma once

#include <cstdio>
#include <functional>

#include "base/json_writing.h"
#include "policy/guard/spares.h"

namespace reprieve {

// Null for nothing, for a time of 0 or one that is unknown, and for empty text.
JsonValue json_time(std::optional<Time> time);
JsonValue text_or_null(std::string_view text);
// The seconds, or null for never.
inline JsonValue json_seconds(EvictAfter time) {
  return time.is_never() ? JsonValue() : JsonValue(time.seconds());
}

// What `as_json` makes of the value, or null if there is none.
template <typename Maybe, typename AsJson = std::identity>
JsonValue json_if(const Maybe& value, AsJson as_json = {}) {
  return value ? JsonValue(std::invoke(as_json, *value)) : JsonValue();
}

// `namespace`, `name`, `node` and `workload`, and then the members of `more`.
JsonValue json_pod(const Pod& pod, const JsonValue& more = JsonValue::object());
// `held`, `heldBy`, and `times` with `seconds` and `source` for each taint.
JsonValue json_settings(const EvictionSettings& settings, const Policy& policy);

// `replaceAfterSeconds`, or `code` and `message` for why there is no spare.
JsonValue json_spare_terms(const SpareTerms& terms);

// Writes the object a member at a time, so that the whole of it is never in memory. Meanwhile, what
// is printed for people, such as a plan before its question, goes to standard error.
class JsonOutput {
 public:
  using Add = std::function<void(const JsonValue&)>;

  // `output` is the flag's value. If it is off, the other calls do nothing.
  explicit JsonOutput(std::string_view output);
  JsonOutput(const JsonOutput&) = delete;
  ~JsonOutput();

  explicit operator bool() const { return file_ != nullptr; }

  void members(const JsonValue& object);
  void list(std::string_view name, const std::function<void(const Add&)>& fill);
  // With what `as_json` makes of each item.
  template <typename Items, typename AsJson>
  void list(std::string_view name, const Items& items, AsJson as_json) {
    list(name, [&](const Add& add) {
      for (const auto& item : items) add(as_json(item));
    });
  }
  // With its last members. Another object may follow.
  void end(const JsonValue& last = JsonValue::object());

 private:
  void begin_member(std::string_view name);

  std::FILE* file_ = nullptr;
  bool begun_ = false;
};

}  // namespace reprieve
