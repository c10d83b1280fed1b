// `kubectl_complete-reprieve`, which kubectl runs with the words typed so far. Commands and flags
// come from the same tables that parse them.
#include "cli/commands/completion.h"

#include <iostream>
#include <optional>
#include <utility>

#include "base/text.h"
#include "cli/flags/flags.h"

namespace reprieve {
namespace {

struct Typed {
  const CLI::App* command = nullptr;
  const CLI::Option* awaits_value = nullptr;
  std::vector<std::string> whole;  // Without a last flag that has no value yet.
};

Typed read_typed(const CLI::App& app, std::span<char*> words) {
  Typed typed{.whole = {words.begin(), words.end()}};
  for (const std::string& word : typed.whole) {
    if (std::exchange(typed.awaits_value, nullptr) != nullptr) continue;
    typed.awaits_value = flag_with_value(typed.command != nullptr ? *typed.command : app, word);
    if (typed.command != nullptr) continue;
    for (const CLI::App* command : app.get_subcommands({})) {
      if (command->check_name(word)) typed.command = command;
    }
  }
  if (typed.awaits_value != nullptr) typed.whole.pop_back();
  return typed;
}

std::vector<std::string> typed_cluster_names(Named kind, const Typed& typed) {
  ClusterOptions options;
  CLI::App parser;
  parser.allow_extras()->set_help_flag();
  parser.option_defaults()->take_last();
  add_cluster_flags(parser, options, "");
  try {
    parser.parse(std::vector(typed.whole.rbegin(), typed.whole.rend()));
  } catch (const CLI::ParseError&) {
    return {};
  }
  return names_in_cluster(kind, options);
}

// Nothing if it could be anything, for which the shell offers files.
std::optional<std::vector<std::string>> values_for(const CLI::Option& option, const Typed& typed) {
  // A pause is for a workload, never for one pod.
  if (option.get_positional() && typed.command->check_name("pause")) {
    return std::vector<std::string>();
  }
  for (const auto& [name, kind] : {std::pair{"--namespace", Named::kNamespaces},
                                   {"--node", Named::kNodes},
                                   {"nodes", Named::kNodes},
                                   {"pods", Named::kPods},
                                   {"pauses", Named::kPauses}}) {
    if (option.check_name(name)) return typed_cluster_names(kind, typed);
  }
  // CLI11 gives a fixed set of values only in the name of the type, as in TEXT:{taint,now}.
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return std::nullopt;
  return CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

}  // namespace

int complete(const CLI::App& app, std::span<char*> words) {
  std::string begun = words.empty() ? "" : words.back();
  const Typed typed = read_typed(app, words.first(words.empty() ? 0 : words.size() - 1));
  const CLI::App& command = typed.command != nullptr ? *typed.command : app;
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

}  // namespace reprieve
