#include "kube/exec_plugin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <system_error>

#include "kube/io.h"
#include "kube/json.h"

namespace reprieve {
namespace {

std::string exec_info(const ClusterConfig& config, bool interactive) {
  std::string cluster;
  if (config.exec->provide_cluster_info) {
    cluster = fmt::format(
        R"(,"cluster":{{"server":{},"tls-server-name":{},"insecure-skip-tls-verify":{},)"
        R"("certificate-authority-data":"{}"}})",
        json_string(config.server.scheme + "://" + config.server.authority() + config.server.path),
        json_string(config.tls_server_name), config.insecure, to_base64(config.ca_pem));
  }
  return fmt::format(R"({{"kind":"ExecCredential","apiVersion":{},"spec":{{"interactive":{}{}}}}})",
                     json_string(config.exec->api_version), interactive, cluster);
}

std::vector<std::string> plugin_environment(const ClusterConfig& config, bool interactive) {
  std::map<std::string, std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string text = *variable;
    variables[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
  }
  for (const auto& [name, value] : config.exec->env) variables[name] = value;
  variables["KUBERNETES_EXEC_INFO"] = exec_info(config, interactive);
  std::vector<std::string> lines;
  lines.reserve(variables.size());
  for (const auto& [name, value] : variables) lines.push_back(fmt::format("{}={}", name, value));
  return lines;
}

std::vector<char*> c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

std::string plugin_output(const ClusterConfig& config) {
  const ExecPlugin& plugin = *config.exec;
  const bool interactive = plugin.interactive_mode != "Never" && isatty(STDIN_FILENO) != 0;
  if (plugin.interactive_mode == "Always" && !interactive) throw InputError("it needs a terminal");
  std::vector<std::string> args = plugin.args;
  args.insert(args.begin(), plugin.command);
  std::vector<std::string> variables = plugin_environment(config, interactive);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw InputError(std::generic_category().message(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  if (!interactive)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, plugin.command.c_str(), &actions, nullptr,
                                 c_strings(args).data(), c_strings(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  std::array<char, 4096> block{};
  for (ssize_t size = 0;
       output.size() < (1U << 20U) && (size = read(ends[0], block.data(), block.size())) > 0;) {
    output.append(block.data(), size);
  }
  close(ends[0]);
  if (error != 0) {
    throw InputError(fmt::format("{}. {}", std::generic_category().message(error),
                                 printable(plugin.install_hint)));
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFEXITED(status)) throw InputError("it was killed");
  if (WEXITSTATUS(status) != 0)
    throw InputError(fmt::format("it exited with {}", WEXITSTATUS(status)));
  return output;
}

}  // namespace

ExecCredential run_exec_plugin(const ClusterConfig& config) {
  try {
    JsonParser parser;
    const Json status = parser.parse(plugin_output(config))["status"];
    ExecCredential credential{status["token"].string(), status["clientCertificateData"].string(),
                              status["clientKeyData"].string(),
                              status["expirationTimestamp"].time()};
    if (credential.token.empty() && credential.certificate_pem.empty()) {
      throw InputError("it gave no token and no certificate");
    }
    return credential;
  } catch (const InputError& error) {
    throw InputError(error.in("credential plugin " + config.exec->command));
  }
}

}  // namespace reprieve
