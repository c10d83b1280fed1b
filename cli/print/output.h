// What the commands print: tables, colour, progress and questions.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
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

using TableRow = std::vector<std::string>;

// Gives `take_line` the lines of a table, or none if there are no items. Each item's row is made
// twice, so that none is kept. A column whose cells are all empty or "-" is left out.
void lay_out_table(const TableRow& header, const auto& items, auto row_of, auto take_line) {
  std::vector<size_t> widths(header.size());
  for (const auto& item : items) {
    const TableRow& row = row_of(item);
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].empty() || row[i] == "-") continue;
      widths.at(i) = std::max({widths.at(i), header[i].size(), printable(row[i]).size()});
    }
  }
  const auto add = [&](const TableRow& row) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths.at(i) > 0) line += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    }
    take_line(line.erase(line.find_last_not_of(' ') + 1));
  };
  if (!items.empty()) add(header);
  for (const auto& item : items) add(row_of(item));
}

template <typename RowOf = std::identity>
void print_table(const TableRow& header, const auto& items, RowOf row_of = {}) {
  lay_out_table(header, items, row_of, [](const std::string& line) { fmt::print("{}\n", line); });
}

// Each count that is not 0, with its words, and each after the separator: "; 2 held; 1 paused".
std::string tallies(std::string_view separator,
                    std::initializer_list<std::pair<size_t, std::string_view>> counts);

// On standard error: one line that is rewritten on a terminal, and a few plain lines otherwise.
class Progress {
 public:
  void show(std::string_view step, size_t done, size_t total);
  void clear();

 private:
  std::string step_;
  Clock::time_point shown_;
  bool on_screen_ = false;
};

// Asks on standard error and reads standard input. If that is at its end, it throws InputError,
// which says when to give --yes.
bool ask(std::string_view question, std::string_view give_yes = "to go on without asking");

}  // namespace reprieve
