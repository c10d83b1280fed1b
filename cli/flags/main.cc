// Reads the command line, and runs the command or completes the last word.
#include <algorithm>
#include <csignal>
#include <iostream>
#include <optional>
#include <utility>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/flags.h"
#include "cli/print/output.h"

namespace reprieve {
namespace {

// The flag that `word` names, or null. Before a command is known, any command's flag counts.
const CLI::Option* find_flag(const CLI::App& app, const std::string& word) {
  if (!word.starts_with('-')) return nullptr;
  const CLI::Option* flag = app.get_option_no_throw(word);
  for (const CLI::App* command : app.get_subcommands({})) {
    if (flag == nullptr) flag = command->get_option_no_throw(word);
  }
  return flag;
}

// The same, if the flag takes a value.
const CLI::Option* flag_with_value(const CLI::App& app, const std::string& word) {
  const CLI::Option* flag = find_flag(app, word);
  return flag != nullptr && flag->get_expected_min() > 0 ? flag : nullptr;
}

// kubectl's own flags may come before the command, which is then moved in front of them.
void bring_command_first(const CLI::App& app, std::span<char*> words) {
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (flag_with_value(app, words[at]) != nullptr) {
      ++at;
    } else if (!word.starts_with('-')) {
      std::rotate(words.data(), &words[at], &words[at] + 1);
      return;
    } else if (word == "--version") {
      return;
    }
  }
}

struct Typed {
  const CLI::App* command;  // The program itself, until one of its commands is named.
  const CLI::Option* awaits_value = nullptr;
  std::vector<std::string> whole;  // Without a last flag that has no value yet.
};

Typed read_typed(const CLI::App& app, std::span<char*> words) {
  Typed typed{.command = &app, .whole = {words.begin(), words.end()}};
  for (const std::string& word : typed.whole) {
    if (std::exchange(typed.awaits_value, nullptr) != nullptr) continue;
    typed.awaits_value = flag_with_value(*typed.command, word);
    for (const CLI::App* command : typed.command->get_subcommands({})) {
      if (command->check_name(word)) typed.command = command;
    }
  }
  if (typed.awaits_value != nullptr) typed.whole.pop_back();
  return typed;
}

std::vector<std::string> typed_cluster_names(std::string_view resource, const Typed& typed) {
  ClusterOptions options;
  CLI::App parser;
  parser.allow_extras()->set_help_flag();
  parser.option_defaults()->take_last();
  Flags(parser).cluster(options, "");
  try {
    parser.parse(std::vector(typed.whole.rbegin(), typed.whole.rend()));
  } catch (const CLI::ParseError&) {
    return {};
  }
  return names_in_cluster(resource, options);
}

// Nothing if any value is possible. The shell then offers files.
std::optional<std::vector<std::string>> values_for(const CLI::Option& option, const Typed& typed) {
  // A pause is for a workload, never for one pod.
  if (option.get_positional() && typed.command->check_name("pause")) {
    return std::vector<std::string>();
  }
  if (option.check_name("--namespace")) return typed_cluster_names("namespaces", typed);
  if (option.check_name("--node")) return typed_cluster_names("nodes", typed);
  if (is_one_of(option.get_name(), {"nodes", "pods", "pauses"}))
    return typed_cluster_names(option.get_name(), typed);
  // CLI11 gives a fixed set of values only in the name of the type, as in TEXT:{taint,now}.
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return std::nullopt;
  return split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

// kubectl runs `kubectl_complete-reprieve` with the words typed so far. This prints what the last
// word could become, from the same tables that parse commands and flags.
int complete(const CLI::App& app, std::span<char*> words) {
  std::string begun = words.empty() ? "" : words.back();
  const Typed typed = read_typed(app, words.first(words.empty() ? 0 : words.size() - 1));
  const CLI::App& command = *typed.command;
  const auto shown =
      command.get_options([](const CLI::Option* each) { return !each->get_group().empty(); });
  const auto offer = [&](const std::string& word, const std::string& help = "") {
    if (!word.starts_with(begun) || printable(word) != word) return;
    std::cout << word << (help.empty() ? "" : '\t' + help.substr(0, help.find('\n'))) << '\n';
  };
  const CLI::Option* option = typed.awaits_value;
  if (const size_t equals = begun.find('='); option == nullptr && equals != std::string::npos) {
    option = flag_with_value(command, begun.substr(0, equals));
    if (option != nullptr) begun.erase(0, equals + 1);
  }
  if (option == nullptr && begun.starts_with('-')) {
    for (const CLI::Option* flag : shown) {
      for (const auto& name : flag->get_lnames()) offer("--" + name, flag->get_description());
      for (const auto& name : flag->get_snames()) offer('-' + name, flag->get_description());
    }
  } else if (option == nullptr) {
    for (const CLI::App* each : command.get_subcommands({})) {
      offer(each->get_name(), each->get_description());
    }
    const auto positional = std::ranges::find_if(shown, &CLI::Option::get_positional);
    if (positional != shown.end()) option = *positional;
  }
  if (option != nullptr) {
    const auto values = values_for(*option, typed);
    if (!values) return kExitFine;
    const bool several = option->get_delimiter() == ',';
    const std::string earlier = several ? begun.substr(0, begun.rfind(',') + 1) : "";
    for (const std::string& value : *values) offer(earlier + value);
  }
  std::cout << ":4\n";  // Cobra's directive not to offer files.
  return kExitFine;
}

// An unknown flag comes first, since its value is taken for a pod's name and causes other faults.
std::string usage_fault(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = app.remaining(true);
  const bool no_command = app.get_subcommands().empty() && !unknown.empty();
  for (const std::string& word : unknown) {
    // With no command, the flags of every command are left over too.
    if (no_command && find_flag(app, word.substr(0, word.find('='))) != nullptr) continue;
    if (word.starts_with('-') && word != "-" && word != "--") {
      return "unknown flag " + word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    }
  }
  if (!no_command) return error.what();
  const std::string& first = unknown.front();
  return first.starts_with('-') ? "no command was given" : "unknown command " + excerpt(first);
}

int run(int argc, char** argv) {
  const bool as_plugin = std::string_view(argv[0]).ends_with("kubectl-reprieve");
  CLI::App app("Control how long pods stay on a failed or tainted node.",
               as_plugin ? "kubectl reprieve" : "reprieve");
  app.set_version_flag("--version", "reprieve " REPRIEVE_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();
  int status = kExitUsage;
#ifdef REPRIEVE_SERVER
  add_serve({app, status});
#endif
  add_commands({app, status});
  const std::span words = std::span(argv, argc).subspan(1);
  if (std::string_view(argv[0]).ends_with("kubectl_complete-reprieve")) return complete(app, words);
  bring_command_first(app, words);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(usage_fault(app, error) + ". See --help");
  }
  if (app.get_subcommands().empty()) std::cerr << app.help();
  return status;
}

}  // namespace
}  // namespace reprieve

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    const int status = reprieve::run(argc, argv);
    if (std::fflush(stdout) != 0) reprieve::fail_output(errno);
    // An earlier write failed, and its cause is lost.
    if (std::ferror(stdout) != 0) reprieve::fail_output(EIO);
    return status;
  } catch (const std::exception& error) {
    // A reader such as `head` has seen enough.
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system == nullptr || system->code() != std::errc::broken_pipe) {
      std::cerr << "reprieve: " << reprieve::printable(error.what()) << '\n';
    }
    return reprieve::kExitUsage;
  }
}
