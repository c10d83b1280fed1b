#include "base/text.h"

#include <array>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

namespace reprieve {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

// The code point at the start of `text` if it is one that terminals obey or that cannot be seen: C1
// controls, direction marks and overrides, zero-width characters, line separators and
// noncharacters.
std::optional<uint32_t> hidden_character(std::string_view text) {
  constexpr std::array<std::pair<uint32_t, uint32_t>, 7> kRanges{{{0x80, 0x9F},
                                                                  {0x61C, 0x61C},
                                                                  {0x200B, 0x200F},
                                                                  {0x2028, 0x202E},
                                                                  {0x2060, 0x206F},
                                                                  {0xFEFF, 0xFEFF},
                                                                  {0xFFFE, 0xFFFF}}};
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xEF || text.size() < length) return std::nullopt;
  uint32_t point = lead & (length == 3 ? 0x0FU : 0x1FU);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues_character(byte)) return std::nullopt;
    point = point << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const auto holds_it = [&](auto range) { return range.first <= point && point <= range.second; };
  return std::ranges::any_of(kRanges, holds_it) ? std::optional(point) : std::nullopt;
}

}  // namespace

std::string InputError::in(std::string_view source) const {
  if (line_ == 0) return fmt::format("{}: {}", printable(source), what());
  return fmt::format("{}:{}: {}", printable(source), line_, what());
}

std::string printable(std::string_view text, size_t limit) {
  std::string out;
  for (size_t i = 0; i < text.size() && out.size() <= limit; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < 0x20 || byte == 0x7F) {
      out += fmt::format("\\x{:02x}", byte);
    } else if (const auto point = hidden_character(text.substr(i))) {
      out += fmt::format("\\u{:04x}", *point);
      i += *point < 0x800 ? 1 : 2;
    } else {
      out += text[i];
    }
  }
  if (out.size() <= limit) return out;
  size_t end = limit - 3;
  while (end > 0 && continues_character(out[end])) --end;
  out.resize(end);
  return out + "...";
}

std::string excerpt(std::string_view text) { return '"' + printable(text, 64) + '"'; }

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '/' || c == '_';
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  std::string out = "'";
  for (const char c : printable(text, 256)) out += c == '\'' ? "'\\''" : std::string(1, c);
  return out + "'";
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  const auto is_literal = [](char wanted, char found) { return wanted == found && wanted != '*'; };
  size_t star = std::ranges::mismatch(pattern, text, is_literal).in1 - pattern.begin();
  if (star == pattern.size()) return star == text.size();
  if (pattern[star] != '*') return false;
  text.remove_prefix(star);
  for (;;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return text.ends_with(pattern);
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
}

bool any_glob(std::span<const std::string> patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const auto& each) { return glob_matches(each, text); });
}

std::string lower_case(std::string_view text) {
  std::string out;
  for (const unsigned char c : text) out += static_cast<char>(std::tolower(c));
  return out;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1)
    parts.emplace_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
  word = word.substr(0, 64);
  return *std::ranges::min_element(
      candidates, {}, [&](std::string_view candidate) { return edit_distance(word, candidate); });
}

std::optional<int64_t> canonical_integer(std::string_view text) {
  int64_t number = 0;
  const auto result = std::from_chars(text.begin(), text.end(), number);
  if (result.ec != std::errc() || std::to_string(number) != text) return std::nullopt;
  return number;
}

std::optional<bool> parse_bool(std::string_view text) {
  if (is_one_of(text, {"1", "t", "T", "true", "TRUE", "True"})) return true;
  if (is_one_of(text, {"0", "f", "F", "false", "FALSE", "False"})) return false;
  return std::nullopt;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_field(const Field& field) {
  std::string out;
  for (const std::string& step : field) {
    const bool index = step.find_first_not_of("0123456789") == std::string::npos;
    if (index || step.find_first_of("./") != std::string::npos) {
      out += '[' + step + ']';
    } else {
      out += (out.empty() ? "" : ".") + step;
    }
  }
  return printable(out, 512);
}

Field path_with(Field path, const Field& rest) {
  path.insert(path.end(), rest.begin(), rest.end());
  return path;
}

FieldError::FieldError(Field field, std::string_view cause)
    : InputError((field.empty() ? "the document" : format_field(field)) + ": " +
                 std::string(cause)),
      field_(std::move(field)) {}

}  // namespace reprieve
