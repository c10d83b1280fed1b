// The command line. The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cli/commands.h"
#include "policy/text.h"
#include "server/log.h"
#include "server/serve.h"

namespace reprieve {
namespace {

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

void add_list(CLI::App& command, const char* name, std::vector<std::string>& list,
              const char* description) {
  command.add_option(name, list, description)->take_all();
}

void add_output(CLI::App& command, std::string& output) {
  command.add_option("-o,--output", output, "Print JSON for scripts")
      ->check(CLI::IsMember({"json"}));
}

int run_serve(const ServeOptions& options) {
  int status = kExitFine;
  try {
    serve(options);
    log_info("stopped");
  } catch (const std::exception& error) {
    log_error("cannot start", {{"error", error.what()}});
    status = kExitUsage;
  }
  flush_log();
  return status;
}

void add_certificate_flags(CLI::App& command, ServeOptions& options) {
  auto* certificate = command.add_option("--tls-cert", options.tls_certificate,
                                         "Certificate chain file, reloaded when it changes");
  auto* key = command.add_option("--tls-key", options.tls_key, "Its key file")->needs(certificate);
  certificate->needs(key);
  command.add_option("--client-ca", options.client_ca,
                     "Require client certificates from the CAs in this file");
  auto* names = command
                    .add_option("--tls-dns-name", options.tls_dns_names,
                                "A name for the certificate that it makes; may be repeated")
                    ->take_all();
  auto* secret = command
                     .add_option("--tls-secret", options.tls_secret,
                                 "NS/NAME of a Secret in which to make and rotate certificates")
                     ->excludes(certificate)
                     ->needs(names);
  command
      .add_option("--webhook-configuration", options.webhook_configuration,
                  "Name of the two configurations whose caBundle it keeps")
      ->needs(secret);
  command
      .add_option("--cert-lifetime", options.certificate_lifetime,
                  "Lifetime of the certificates that it makes")
      ->capture_default_str();
  command.add_option("--ca-lifetime", options.ca_lifetime, "Lifetime of the CAs that it makes")
      ->capture_default_str();
}

void add_serve(CLI::App& app, Run& chosen) {
  const auto [command, options] =
      add_command(app, chosen, "serve", "Run the admission webhook", R"(Examples:
  reprieve serve --policy policy.yaml --tls-cert tls.crt --tls-key tls.key
  reprieve serve --policy-configmap reprieve/reprieve-policy --kubeconfig ~/.kube/config)",
                  run_serve);
  auto* file = command->add_option("--policy", options->policy_file,
                                   "Policy file, reloaded when it changes");
  command
      ->add_option("--policy-configmap", options->policy_config_map,
                   "NS/NAME of a ConfigMap with the key policy.yaml")
      ->excludes(file);
  command->add_option("--listen", options->listen, "HOST:PORT for reviews; :PORT is every address")
      ->capture_default_str();
  command
      ->add_option("--metrics-listen", options->metrics_listen,
                   "HOST:PORT for /healthz, /readyz and /metrics")
      ->capture_default_str();
  command->add_option("--kubeconfig", options->kubeconfig,
                      "The cluster; by default, the pod's service account");
  command
      ->add_option("--shutdown-delay", options->shutdown_delay,
                   "How long to serve on after SIGTERM, while endpoints drain")
      ->capture_default_str();
  add_certificate_flags(*command, *options);
}

void add_check(CLI::App& app, Run& chosen) {
  const auto [command, options] =
      add_command(app, chosen, "check", "Judge a policy and manifests, with no cluster",
                  R"(Exit status: 0 no findings, 1 findings, 2 unreadable input.

Examples:
  reprieve check --policy policy.yaml
  reprieve check --policy policy.yaml manifests/
  helm template shop ./chart | reprieve check --policy policy.yaml -n shop -)",
                  run_check);
  command->add_option("--policy", options->policy_file, "Policy file; without one, the defaults");
  command->add_option("-n,--namespace", options->ns, "For objects that name none")
      ->capture_default_str();
  add_output(*command, options->output);
  add_list(*command, "inputs", options->inputs, "Files, folders, or - for standard input");
}

int run(int argc, char** argv) {
  const bool as_plugin = std::string_view(argv[0]).ends_with("kubectl-reprieve");
  CLI::App app("Control how long pods stay on a failed or tainted node.",
               as_plugin ? "kubectl reprieve" : "reprieve");
  app.set_version_flag("--version", "reprieve " REPRIEVE_VERSION);
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();
  Run chosen;
  add_serve(app, chosen);
  add_check(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + ". See --help");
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
    return reprieve::run(argc, argv);
  } catch (const std::exception& error) {
    // A reader such as `head` has seen enough.
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system == nullptr || system->code() != std::errc::broken_pipe) {
      std::cerr << "reprieve: " << reprieve::printable(error.what()) << '\n';
    }
    return reprieve::kExitUsage;
  }
}
