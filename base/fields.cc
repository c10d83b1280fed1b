#include "base/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/io.h"

namespace reprieve::yaml_fields {

void reject(const Entry& at, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", printable(at.key, 80), cause), at.line);
}

void read_documents(const std::string& file, const std::string& name,
                    const std::function<void(const Entry&)>& visit) {
  reading(file, [&] {
    read_yaml(as_yaml(read_file(file)), [&](const Yaml& document) {
      visit({name, document.line, std::make_shared<Yaml>(document)});
    });
  });
}

const Entry* given(const Entry& map, std::string_view key) {
  const Entry* entry = map.value->entry(key);
  return entry != nullptr && !entry->value->is_null() ? entry : nullptr;
}

Entry field(const Entry& map, std::string_view key) {
  if (!map.value->is_null() && map.value->kind != Yaml::Kind::kMap) {
    reject(map, "expected a map of fields");
  }
  const Entry* entry = map.value->entry(key);
  return entry != nullptr ? *entry : Entry{std::string(key), map.line, std::make_shared<Yaml>()};
}

const std::vector<Entry>& entries_of(const Entry& map) {
  if (map.value->kind != Yaml::Kind::kMap) reject(map, "expected a map of fields");
  std::map<std::string_view, int> lines;
  for (const Entry& entry : map.value->entries) {
    const auto [first, fresh] = lines.emplace(entry.key, entry.line);
    if (!fresh && entry.merged) {
      throw InputError(fmt::format("{}: a << below merges this field too, and YAML readers differ "
                                   "on which wins; put << first",
                                   printable(entry.key, 80)),
                       first->second);
    }
    if (!fresh) reject(entry, fmt::format("repeats the field on line {}", first->second));
  }
  return map.value->entries;
}

void expect_fields(const Entry& map, std::span<const std::string_view> known) {
  for (const Entry& entry : entries_of(map)) {
    if (contains(known, entry.key)) continue;
    const std::string_view near = nearest(entry.key, known);
    const std::string hint = entry.key.find_first_of(near) == std::string::npos
                                 ? "the fields are: " + joined(known)
                                 : "the nearest is " + excerpt(near);
    throw InputError(fmt::format("unknown field {} in {}; {}", excerpt(entry.key), map.key, hint),
                     entry.line);
  }
}

std::vector<Entry> items_of(const Entry& list) {
  if (list.value->kind != Yaml::Kind::kList) reject(list, "expected a list, such as [a, b]");
  std::vector<Entry> items = list.value->entries;
  for (Entry& item : items) item.key = list.key;
  return items;
}

const std::string& text_of(const Entry& entry) {
  if (entry.value->kind != Yaml::Kind::kScalar) reject(entry, "expected a single value");
  return entry.value->text;
}

size_t index_of(const Entry& entry, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text_of(entry));
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  reject(entry, fmt::format("{} is not one of: {}", excerpt(text_of(entry)), joined(names)));
}

bool flag_of(const Entry& entry) {
  const auto flag = parse_bool(text_of(entry));
  if (!flag) reject(entry, excerpt(text_of(entry)) + " is not true or false");
  return *flag;
}

EvictAfter duration_of(const Entry& entry) {
  const std::string& text = text_of(entry);
  if (entry.value->plain && text.size() > 1 && text[0] == '0' &&
      text.find_first_not_of("0123456789") == std::string::npos) {
    reject(entry, excerpt(text) + " is octal to Helm and kubectl; drop the leading zero");
  }
  return parsed(entry, parse_duration);
}

std::string text_at(const Entry& map, std::string_view key) {
  const Entry entry = field(map, key);
  return entry.value->is_null() ? "" : text_of(entry);
}

std::vector<std::string> texts_at(const Entry& map, std::string_view key) {
  return mapped(items_at(map, key), text_of);
}

std::vector<Entry> items_at(const Entry& map, std::string_view key) {
  const Entry entry = field(map, key);
  return entry.value->is_null() ? std::vector<Entry>() : items_of(entry);
}

}  // namespace reprieve::yaml_fields
