// The lines that `status` prints, and the exit status that they add up to.
#pragma once

#include <fmt/format.h>

#include "cli/print/exit_status.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"

namespace reprieve {

class StatusReport {
 public:
  // `output` is the value of -o.
  explicit StatusReport(std::string_view output) : json_(output) {}

  void fine(std::string_view topic, std::string_view text) { add(Colour::kGreen, topic, text); }
  void unknown(std::string_view topic, std::string_view text) { add(Colour::kYellow, topic, text); }
  void problem(std::string_view topic, std::string_view text) { add(Colour::kRed, topic, text); }

  // Returns the exit status.
  int finish();

 private:
  struct Line {
    Colour colour;
    std::string topic;
    std::string text;
  };
  void add(Colour colour, std::string_view topic, std::string_view text);

  JsonOutput json_;
  std::vector<Line> lines_;
};

}  // namespace reprieve
