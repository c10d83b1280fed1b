#include "base/json_as_yaml.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdint>

namespace reprieve {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string without_byte_order_marks(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    const size_t line_end = text.find('\n');
    const std::string_view line =
        text.substr(0, line_end == std::string_view::npos ? line_end : line_end + 1);
    out += line;
    text.remove_prefix(line.size());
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

}  // namespace

std::string as_yaml(std::string text) {
  if (text.find(kByteOrderMark) != std::string::npos) text = without_byte_order_marks(text);
  // kubectl tells JSON by the same test.
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_json = first != std::string::npos && (text[first] == '{' || text[first] == '[');
  return is_json ? json_as_yaml(text) : std::move(text);
}

}  // namespace reprieve
