#include "kube/client/exec_plugin.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/io.h"
#include "base/json.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace reprieve {
namespace {

constexpr size_t kLargestPluginOutput = size_t{1} << 20U;

nlohmann::json cluster_info(const ClusterConfig& config) {
  nlohmann::json cluster{{"server", config.server.text()},
                         {"config", nlohmann::json::parse(config.exec->cluster_config)}};
  if (!config.tls_server_name.empty()) cluster["tls-server-name"] = config.tls_server_name;
  if (config.insecure) cluster["insecure-skip-tls-verify"] = true;
  if (!config.ca_pem.empty()) cluster["certificate-authority-data"] = to_base64(config.ca_pem);
  if (config.proxy) cluster["proxy-url"] = config.proxy->text();
  if (!config.compress) cluster["disable-compression"] = true;
  return cluster;
}

std::string exec_info(const ClusterConfig& config, bool interactive) {
  nlohmann::json info{{"kind", "ExecCredential"},
                      {"apiVersion", config.exec->api_version},
                      {"spec", {{"interactive", interactive}}}};
  if (config.exec->provide_cluster_info) info["spec"]["cluster"] = cluster_info(config);
  return info.dump();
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

// Returns 0, or an errno.
int spawn_plugin(const ClusterConfig& config, bool interactive, int output, pid_t& child) {
  std::vector<std::string> args = config.exec->args;
  args.insert(args.begin(), config.exec->command);
  std::vector<std::string> variables = plugin_environment(config, interactive);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (!interactive) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  // A child would inherit the signals that this process blocks or ignores.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, args[0].c_str(), &actions, &attributes,
                                 c_strings(args).data(), c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

std::string plugin_output(const ClusterConfig& config) {
  const ExecPlugin& plugin = *config.exec;
  const bool interactive = plugin.interactive_mode != "Never" && isatty(STDIN_FILENO) != 0;
  if (plugin.interactive_mode == "Always" && !interactive) throw InputError("it needs a terminal");
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw InputError(std::generic_category().message(errno));
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  pid_t child = 0;
  const int error = spawn_plugin(config, interactive, ends[1], child);
  close(ends[1]);
  std::string output;
  std::array<char, 4096> block{};
  while (output.size() <= kLargestPluginOutput) {
    const ssize_t size = read(ends[0], block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    output.append(block.data(), size);
  }
  close(ends[0]);
  if (error != 0) {
    std::string hint = plugin.install_hint;
    std::ranges::replace(hint, '\n', ' ');
    throw InputError(std::generic_category().message(error) +
                     (hint.empty() ? "" : ". " + printable(hint)));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (output.size() > kLargestPluginOutput) throw InputError("it printed more than 1 MiB");
  if (!WIFEXITED(status)) throw InputError("it was killed");
  if (WEXITSTATUS(status) != 0) {
    throw InputError(fmt::format("it exited with {}", WEXITSTATUS(status)));
  }
  return output;
}

// RFC 3339. The API server always writes Z, but a plugin may give its own zone.
std::optional<Time> expiry_time(Json field) {
  if (!field) return std::nullopt;
  const std::string text = field.string();
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest != nullptr) rest += std::strspn(rest, ".0123456789");
  const char sign = rest != nullptr ? *rest : '?';
  std::tm zone{};  // Only glibc's %z reads a colon.
  if (sign != 'Z' &&
      ((sign != '+' && sign != '-') || strptime(rest + 1, "%H:%M", &zone) == nullptr)) {
    field.fail("must be a time such as 2030-01-02T15:04:05Z");
  }
  const Time offset = Time{60} * (zone.tm_hour * 60 + zone.tm_min);
  return timegm(&parts) + (sign == '-' ? offset : -offset);
}

}  // namespace

ExecCredential run_exec_plugin(const ClusterConfig& config) {
  try {
    JsonParser parser;
    const Json answer = parser.parse(plugin_output(config));
    if (const auto version = answer["apiVersion"].text();
        !version.empty() && version != config.exec->api_version) {
      throw InputError(fmt::format("it answered in {}, but the kubeconfig asks for {}",
                                   excerpt(version), config.exec->api_version));
    }
    const Json status = answer["status"];
    ExecCredential credential{status["token"].string(), status["clientCertificateData"].string(),
                              status["clientKeyData"].string(),
                              expiry_time(status["expirationTimestamp"])};
    if (credential.certificate_pem.empty() != credential.key_pem.empty()) {
      throw InputError("it gave a certificate or a key, and not both");
    }
    if (credential.token.empty() && credential.certificate_pem.empty()) {
      throw InputError("it gave no token and no certificate");
    }
    return credential;
  } catch (const InputError& error) {
    throw InputError(error.in("credential plugin " + config.exec->command));
  }
}

}  // namespace reprieve
