// Flags that several commands take.
#include "cli/flags/flags.h"

namespace reprieve {

// An unset shell variable must not widen a selection to every pod.
std::string not_empty(const std::string& value) {
  return value.find_first_not_of(" \t\r\n") == std::string::npos ? "it is empty" : "";
}

// kubectl also takes -n=shop.
std::string after_equals(const std::string& value) {
  return value.substr(value.starts_with('=') ? 1 : 0);
}

void add_list(CLI::App& command, const char* name, std::vector<std::string>& list,
              const char* description) {
  command.add_option(name, list, description)->take_all();
}

void add_output(CLI::App& command, std::string& output) {
  command.add_option("-o,--output", output, "Print JSON for scripts")
      ->transform(after_equals)
      ->check(CLI::IsMember({"json"}));
}

std::array<CLI::Option*, 4> add_scope_flags(CLI::App& command, SelectOptions& options) {
  return {
      command.add_flag("-A,--all-namespaces", options.all_namespaces, "Every namespace"),
      command.add_option("-l,--selector", options.selector, "Pods with these labels")
          ->transform(after_equals)
          ->check(not_empty),
      command.add_option("--node", options.nodes, "Pods on these nodes; repeat it, or use commas")
          ->check(not_empty)
          ->take_all()
          ->allow_extra_args(false)
          ->delimiter(','),
      command
          .add_option("--node-selector", options.node_selector, "Pods on nodes with these labels")
          ->check(not_empty)};
}

void add_select_flags(CLI::App& command, SelectOptions& options) {
  auto* names = command
                    .add_option("pods", options.names,
                                "NAME or KIND/NAME; by default, all that the flags select")
                    ->take_all();
  add_cluster_flags(command, options.cluster, "By default, the context's");
  const auto [all_namespaces, labels, nodes, node_labels] = add_scope_flags(command, options);
  all_namespaces->excludes(names);
  labels->excludes(names);
  command.add_flag("--require-match", options.require_match, "Exit 1 if no pod is selected");
}

}  // namespace reprieve
