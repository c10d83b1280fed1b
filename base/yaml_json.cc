// Converts between JSON and YAML as kubectl does.
#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdint>
#include <unordered_set>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"

namespace reprieve {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Only at the start of a line, where a file that `cat` joined to another began.
std::string without_byte_order_marks(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); out += text[at++]) {
    const bool begins_line = at == 0 || text[at - 1] == '\n';
    if (begins_line && text.substr(at).starts_with(kByteOrderMark)) at += kByteOrderMark.size();
    if (at == text.size()) break;
  }
  return out;
}

// The code of the \uXXXX at the start of `text`, or 0.
uint32_t escaped_code(std::string_view text) {
  uint32_t code = 0;
  if (text.size() >= 6 && text.starts_with("\\u"))
    std::from_chars(&text[2], text.data() + 6, code, 16);
  return code;
}

// Copies the character or escape at the start of `text`, and returns its length there.
size_t copy_from_string(std::string_view text, std::string& out) {
  const auto byte = [&](size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  if (const uint32_t high = escaped_code(text) - 0xD800; high < 0x800) {
    const uint32_t low = escaped_code(text.substr(6)) - 0xDC00;
    const bool pair = high < 0x400 && low < 0x400;
    out += fmt::format("\\U{:08X}", pair ? 0x10000 + (high << 10U) + low : 0xFFFD);
    return pair ? 12 : 6;
  }
  const bool c1_control = byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) <= 0x9F;
  if (c1_control || byte(0) == 0x7F) {
    out += fmt::format("\\x{:02X}", byte(c1_control ? 1 : 0));
    return c1_control ? 2 : 1;
  }
  const std::string_view piece = text.substr(0, text[0] == '\\' ? 2 : 1);
  out += piece;
  return piece.size();
}

std::string json_as_yaml(std::string_view text) {
  std::string out;
  out.reserve(text.size() + 2);
  bool in_string = false;
  bool several = false;
  ptrdiff_t depth = 0;
  char previous = 0;
  while (!text.empty()) {
    const char next = text[0];
    if (in_string && next != '"') {
      text.remove_prefix(copy_from_string(text, out));
      continue;
    }
    if (next == '{' && previous == '}' && depth == 0) {
      out += ',';
      several = true;
    }
    if (next == '"') in_string = !in_string;
    if (next == '{' || next == '[') ++depth;
    if (next == '}' || next == ']') --depth;
    if (static_cast<unsigned char>(next) > ' ') previous = next;
    out += next;
    text.remove_prefix(1);
  }
  return several ? '[' + std::move(out) + ']' : std::move(out);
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

std::string scalar_json(const Yaml& node) {
  const std::string& text = node.text;
  if (!node.plain) return json_string(text);
  if (is_one_of(text, {"true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"}))
    return "true";
  if (is_one_of(text, {"false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"}))
    return "false";
  const auto number = yaml_number(text);
  return number ? *number : json_string(text);
}

void write_json(const Yaml& node, std::string& out) {
  if (node.is_null()) {
    out += "null";
  } else if (node.kind == Yaml::Kind::kScalar) {
    out += scalar_json(node);
  } else if (node.kind == Yaml::Kind::kList) {
    out += '[';
    for (const auto& item : node.entries) {
      if (out.back() != '[') out += ',';
      write_json(*item.value, out);
    }
    out += ']';
  } else {
    out += '{';
    std::unordered_set<std::string_view> written;
    // The last of a key wins.
    for (size_t left = node.entries.size(); left > 0; --left) {
      const Yaml::Entry& entry = node.entries[left - 1];
      if (!written.insert(entry.key).second) continue;
      out += (written.size() > 1 ? "," : "") + json_string(entry.key) + ':';
      write_json(*entry.value, out);
    }
    out += '}';
  }
}

}  // namespace

std::string as_yaml(std::string text) {
  if (text.find(kByteOrderMark) != std::string::npos) text = without_byte_order_marks(text);
  // kubectl tells JSON by the same test.
  const bool is_json = is_one_of(trimmed(text).substr(0, 1), {"{", "["});
  return is_json ? json_as_yaml(text) : std::move(text);
}

std::string to_json(const Yaml& node) {
  std::string text;
  write_json(node, text);
  return text;
}

}  // namespace reprieve
