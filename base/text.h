// Errors in input, and helpers that keep other people's text harmless in messages and commands.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/ranges.h"

namespace reprieve {

// Input that cannot be read. The message names the cause; `line` counts from 1, and is 0 if the
// place is not a line.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& cause, int line = 0)
      : std::runtime_error(cause), line_(line) {}
  int line() const { return line_; }
  // "source:line: cause"
  std::string in(std::string_view source) const;

 private:
  int line_;
};

// The keys and indexes that lead to a field.
using Field = std::vector<std::string>;
// "spec.tolerations[2]", "metadata.annotations[reprieve/evict]"
std::string format_field(const Field& field);
// `path`, followed by `rest`.
Field path_with(Field path, const Field& rest);

class FieldError : public InputError {
 public:
  FieldError(Field field, std::string_view cause);
  const Field& field() const { return field_; }

 private:
  Field field_;
};

// Makes `text` one line of at most `limit` bytes, cut between characters. Escapes control
// characters and those that reorder or hide text.
std::string printable(std::string_view text, size_t limit = 4096);

// A short, printable excerpt in double quotes.
std::string excerpt(std::string_view text);

// "1 pod", "2 pods"
std::string counted(size_t count, std::string_view noun);

// One word for a POSIX shell.
std::string shell_word(std::string_view text);

// `*` matches any run of characters; nothing else is special.
bool glob_matches(std::string_view pattern, std::string_view text);
bool any_glob(std::span<const std::string> patterns, std::string_view text);

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return contains(words, text);
}

// These handle only ASCII.
std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

// Empty text has one part, which is empty.
std::vector<std::string> split(std::string_view text, char separator);

// The Levenshtein distance, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b);
// The candidate with the least edit distance from `word`.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

// Reads an int64 that is written as Go prints it, so not "+5" or "05". The operators `Gt` and `Lt`
// compare only such values.
std::optional<int64_t> canonical_integer(std::string_view text);

// Go's strconv.ParseBool.
std::optional<bool> parse_bool(std::string_view text);

template <typename Names>
std::string joined(const Names& names, std::string_view separator = ", ") {
  return fmt::to_string(fmt::join(names, separator));
}

// As in "a,b and 3 more".
template <typename Names>
std::string first_few(const Names& names, size_t most, std::string_view separator = ",") {
  const size_t shown = std::min(most, names.size());
  const auto end = std::next(names.begin(), static_cast<ptrdiff_t>(shown));
  return fmt::format("{}{}", fmt::join(names.begin(), end, separator),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

// What `read` returns. Its InputError gets the name of `source`, such as a file.
template <typename Read>
auto reading(std::string_view source, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(error.in(source));
  }
}

// What `parse` makes of a flag's value. Its error names the flag.
template <typename Parse>
auto parse_flag(std::string_view flag, const std::string& text, Parse parse) {
  return reading(flag, [&] { return parse(text); });
}

// What `read` returns, or nothing if it throws InputError.
template <typename Read>
auto if_readable(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace reprieve
