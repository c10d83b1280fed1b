#include <csignal>
#include <iostream>

#include "base/text.h"
#include "cli/flags/flags.h"
#include "cli/print/output.h"

namespace reprieve {
namespace {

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
  Run chosen;
#ifdef REPRIEVE_SERVER
  add_serve(app, chosen);
#endif
  add_check(app, chosen);
  add_pause_commands(app, chosen);
  add_fence_commands(app, chosen);
  add_pod_commands(app, chosen);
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
  if (chosen) return chosen();
  std::cerr << app.help();
  return kExitUsage;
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
