// Strict readers for the fields of a YAML document. Each throws InputError with the field and its
// line.
#pragma once

#include <functional>

#include "base/duration.h"
#include "base/text.h"
#include "base/yaml.h"

namespace reprieve::yaml_fields {

using Entry = Yaml::Entry;
using Names = std::initializer_list<std::string_view>;

[[noreturn]] void reject(const Entry& at, std::string_view cause);

// Calls `visit` with each document of a file, as an entry with that name. Errors name the file.
void read_documents(const std::string& file, const std::string& name,
                    const std::function<void(const Entry&)>& visit);

// Null if absent. A field with nothing after its colon counts as absent.
const Entry* given(const Entry& map, std::string_view key);

// Like `given`, but an absent field has a null value and the line of its map.
Entry field(const Entry& map, std::string_view key);

// A map's entries, of which none may be repeated.
const std::vector<Entry>& entries_of(const Entry& map);
// Rejects a field that is repeated or is not in `known`.
void expect_fields(const Entry& map, std::span<const std::string_view> known);
// A list's items. Each has the list's key, so that errors can name it.
std::vector<Entry> items_of(const Entry& list);

const std::string& text_of(const Entry& entry);
bool flag_of(const Entry& entry);
EvictAfter duration_of(const Entry& entry);

// Fields that may be left out, and then read as empty.
std::string text_at(const Entry& map, std::string_view key);
std::vector<std::string> texts_at(const Entry& map, std::string_view key);
std::vector<Entry> items_at(const Entry& map, std::string_view key);

// If the map has the field, sets `value` to `read(field, more...)`.
template <typename Value, typename Read, typename... More>
void read_field(const Entry& map, std::string_view key, Value& value, Read read, More... more) {
  if (const Entry* entry = given(map, key)) value = read(*entry, more...);
}

// Calls `parse` on a field's text, and adds the field and its line to any InputError.
template <typename Parse>
auto parsed(const Entry& entry, Parse parse) {
  const std::string& text = text_of(entry);
  try {
    return parse(text);
  } catch (const InputError& error) {
    reject(entry, error.what());
  }
}

// The index in `names` of the field's text.
size_t index_of(const Entry& entry, std::span<const std::string_view> names);
template <typename Enum>
Enum choice_of(const Entry& entry, std::span<const std::string_view> names) {
  return static_cast<Enum>(index_of(entry, names));
}

}  // namespace reprieve::yaml_fields
