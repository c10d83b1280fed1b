// The parts of `status`, and the lines that they print.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "control/guard/gate.h"
#include "report/command_view.h"
#include "report/rights.h"

namespace reprieve {

inline constexpr std::string_view kLookAtReplicas =
    "See kubectl get pods -A -l app.kubernetes.io/name=reprieve, and their logs";

// Tells lines of one level. A line has a topic, and a text or a format with its values.
struct StatusLines {
  std::function<void(std::string_view topic, const std::string& text)> tell;

  void operator()(std::string_view topic, const std::string& text) const { tell(topic, text); }
  template <typename First, typename... More>
  void operator()(std::string_view topic, fmt::format_string<const First&, const More&...> format,
                  const First& first, const More&... more) const {
    tell(topic, fmt::format(format, first, more...));
  }
};

struct StatusReport {
  StatusLines fine;
  StatusLines unknown;
  StatusLines problem;
};

// For a cluster that has the Pause resource. `pause` prints these lines too.
void report_guard_health(StatusReport& report, const GuardHealth& health, Rights& rights);
// The guard's health, and a line for each pause.
void report_guard(StatusReport& report, const CommandView& view, Rights& rights);
// It says nothing if no node is fenced, or tainted as silent.
void report_fences(StatusReport& report, const NodesByName& nodes, Rights& rights);
// If Reprieve `is_removed`, the view has withdrawn_policy().
void report_pods(StatusReport& report, const CommandView& view, const NodesByName& nodes,
                 Rights& rights, bool is_removed);

}  // namespace reprieve
