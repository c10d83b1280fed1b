#include "cli/print/output.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "base/text.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

bool is_terminal(int file) { return isatty(file) != 0 && environment_variable("TERM") != "dumb"; }

}  // namespace

std::string paint(Colour colour, std::string_view text) {
  if (!is_terminal(STDOUT_FILENO) || !environment_variable("NO_COLOR").empty())
    return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(colour), text);
}

std::string from_now(Time when, Time now) {
  if (when == now) return "now";
  const std::string span = EvictAfter(std::abs(when - now)).text();
  return when > now ? "in " + span : span + " ago";
}

std::string describe_span(const Pause& pause, Time now) {
  const auto moment = [&](Time time) {
    return format_time(time) + " (" + from_now(time, now) + ')';
  };
  return (pause.is_scheduled(now) ? "from " + moment(pause.start()) + ' ' : "") + "until " +
         (pause.until ? moment(*pause.until) : "it is resumed");
}

std::string describe(const Pause& pause, Time now) {
  return fmt::format("{} {} {} {}", pause.name,
                     pause.is_scheduled(now) ? "is scheduled to cover" : "covers",
                     pause.scope.description(), describe_span(pause, now));
}

const char* certainty_mark(const Deadline& deadline) {
  if (deadline.exact()) return "";
  return deadline.why == Doubt::kNoTimeAdded ? "<= " : "~ ";
}

void fail_output(int error) {
  throw std::system_error(error, std::generic_category(), "cannot write to standard output");
}

void warn(std::string_view text) { std::cerr << "Warning: " + printable(text) + '\n'; }

bool on_terminal() { return is_terminal(STDOUT_FILENO); }

std::string tallies(std::string_view separator,
                    std::initializer_list<std::pair<size_t, std::string_view>> counts) {
  std::string text;
  for (const auto& [count, what] : counts) {
    if (count > 0) text += fmt::format("{}{} {}", separator, count, what);
  }
  return text;
}

void Progress::show(std::string_view step, size_t done, size_t total) {
  static const bool kTerminal = is_terminal(STDERR_FILENO);

  const auto interval = kTerminal ? 100ms : 5000ms;
  if (step == step_ && Clock::now() - shown_ < interval) return;
  step_ = step;
  shown_ = Clock::now();
  on_screen_ = kTerminal;
  std::cerr << fmt::format("{}{}: {} of {}{}", kTerminal ? "\r\033[K" : "", step, done, total,
                           kTerminal ? "" : " so far\n");
}

void Progress::clear() {
  if (on_screen_) std::cerr << "\r\033[K";
  on_screen_ = false;
}

bool ask(std::string_view question, std::string_view give_yes) {
  std::fflush(stdout);
  std::cerr << question << " [y/N] ";
  std::string answer;
  if (!std::getline(std::cin, answer)) {
    std::cerr << '\n';
    throw InputError(fmt::format("no answer, so nothing was changed. Give --yes {}", give_yes));
  }
  return is_one_of(lower_case(trimmed(answer)), {"y", "yes"});
}

}  // namespace reprieve
