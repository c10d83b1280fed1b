#include "base/yaml_as_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "base/json.h"
#include "base/text.h"

namespace reprieve {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// kubectl reads YAML 1.1: 0x10, 010, 1_000 and 1e3 are all numbers.
std::optional<std::string> yaml_number(std::string text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  const bool negative = text[0] == '-';
  std::string_view digits = std::string_view(text).substr(negative || text[0] == '+' ? 1 : 0);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  const std::string_view decimal = digits;
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!decimal.starts_with(prefix)) continue;
    digits.remove_prefix(2);
    base = its_base;
  }
  const std::string sign = negative ? "-" : "";
  uint64_t whole = 0;
  auto read = std::from_chars(digits.begin(), digits.end(), whole, base);
  if (read.ec == std::errc() && read.ptr == digits.end() && (!negative || whole <= 1ULL << 63U)) {
    return sign + std::to_string(whole);
  }
  double real = 0;
  read = std::from_chars(decimal.begin(), decimal.end(), real);
  if (read.ec != std::errc() || read.ptr != decimal.end()) return std::nullopt;
  const bool integral = real == std::floor(real) && real < 9e18;
  return sign + (integral ? fmt::format("{:.0f}", real) : fmt::format("{:e}", real));
}

void write_scalar(const Yaml& node, std::string& out) {
  const std::string& text = node.text;
  if (node.plain) {
    if (is_one_of(text,
                  {"true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"})) {
      out += "true";
      return;
    }
    if (is_one_of(text,
                  {"false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"})) {
      out += "false";
      return;
    }
    if (const auto number = yaml_number(text)) {
      out += *number;
      return;
    }
  }
  out += json_string(text);
}

void write_json(const Yaml& node, std::string& out) {
  if (node.is_null()) {
    out += "null";
  } else if (node.kind == Yaml::Kind::kScalar) {
    write_scalar(node, out);
  } else if (node.kind == Yaml::Kind::kList) {
    out += '[';
    for (const auto& item : node.entries)
      write_json(*item.value, out += out.back() == '[' ? "" : ",");
    out += ']';
  } else {
    out += '{';
    std::unordered_set<std::string_view> written;
    // The last of a key wins.
    for (size_t left = node.entries.size(); left > 0; --left) {
      const Yaml::Entry& entry = node.entries[left - 1];
      if (!written.insert(entry.key).second) continue;
      out += (written.size() > 1 ? "," : "") + json_string(entry.key);
      write_json(*entry.value, out += ':');
    }
    out += '}';
  }
}

}  // namespace

std::string to_json(const Yaml& node) {
  std::string text;
  write_json(node, text);
  return text;
}

}  // namespace reprieve
