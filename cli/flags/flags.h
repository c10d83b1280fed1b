// The command line's flags. Only this folder includes CLI11, which is slow to compile.
#pragma once

#include <CLI/CLI.hpp>
#include <span>

#include "cli/commands/commands.h"

namespace reprieve {

using Run = std::function<int()>;

// Adds a command, and returns the options that `run` will be given if it is the one chosen.
template <typename Options>
std::pair<CLI::App*, Options*> add_command(CLI::App& app, Run& chosen, const char* name,
                                           const char* description, const char* footer,
                                           int (*run)(const Options&)) {
  auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, description)->footer(footer);
  command->callback([&chosen, options, run] { chosen = [options, run] { return run(*options); }; });
  return {command, options.get()};
}

void add_serve(CLI::App& app, Run& chosen);
void add_check(CLI::App& app, Run& chosen);
void add_pod_commands(CLI::App& app, Run& chosen);
void add_pause_commands(CLI::App& app, Run& chosen);
void add_fence_commands(CLI::App& app, Run& chosen);

std::string not_empty(const std::string& value);
std::string after_equals(const std::string& value);
void add_list(CLI::App& command, const char* name, std::vector<std::string>& list,
              const char* description);
void add_output(CLI::App& command, std::string& output);
void add_cluster_flags(CLI::App& command, ClusterOptions& options, const char* namespace_help);
// -A, -l, --node and --node-selector, in that order.
std::array<CLI::Option*, 4> add_scope_flags(CLI::App& command, SelectOptions& options);
void add_select_flags(CLI::App& command, SelectOptions& options);
// The flag that `word` names, or null. Before a command, any command's counts.
const CLI::Option* find_flag(const CLI::App& app, const std::string& word);
// The same, if it takes a value.
const CLI::Option* flag_with_value(const CLI::App& app, const std::string& word);
void bring_command_first(const CLI::App& app, std::span<char*> words);
// Prints what the last of `words` could become.
int complete(const CLI::App& app, std::span<char*> words);

}  // namespace reprieve
