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
#include <mutex>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/json.h"
#include "kube/client/api.h"
#include "kube/client/client.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace reprieve {
namespace {

constexpr size_t kLargestPluginOutput = size_t{1} << 20U;

std::string exec_info(const ClusterConfig& config, bool interactive) {
  nlohmann::json info{{"kind", "ExecCredential"},
                      {"apiVersion", config.exec->api_version},
                      {"spec", {{"interactive", interactive}}}};
  if (!config.exec->provide_cluster_info) return info.dump();
  nlohmann::json& cluster = info["spec"]["cluster"];
  cluster["server"] = config.server.text();
  cluster["config"] = nlohmann::json::parse(config.for_plugins);
  if (!config.tls_server_name.empty()) cluster["tls-server-name"] = config.tls_server_name;
  if (config.insecure) cluster["insecure-skip-tls-verify"] = true;
  if (!config.ca_pem.empty()) cluster["certificate-authority-data"] = to_base64(config.ca_pem);
  if (config.proxy) cluster["proxy-url"] = config.proxy->text();
  if (!config.compress) cluster["disable-compression"] = true;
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

// The login as it is sent. libcurl would find a certificate's faults only when it connects, with
// the last good pair already gone.
Login checked_login(Login login) {
  if (const auto fault = fault_of(login.client); login.client != KeyPair() && !fault.empty())
    throw InputError("the client certificate cannot be used: " + std::string(fault));
  login.token = std::string(trimmed(login.token));
  if (printable(login.token, 1U << 20U) != login.token) {
    throw InputError("the token has a control character in it");
  }
  return login;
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
  // If the login looks expired already, this machine's clock is wrong. Use it until a 401.
  if (login.expires < std::time(nullptr)) login.expires = INT64_MAX;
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

// If a file is missing or half written, the last login that worked stays in use.
Login login_from_files(const ClusterConfig& config, Login last) {
  last.expires = std::time(nullptr) + kCredentialFileLife;
  try {
    Login login = last;
    if (!config.certificate_file.empty()) {
      login.client = {read_filled_file(config.certificate_file), read_filled_file(config.key_file)};
    }
    if (!config.token_file.empty()) login.token = read_filled_file(config.token_file);
    return checked_login(std::move(login));
  } catch (const InputError&) {
    if (!config.token_file.empty() && last.token.empty()) throw;
    return checked_login(std::move(last));
  }
}

Login next_login(const ClusterConfig& config, const Login* last) {
  if (last == nullptr && !config.ca_pem.empty() && split_bundle(config.ca_pem).empty()) {
    throw InputError("the cluster's certificate authority holds no PEM certificate");
  }
  if (!config.exec) return login_from_files(config, last != nullptr ? *last : config.login);
  return checked_login(reading("credential plugin " + config.exec->command,
                               [&] { return run_exec_plugin(config); }));
}

}  // namespace

std::shared_ptr<const Login> Credentials::current() {
  const std::lock_guard lock(mutex_);
  if (!login_ || login_->expires < std::time(nullptr)) load();
  return login_;
}

bool Credentials::renew(const std::shared_ptr<const Login>& refused) {
  const std::lock_guard lock(mutex_);
  // Another thread may have done it. While a plugin that failed rests, `load` repeats its error.
  if (login_ == refused && (Clock::now() >= plugin_rests_until_ || !failure_.empty())) {
    load();
    if (config_.exec) plugin_rests_until_ = Clock::now() + kPluginRest;
  }
  return login_->token != refused->token || login_->client != refused->client;
}

void Credentials::load() {
  if (!failure_.empty() && Clock::now() < plugin_rests_until_) throw ApiError(401, failure_);
  try {
    login_ = std::make_shared<Login>(next_login(config_, login_.get()));
    failure_.clear();
  } catch (const InputError& error) {
    failure_ = error.what();
    if (config_.exec) plugin_rests_until_ = Clock::now() + kPluginRest;
    throw ApiError(401, failure_);
  }
}

}  // namespace reprieve
