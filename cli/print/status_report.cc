#include "cli/print/status_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace reprieve {

void StatusReport::add(Colour colour, std::string_view topic, std::string_view text) {
  lines_.push_back({colour, std::string(topic), std::string(text)});
  if (json_) return;
  const char* mark = colour == Colour::kGreen ? "ok" : colour == Colour::kRed ? "PROBLEM" : "?";
  fmt::print("{} {:15} {}\n", paint(colour, fmt::format("{:7}", mark)), topic, printable(text));
}

int StatusReport::finish() {
  const bool is_fine = std::ranges::count(lines_, Colour::kRed, &Line::colour) == 0;
  json_.members({{"ok", is_fine}});
  json_.list("checks", [&](const auto& add_check) {
    for (const auto& [colour, topic, text] : lines_) {
      const char* result = colour == Colour::kGreen ? "ok"
                           : colour == Colour::kRed ? "problem"
                                                    : "unknown";
      add_check({{"topic", topic}, {"result", result}, {"message", text}});
    }
  });
  json_.end();
  return is_fine ? kExitFine : kExitFindings;
}

}  // namespace reprieve
