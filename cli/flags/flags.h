// The command line's flags. Only this folder includes CLI11, which is slow to compile.
#pragma once

#include <CLI/CLI.hpp>
#include <array>

#include "cli/commands/commands.h"

namespace reprieve {

// A check, so that an unset shell variable cannot widen a selection to every pod.
std::string not_empty(const std::string& value);

// Adds flags to one command. Each call returns the flag, for rules such as `excludes`.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  CLI::Option* on_off(const char* name, bool& value, const char* help) const {
    return command_.add_flag(name, value, help);
  }
  CLI::Option* text(const char* name, std::string& value, const char* help) const;
  // Its value may not be empty.
  CLI::Option* filled(const char* name, std::string& value, const char* help) const {
    return text(name, value, help)->check(not_empty);
  }
  CLI::Option* choice(const char* name, std::string& value, const char* help,
                      const std::vector<std::string>& choices) const {
    return text(name, value, help)->check(CLI::IsMember(choices));
  }
  // The help of these two shows the present value as the default.
  CLI::Option* defaulted(const char* name, std::string& value, const char* help) const {
    return text(name, value, help)->capture_default_str();
  }
  void number(const char* name, int& value, const char* help, int most) const {
    command_.add_option(name, value, help)->capture_default_str()->check(CLI::Range(1, most));
  }
  // All the words that follow.
  CLI::Option* words(const char* name, std::vector<std::string>& values, const char* help) const {
    return command_.add_option(name, values, help)->take_all();
  }
  // It may be repeated, with one value each time.
  CLI::Option* repeated(const char* name, std::vector<std::string>& values,
                        const char* help) const {
    return words(name, values, help)->allow_extra_args(false);
  }

  void output(std::string& value) const {
    choice("-o,--output", value, "Print JSON for scripts", {"json"});
  }
  // The flags that kubectl has too.
  void cluster(ClusterOptions& options, const char* namespace_help) const;
  // -A, -l, --node and --node-selector, in that order.
  std::array<CLI::Option*, 4> scope(SelectOptions& options) const;
  // Both groups above. Returns the flag for the names of pods.
  CLI::Option* select(SelectOptions& options) const;

 private:
  CLI::App& command_;
};

// Adds commands. Once the whole line has been parsed, the one that was typed runs and sets
// `status`.
struct Commands {
  CLI::App& app;
  int& status;

  // `add_flags(flags, options)` binds the options that `run` is given.
  template <typename Options, typename AddFlags>
  void add(const char* name, const char* description, const char* footer,
           int (*run)(const Options&), AddFlags add_flags) {
    auto options = std::make_shared<Options>();
    CLI::App* command = app.add_subcommand(name, description)->footer(footer);
    command->callback([&result = status, options, run] { result = run(*options); });
    add_flags(Flags(*command), *options);
  }
};

void add_serve(Commands commands);
// Every command but `serve`, in the order of the help.
void add_commands(Commands commands);

}  // namespace reprieve
