#include "policy/model/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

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
  const bool listed = value && contains(requirement.values, *value);
  return listed == (requirement.op == kIn);
}

class SelectorScanner {
 public:
  explicit SelectorScanner(std::string_view text) : rest_(text) {}

  Selector selector() {
    Selector all;
    do {
      all.push_back(requirement());
    } while (take(","));
    if (!rest_.empty()) fail("a comma");
    return all;
  }

 private:
  Requirement requirement() {
    using enum Requirement::Operator;
    if (take("!")) return {key(), kDoesNotExist};
    std::string name = key();
    if (take("!=")) return {name, kNotIn, {value()}};
    if (take("==") || take("=")) return {name, kIn, {value()}};
    if (take("notin")) return {name, kNotIn, values()};
    if (take("in")) return {name, kIn, values()};
    return {name, kExists};
  }

  std::string key() { return word(is_qualified_name, "a label's key"); }
  std::string value() { return word(is_label_value, "a label's value"); }

  std::vector<std::string> values() {
    if (!take("(")) fail("(");
    std::vector<std::string> all;
    do {
      all.push_back(value());
    } while (take(","));
    if (!take(")")) fail(")");
    return all;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  std::string word(bool (*is_valid)(std::string_view), std::string_view expected) {
    skip_space();
    const std::string_view text = rest_.substr(0, rest_.find_first_of(" \t\r\n=!(),<>"));
    if (!is_valid(text)) fail(expected);
    rest_.remove_prefix(text.size());
    return std::string(text);
  }

  bool take(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError(
        fmt::format("expected {} at {}", expected, rest_.empty() ? "the end" : excerpt(rest_)));
  }

  std::string_view rest_;
};

std::string requirement_syntax(const Requirement& each) {
  using enum Requirement::Operator;
  if (each.op == kExists) return each.key;
  if (each.op == kDoesNotExist) return '!' + each.key;
  if (each.values.size() == 1) return each.key + (each.op == kIn ? "=" : "!=") + each.values[0];
  return each.key + (each.op == kIn ? " in (" : " notin (") + joined(each.values, ",") + ')';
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

bool is_label_value(std::string_view value) {
  return value.empty() || is_name_part(value, 63, "-_.", true);
}

bool is_qualified_name(std::string_view key) {
  const size_t slash = key.find('/');
  if (slash != std::string_view::npos && !is_dns_subdomain(key.substr(0, slash))) return false;
  return is_name_part(key.substr(slash + 1), 63, "-_.", true);
}

bool is_key_pattern(std::string pattern) {
  std::ranges::replace(pattern, '*', 'x');
  return is_qualified_name(pattern);
}

Selector parse_selector_syntax(std::string_view text) { return SelectorScanner(text).selector(); }

std::string selector_syntax(const Selector& selector) {
  return joined(mapped(selector, requirement_syntax), ",");
}

}  // namespace reprieve
