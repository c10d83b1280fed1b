// What the commands print: tables, colour, progress and questions.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <mutex>
#include <utility>

#include "base/io.h"
#include "policy/model/pause.h"
#include "policy/time/deadline.h"

namespace reprieve {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;

enum class Colour { kRed = 31, kGreen = 32, kYellow = 33 };
// Plain text unless standard output is a terminal and NO_COLOR is unset.
std::string paint(Colour colour, std::string_view text);

// "in 4m10s", "now", "20s ago"
std::string from_now(Time when, Time now);

// "zone-a covers every pod until 2027-01-04T08:00:00Z (in 2h)"
std::string describe(const Pause& pause, Time now);
// "until it is resumed", after "from 2027-01-04T06:00:00Z (in 3d)" if it has yet to begin.
std::string describe_span(const Pause& pause, Time now);

// What goes before a deadline's nominal time: "", "~ " or "<= ".
const char* certainty_mark(const Deadline& deadline);

// Whether standard output is one.
bool on_terminal();

// For a write to standard output that failed with this errno.
[[noreturn]] void fail_output(int error);

// One line on standard output, in which other people's text cannot drive the terminal.
template <typename... Values>
void say(fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{}\n", printable(fmt::format(format, std::forward<Values>(values)...), SIZE_MAX));
}

// The same on standard error.
void warn(std::string_view text);

// Aligned columns. Rows are not kept: measure them all, then print them. A column whose cells are
// all empty or "-" is left out.
class Columns {
 public:
  using Row = std::vector<std::string>;
  explicit Columns(Row header) : header_(std::move(header)), widths_(header_.size()) {}

  void measure(const Row& row);
  std::string header_line() const { return line(header_); }
  std::string line(const Row& row) const;

 private:
  Row header_;
  std::vector<size_t> widths_;  // 0 for a column that is left out.
};
// Each item's row is made twice, so that none is kept. With no items it prints nothing.
template <typename Items, typename RowOf = std::identity>
void print_table(Columns::Row header, const Items& items, RowOf row_of = {}) {
  Columns columns(std::move(header));
  for (const auto& item : items) columns.measure(row_of(item));
  if (!items.empty()) fmt::print("{}\n", columns.header_line());
  for (const auto& item : items) fmt::print("{}\n", columns.line(row_of(item)));
}

// Each count that is not 0, with its words, and each after the separator: "; 2 held; 1 paused".
std::string tallies(std::string_view separator,
                    std::initializer_list<std::pair<size_t, std::string_view>> counts);

// On standard error: one line that is rewritten on a terminal, and a few plain lines otherwise.
class Progress {
 public:
  // Any thread may call.
  void show(std::string_view step, size_t done, size_t total);
  void clear();

 private:
  std::mutex mutex_;
  std::string step_;
  Clock::time_point shown_;
  bool on_screen_ = false;
};

// Asks on standard error and reads standard input. If that is at its end, it throws InputError,
// which says when to give --yes.
bool ask(std::string_view question, std::string_view give_yes = "to go on without asking");

}  // namespace reprieve
