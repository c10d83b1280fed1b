#include "kube/kubeconfig.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

#include "kube/proxy.h"
#include "policy/text.h"
#include "policy/yaml.h"

namespace reprieve {
namespace {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A cluster, user or context, with the file that its relative paths start from.
struct Section {
  Yaml fields;
  fs::path file;

  const std::string& text(std::string_view key) const { return fields[key].text; }
  std::string path(const std::string& name) const {
    return name.empty() ? "" : (file.parent_path() / name).string();
  }
  // Runs `read` on a field's text, and places any error at that field.
  template <typename Read>
  auto read(const std::string& key, Read read) const {
    try {
      return read(text(key));
    } catch (const InputError& error) {
      const int line = fields[key].is_null() ? fields.line : fields[key].line;
      throw InputError(InputError(key + ": " + error.what(), line).in(file.string()));
    }
  }
  std::string data_or_file(const std::string& key) const {
    if (!text(key + "-data").empty()) return read(key + "-data", from_base64);
    if (text(key).empty()) return "";
    return read(key, [&](const std::string& name) { return read_named_file(path(name)); });
  }
};

bool is_yaml_true(const std::string& text) {
  return text == "true" || text == "True" || text == "TRUE" || text == "yes" || text == "on";
}

class MergedFiles {
 public:
  void add(const std::string& file) {
    try {
      read_yaml(read_file(file), [&](const Yaml& document) {
        if (current_context.empty()) current_context = document["current-context"].text;
        for (const std::string kind : {"cluster", "user", "context"}) {
          for (const auto& item : document[kind + 's'].entries) {
            sections_.emplace(std::pair(kind, (*item.value)["name"].text),
                              Section{(*item.value)[kind], fs::absolute(file)});
          }
        }
      });
    } catch (const InputError& error) {
      throw InputError(error.in(file));
    }
  }

  const Section& find(const std::string& kind, const std::string& name) const {
    const auto found = sections_.find({kind, name});
    if (found != sections_.end()) return found->second;
    throw InputError(fmt::format("the kubeconfig has no {} called {}", kind, excerpt(name)));
  }

  std::string current_context;

 private:
  std::map<std::pair<std::string, std::string>, Section> sections_;
};

Url server_url(const std::string& text) {
  Url url = parse_url(text);
  if (url.host.empty() || (url.scheme != "https" && url.scheme != "http")) {
    throw InputError("expected a URL such as https://host:6443");
  }
  return url;
}

std::optional<Url> supported_proxy(std::optional<Url> proxy) {
  if (!proxy || proxy->scheme == "http" || proxy->scheme.starts_with("socks5")) return proxy;
  throw InputError(
      fmt::format("the proxy's scheme is {}; Reprieve speaks http and socks5 to proxies. "
                  "Run `kubectl proxy` and use that as the server",
                  excerpt(proxy->scheme)));
}

void read_cluster(const Section& cluster, ClusterConfig& config) {
  config.server = cluster.read("server", server_url);
  config.proxy = cluster.read("proxy-url", [&](const std::string& text) {
    return supported_proxy(text.empty() ? proxy_from_environment(config.server)
                                        : parse_url(text, "http"));
  });
  config.tls_server_name = cluster.text("tls-server-name");
  config.ca_pem = cluster.data_or_file("certificate-authority");
  config.insecure = is_yaml_true(cluster.text("insecure-skip-tls-verify"));
}

ExecPlugin read_exec(const Section& user) {
  const Yaml& exec = user.fields["exec"];
  ExecPlugin plugin{.api_version = exec["apiVersion"].text,
                    .command = exec["command"].text,
                    .interactive_mode = exec["interactiveMode"].text,
                    .install_hint = exec["installHint"].text,
                    .provide_cluster_info = is_yaml_true(exec["provideClusterInfo"].text)};
  if (plugin.command.find('/') != std::string::npos) plugin.command = user.path(plugin.command);
  for (const auto& arg : exec["args"].entries) plugin.args.push_back(arg.value->text);
  for (const auto& item : exec["env"].entries) {
    plugin.env.emplace_back((*item.value)["name"].text, (*item.value)["value"].text);
  }
  return plugin;
}

void read_user(const Section& user, ClusterConfig& config) {
  config.token = user.text("token");
  if (config.token.empty()) config.token = user.fields["auth-provider"]["config"]["id-token"].text;
  config.token_file = user.path(user.text("tokenFile"));
  config.certificate_pem = user.data_or_file("client-certificate");
  config.key_pem = user.data_or_file("client-key");
  if (!user.fields["exec"].is_null()) config.exec = read_exec(user);
  config.impersonate = user.text("as");
  for (const auto& group : user.fields["as-groups"].entries) {
    config.impersonate_groups.push_back(group.value->text);
  }
}

}  // namespace

ClusterConfig load_kubeconfig(const std::string& path, const std::string& context) {
  MergedFiles files;
  if (!path.empty()) {
    files.add(path);
  } else {
    const std::string listed = environment("KUBECONFIG");
    std::istringstream list(listed.empty() ? environment("HOME") + "/.kube/config" : listed);
    for (std::string file; std::getline(list, file, ':');) {
      std::error_code unknown;
      if (fs::exists(file, unknown)) files.add(file);
    }
  }
  const std::string name = context.empty() ? files.current_context : context;
  if (name.empty()) {
    if (auto config = path.empty() ? in_cluster_config() : std::nullopt) return *config;
    throw InputError(
        "no kubeconfig with a current context; set KUBECONFIG, --kubeconfig or --context");
  }
  const Section& chosen = files.find("context", name);
  ClusterConfig config;
  if (!chosen.text("namespace").empty()) config.ns = chosen.text("namespace");
  read_cluster(files.find("cluster", chosen.text("cluster")), config);
  // As in kubectl, credentials never travel without TLS.
  if (!chosen.text("user").empty() && config.server.scheme == "https") {
    read_user(files.find("user", chosen.text("user")), config);
  }
  return config;
}

std::optional<ClusterConfig> in_cluster_config() {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount/";
  const std::string host = environment("KUBERNETES_SERVICE_HOST");
  std::error_code unknown;
  if (host.empty() || !fs::exists(account + "token", unknown)) return std::nullopt;
  ClusterConfig config{.server = parse_url(':' + environment("KUBERNETES_SERVICE_PORT")),
                       .ca_pem = read_named_file(account + "ca.crt"),
                       .token_file = account + "token"};
  config.server.host = host;
  config.proxy = supported_proxy(proxy_from_environment(config.server));
  if (fs::exists(account + "namespace", unknown))
    config.ns = read_named_file(account + "namespace");
  return config;
}

}  // namespace reprieve
