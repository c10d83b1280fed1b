#include "policy/model/labels.h"

#include <algorithm>
#include <cctype>

namespace reprieve {
namespace {

bool is_name_part(std::string_view part, size_t limit, std::string_view punctuation, bool upper) {
  const auto alphanumeric = [&](unsigned char c) {
    return std::isalnum(c) != 0 && (upper || std::isupper(c) == 0);
  };
  return !part.empty() && part.size() <= limit && alphanumeric(part.front()) &&
         alphanumeric(part.back()) && std::ranges::all_of(part, [&](char c) {
           return alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
         });
}

bool holds(const Requirement& requirement, const Labels& labels) {
  using enum Requirement::Operator;
  const auto value = labels.find(requirement.key);
  if (requirement.op == kExists) return value.has_value();
  if (requirement.op == kDoesNotExist) return !value;
  const bool listed =
      value && std::ranges::find(requirement.values, *value) != requirement.values.end();
  return listed == (requirement.op == kIn);
}

}  // namespace

Labels::Labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  for (const auto& [key, value] : pairs) add(key, value);
}

Labels Labels::unpack(std::string_view packed) {
  Labels labels;
  labels.packed_ = packed;
  return labels;
}

void Labels::add(std::string_view key, std::string_view value) {
  // No valid label has a NUL, and the API server refuses an object with an invalid one.
  for (const std::string_view field : {key, value}) {
    packed_.append(field.substr(0, field.find('\0'))).push_back('\0');
  }
}

std::optional<std::string_view> Labels::find(std::string_view key) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const bool found = take_field(rest) == key;
    const std::string_view value = take_field(rest);
    if (found) return value;
  }
  return std::nullopt;
}

std::string_view Labels::take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(field.size() + 1);
  return field;
}

bool selects(const Selector& selector, const Labels& labels) {
  return std::ranges::all_of(selector, [&](const auto& each) { return holds(each, labels); });
}

bool is_dns_subdomain(std::string_view name) {
  constexpr size_t kLongest = 253;
  if (name.size() > kLongest) return false;
  for (size_t dot = 0; (dot = name.find('.')) != std::string_view::npos;) {
    if (!is_name_part(name.substr(0, dot), kLongest, "-", false)) return false;
    name.remove_prefix(dot + 1);
  }
  return is_name_part(name, kLongest, "-", false);
}

bool is_qualified_name(std::string_view key) {
  const size_t slash = key.find('/');
  if (slash == std::string_view::npos) return is_name_part(key, 63, "-_.", true);
  return is_dns_subdomain(key.substr(0, slash)) &&
         is_name_part(key.substr(slash + 1), 63, "-_.", true);
}

bool is_key_pattern(std::string pattern) {
  std::ranges::replace(pattern, '*', 'x');
  return is_qualified_name(pattern);
}

}  // namespace reprieve
