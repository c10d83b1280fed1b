// What proves who the client is, kept fresh as tokens rotate and expire.

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/json.h"
#include "kube/client/api.h"
#include "kube/client/client.h"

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
  return mapped(variables, [](const auto& each) { return each.first + '=' + each.second; });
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

// Runs `config.exec`, as EKS, GKE and AKS need. The plugin may talk to the user on the terminal.
Login run_exec_plugin(const ClusterConfig& config) {
  const JsonDocument answer(plugin_output(config));
  if (const auto version = answer["apiVersion"].text();
      !version.empty() && version != config.exec->api_version) {
    throw InputError(fmt::format("it answered in {}, but the kubeconfig asks for {}",
                                 excerpt(version), config.exec->api_version));
  }
  const Json status = answer["status"];
  Login login{status["token"].string(),
              {status["clientCertificateData"].string(), status["clientKeyData"].string()}};
  // The API server always writes Z, but a plugin may give its own zone.
  if (const Json expires = status["expirationTimestamp"])
    login.expires = parse_flag("status.expirationTimestamp", expires.string(), parse_typed_time);
  if (login.client.certificate.empty() != login.client.key.empty()) {
    throw InputError("it gave a certificate or a key, and not both");
  }
  if (login.token.empty() && login.client.key.empty()) {
    throw InputError("it gave no token and no certificate");
  }
  return login;
}

// The kubelet replaces a token with a fifth of its life left, which is two minutes at the least.
constexpr Time kCredentialFileLife = 30;
constexpr std::chrono::seconds kPluginRest{10};

std::string read_filled_file(const std::string& path) {
  std::string text = read_named_file(path);
  if (trimmed(text).empty()) throw InputError(InputError("is empty").in(path));
  return text;
}

std::string authorization_for(const ClusterConfig& config, std::string_view token) {
  if (!config.basic_login.empty()) return "Basic " + to_base64(config.basic_login);
  token = trimmed(token);
  if (printable(token, 1U << 20U) != token) {
    throw InputError("the token has a control character in it");
  }
  return token.empty() ? "" : "Bearer " + std::string(token);
}

}  // namespace

std::shared_ptr<const Identity> Credentials::current() {
  const std::lock_guard lock(mutex_);
  if (!identity_ || identity_->good_until < std::time(nullptr)) load();
  return identity_;
}

bool Credentials::renew(const std::shared_ptr<const Identity>& refused) {
  const std::lock_guard lock(mutex_);
  if (identity_ != refused) {
    // Another thread has done it.
  } else if (Clock::now() < plugin_rests_until_) {
    if (!plugin_failure_.empty()) throw InputError(plugin_failure_);
  } else {
    load();
    if (config_.exec) plugin_rests_until_ = Clock::now() + kPluginRest;
  }
  return identity_->authorization != refused->authorization ||
         identity_->certificate != refused->certificate;
}

void Credentials::load() {
  if (!identity_ && !config_.ca_pem.empty() && split_bundle(config_.ca_pem).empty()) {
    throw InputError("the cluster's certificate authority holds no PEM certificate");
  }
  if (!config_.exec) return read_files();
  if (!plugin_failure_.empty() && Clock::now() < plugin_rests_until_) {
    throw InputError(plugin_failure_);
  }
  try {
    Login login = reading("credential plugin " + config_.exec->command,
                          [&] { return run_exec_plugin(config_); });
    // If the login looks expired already, this machine's clock is wrong. Use it until a 401.
    if (login.expires < std::time(nullptr)) login.expires.reset();
    adopt(std::move(login));
    plugin_failure_.clear();
  } catch (const InputError& error) {
    plugin_failure_ = error.what();
    plugin_rests_until_ = Clock::now() + kPluginRest;
    throw;
  }
}

// If a file is missing or half written, the last login that worked stays in use.
void Credentials::read_files() {
  login_.expires = std::time(nullptr) + kCredentialFileLife;
  try {
    Login login = login_;
    if (!config_.certificate_file.empty()) {
      login.client = {read_filled_file(config_.certificate_file),
                      read_filled_file(config_.key_file)};
    }
    if (!config_.token_file.empty()) login.token = read_filled_file(config_.token_file);
    adopt(std::move(login));
  } catch (const InputError&) {
    if (!config_.token_file.empty() && login_.token.empty()) throw;
    adopt(login_);
  }
}

void Credentials::adopt(Login login) {
  // libcurl would find these faults only when it connects, with the last good pair already gone.
  if (const auto fault = fault_of(login.client); login.client != KeyPair() && !fault.empty())
    throw InputError("the client certificate cannot be used: " + std::string(fault));
  identity_ = std::make_shared<Identity>(Identity{authorization_for(config_, login.token),
                                                  login.client, login.expires.value_or(INT64_MAX)});
  login_ = std::move(login);
}

}  // namespace reprieve
