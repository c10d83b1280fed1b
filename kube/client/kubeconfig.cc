#include "kube/client/kubeconfig.h"

#include <fmt/format.h>

#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "base/fields.h"
#include "base/io.h"
#include "base/yaml.h"
#include "kube/client/api.h"

namespace reprieve {
namespace {

using namespace yaml_fields;

const std::string kAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount/";

// The line of a field that a flag gave, so that an error can name the flag instead of the file.
inline constexpr int kLineOfAFlag = -1;

// Where a file's relative paths start.
using Folder = std::filesystem::path;

// A cluster's or a user's fields with kubectl's flags written over them. The last entry with a key
// is the one that counts, so a flag is simply appended.
class Overridden {
 public:
  explicit Overridden(const Entry& entry) : entry_(entry), map_(*entry.value) {
    if (map_.is_null()) map_.kind = Yaml::Kind::kMap;
  }

  void put(const std::string& key, Yaml value) {
    map_.entries.push_back({key, kLineOfAFlag, std::make_shared<Yaml>(std::move(value))});
  }
  void clear(const std::string& key) { put(key, {}); }
  void text(const std::string& key, const std::string& value) {
    if (!value.empty()) put(key, {.kind = Yaml::Kind::kScalar, .text = value});
  }
  // A flag's path starts from the working folder.
  void file(const std::string& key, const std::string& path) {
    if (path.empty()) return;
    clear(key + "-data");
    text(key, std::filesystem::absolute(path));
  }

  Entry entry() const { return {entry_.key, entry_.line, std::make_shared<Yaml>(map_)}; }

 private:
  const Entry& entry_;
  Yaml map_;
};

Entry cluster_with_flags(const Entry& cluster, const KubectlFlags& flags) {
  Overridden fields(cluster);
  if (!flags.server.empty()) fields.clear("tls-server-name");
  fields.text("server", flags.server);
  fields.text("tls-server-name", flags.tls_server_name);
  if (flags.insecure || !flags.certificate_authority.empty()) {
    fields.clear("certificate-authority");
    fields.clear("certificate-authority-data");
    fields.put(
        "insecure-skip-tls-verify",
        {.kind = Yaml::Kind::kScalar, .text = flags.insecure ? "true" : "false", .plain = true});
  }
  fields.file("certificate-authority", flags.certificate_authority);
  return fields.entry();
}

Entry user_with_flags(const Entry& user, const KubectlFlags& flags) {
  Overridden fields(user);
  if (!flags.token.empty()) fields.clear("tokenFile");
  fields.text("token", flags.token);
  fields.file("client-certificate", flags.client_certificate);
  fields.file("client-key", flags.client_key);
  fields.text("as", flags.as);
  fields.text("as-uid", flags.as_uid);
  Yaml groups{.kind = Yaml::Kind::kList};
  for (const std::string& group : flags.as_groups) {
    const Yaml name{.kind = Yaml::Kind::kScalar, .text = group};
    groups.entries.push_back({"", kLineOfAFlag, std::make_shared<Yaml>(name)});
  }
  if (!groups.entries.empty()) fields.put("as-groups", groups);
  return fields.entry();
}

// kubectl takes `yes` and `on` too, but nothing in quotes.
bool switch_at(const Entry& map, std::string_view key) {
  const Entry entry = field(map, key);
  const std::string json = to_json(*entry.value);
  if (json != "true" && json != "false" && json != "null") {
    reject(entry, "must be true or false, without quotes");
  }
  return json == "true";
}

std::string path_at(const Entry& map, std::string_view key, const Folder& folder) {
  const std::string name = text_at(map, key);
  return name.empty() ? "" : (folder / name).string();
}

// What `KEY-data` holds, or else the file that `KEY` names.
std::string data_or_file(const Entry& map, const std::string& key, const Folder& folder) {
  const std::string data = key + "-data";
  const bool has_data = !text_at(map, data).empty();
  if (text_at(map, key).empty()) return has_data ? parsed(field(map, data), from_base64) : "";
  if (has_data) reject(field(map, key), data + " is also given; remove one");
  return parsed(field(map, key),
                [&](const std::string& name) { return read_named_file(folder / name); });
}

ExecPlugin read_exec(const Entry& exec, const Folder& folder) {
  ExecPlugin plugin{.api_version = text_at(exec, "apiVersion"),
                    .command = text_at(exec, "command"),
                    .args = texts_at(exec, "args"),
                    .interactive_mode = text_at(exec, "interactiveMode"),
                    .install_hint = text_at(exec, "installHint"),
                    .provide_cluster_info = switch_at(exec, "provideClusterInfo")};
  if (plugin.command.empty()) reject(field(exec, "command"), "is required");
  if (plugin.command.find('/') != std::string::npos) plugin.command = folder / plugin.command;
  const std::string stable = "client.authentication.k8s.io/v1";
  if (plugin.api_version != stable && plugin.api_version != stable + "beta1") {
    reject(field(exec, "apiVersion"), "must be " + stable + " or v1beta1");
  }
  if (!plugin.interactive_mode.empty()) {
    index_of(field(exec, "interactiveMode"), Names{"Never", "IfAvailable", "Always"});
  }
  for (const Entry& variable : items_at(exec, "env")) {
    if (text_at(variable, "name").empty()) reject(field(variable, "name"), "is required");
    plugin.env.emplace_back(text_at(variable, "name"), text_at(variable, "value"));
  }
  return plugin;
}

void read_login(const Entry& user, const Folder& folder, ClusterConfig& config) {
  config.login.token = text_at(user, "token");
  config.token_file = path_at(user, "tokenFile", folder);
  if (const Entry* provider = given(user, "auth-provider");
      provider && config.login.token.empty()) {
    config.login.token = text_at(field(*provider, "config"), "id-token");
    if (config.login.token.empty()) reject(*provider, "is not supported; use an exec plugin");
  }
  const bool has_token = !config.login.token.empty() || !config.token_file.empty();
  if (!text_at(user, "username").empty() || !text_at(user, "password").empty()) {
    if (has_token) reject(field(user, "username"), "a token is also given; remove one");
    config.basic_login = text_at(user, "username") + ':' + text_at(user, "password");
  }
  config.login.client.certificate = data_or_file(user, "client-certificate", folder);
  if (!config.login.client.certificate.empty()) {
    config.login.client.key = data_or_file(user, "client-key", folder);
    if (config.login.client.key.empty()) {
      reject(field(user, "client-key"), "is required with a client certificate");
    }
    config.key_file = path_at(user, "client-key", folder);
    if (!config.key_file.empty()) {
      config.certificate_file = path_at(user, "client-certificate", folder);
    }
  }
  const bool identified =
      has_token || !config.basic_login.empty() || !config.login.client.key.empty();
  if (const Entry* exec = given(user, "exec"); exec && !identified) {
    config.exec = read_exec(*exec, folder);
  }
}

void read_impersonation(const Entry& user, ClusterConfig& config) {
  const auto add = [&](const Entry& at, const std::string& header) {
    if (at.value->is_null() || text_of(at).empty()) return;
    if (text_at(user, "as").empty()) reject(at, "needs `as`");
    if (printable(text_of(at)) != text_of(at))
      reject(at, "has a control character, or is too long");
    config.impersonation_headers.emplace_back("Impersonate-" + header, text_of(at));
  };
  add(field(user, "as"), "User");
  add(field(user, "as-uid"), "Uid");
  for (const Entry& group : items_at(user, "as-groups")) add(group, "Group");
  if (const Entry* extra = given(user, "as-user-extra")) {
    for (const Entry& each : entries_of(*extra)) {
      for (const Entry& value : items_at(*extra, each.key)) {
        add(value, "Extra-" + url_escape(each.key));
      }
    }
  }
}

// Returns what the cluster holds for credential plugins, as JSON.
std::string read_cluster(const Entry& cluster, const Folder& folder, ClusterConfig& config) {
  config.tls_server_name = text_at(cluster, "tls-server-name");
  config.ca_pem = data_or_file(cluster, "certificate-authority", folder);
  config.insecure = switch_at(cluster, "insecure-skip-tls-verify");
  config.compress = !switch_at(cluster, "disable-compression");
  if (config.insecure && !config.ca_pem.empty()) {
    reject(field(cluster, "insecure-skip-tls-verify"),
           "a certificate authority is also given; remove one");
  }
  const auto parse_server = [&](const std::string& text) {
    Address server =
        parse_address(text, config.insecure || !config.ca_pem.empty() ? "https" : "http");
    if (server.scheme != "https" && server.scheme != "http") {
      throw InputError("expected a URL such as https://host:6443");
    }
    return server;
  };
  config.server = parsed(field(cluster, "server"), parse_server);
  if (!text_at(cluster, "proxy-url").empty()) {
    config.proxy = parsed(field(cluster, "proxy-url"), parse_proxy);
  }
  for (const Entry& each : items_at(cluster, "extensions")) {
    if (text_at(each, "name") == "client.authentication.k8s.io/exec") {
      return to_json(*field(each, "extension").value);
    }
  }
  return "null";
}

// Kubeconfig files, merged as kubectl merges them: the first file to give a name, or a current
// context, wins. Errors are InputErrors that name the file and the line.
class KubeconfigFiles {
 public:
  void add(const std::string& file) {
    bool first = true;  // kubectl reads only a file's first document.
    read_documents(file, "the kubeconfig", [&](const Entry& document) {
      if (document.value->kind != Yaml::Kind::kMap)
        throw InputError("is not a kubeconfig", document.line);
      if (std::exchange(first, false)) add_document(document, file);
    });
  }

  const std::string& current_context() const { return current_context_; }
  // `kind` is cluster, user or context.
  bool has(const std::string& kind, const std::string& name) const {
    return named_.contains({kind, name});
  }

  // With an empty `name`, `visit` is given an entry with no fields.
  void read(const std::string& kind, const std::string& name,
            const std::function<void(const Entry&, const Folder&)>& visit) const {
    const auto found = named_.find({kind, name});
    if (found == named_.end() && !name.empty()) {
      throw InputError(
          fmt::format("the kubeconfig has no {} called \"{}\"", kind, printable(name, 256)));
    }
    const Named unnamed{{kind, 0, std::make_shared<Yaml>()}, "the kubeconfig"};
    const auto& [fields, file] = found != named_.end() ? found->second : unnamed;
    try {
      visit(fields, std::filesystem::absolute(file).parent_path());
    } catch (const InputError& error) {
      throw InputError(error.line() == kLineOfAFlag ? "--" + std::string(error.what())
                                                    : error.in(file));
    }
  }

 private:
  struct Named {
    Entry fields;
    std::string file;
  };

  void add_document(const Entry& document, const std::string& file) {
    if (const std::string kind = text_at(document, "kind"); !kind.empty() && kind != "Config") {
      reject(field(document, "kind"), "a kubeconfig's is Config, not " + excerpt(kind));
    }
    if (current_context_.empty()) current_context_ = text_at(document, "current-context");
    for (const std::string kind : {"cluster", "user", "context"}) {
      std::set<std::string> in_this_file;
      for (const Entry& item : items_at(document, kind + 's')) {
        if (item.value->is_null()) continue;
        const std::string name = text_at(item, "name");
        if (!in_this_file.insert(name).second) {
          reject(field(item, "name"),
                 fmt::format("another {} is also called {}", kind, excerpt(name)));
        }
        named_.try_emplace({kind, name}, Named{field(item, kind), file});
      }
    }
  }

  std::string current_context_;
  std::map<std::pair<std::string, std::string>, Named> named_;
};

bool is_in_pod() {
  return !environment_variable("KUBERNETES_SERVICE_HOST").empty() &&
         !environment_variable("KUBERNETES_SERVICE_PORT").empty() &&
         !is_absent(kAccountFolder + "token");
}

// kubectl uses a pod's own namespace even where a kubeconfig points it at another cluster.
std::string fallback_namespace() {
  if (!is_in_pod()) return "default";
  std::string ns = environment_variable("POD_NAMESPACE");
  const std::string file = kAccountFolder + "namespace";
  if (ns.empty() && !is_absent(file)) ns = trimmed(read_named_file(file));
  return ns.empty() ? "default" : ns;
}

// Returns the files that were looked for.
std::string add_files(const std::string& path, KubeconfigFiles& files) {
  if (!path.empty()) {
    files.add(path);
    return path;
  }
  std::string listed = environment_variable("KUBECONFIG");
  if (listed.empty()) listed = environment_variable("HOME") + "/.kube/config";
  for (const std::string& file : split(listed, ':')) {
    if (!file.empty() && !is_absent(file)) files.add(file);
  }
  return listed;
}

std::string pods_own_server() {
  return "https://" + url_host(environment_variable("KUBERNETES_SERVICE_HOST")) + ':' +
         environment_variable("KUBERNETES_SERVICE_PORT");
}

}  // namespace

ClusterConfig load_kubeconfig(const std::string& path, const std::string& context,
                              KubectlFlags flags) {
  KubeconfigFiles files;
  const std::string listed = add_files(path, files);
  const std::string name = context.empty() ? files.current_context() : context;
  const bool no_cluster_named = name.empty() && flags.cluster.empty() && flags.server.empty();
  if (no_cluster_named && !(path.empty() && is_in_pod())) {
    throw InputError("no current context in " + printable(listed) +
                     "; set KUBECONFIG, --kubeconfig or --context");
  }
  if (no_cluster_named) flags.server = pods_own_server();
  if (no_cluster_named && !flags.insecure && flags.certificate_authority.empty()) {
    flags.certificate_authority = kAccountFolder + "ca.crt";
  }
  ClusterConfig config;
  const bool user_chosen = !flags.user.empty();
  files.read("context", name, [&](const Entry& chosen, const Folder&) {
    config.ns = text_at(chosen, "namespace");
    if (flags.cluster.empty()) flags.cluster = text_at(chosen, "cluster");
    if (flags.user.empty()) flags.user = text_at(chosen, "user");
  });
  if (config.ns.empty()) config.ns = fallback_namespace();
  std::string for_plugin;
  files.read("cluster", flags.cluster, [&](const Entry& cluster, const Folder& folder) {
    for_plugin = read_cluster(cluster_with_flags(cluster, flags), folder, config);
  });
  if (!config.proxy) config.proxy = proxy_from_environment(config.server);
  // A context for `kubectl proxy` may name a user that does not exist.
  if (config.server.scheme != "https" && !user_chosen && !files.has("user", flags.user)) {
    flags.user.clear();
  }
  files.read("user", flags.user, [&](const Entry& in_file, const Folder& folder) {
    const Entry user = user_with_flags(in_file, flags);
    read_impersonation(user, config);
    // As in kubectl, credentials never travel without TLS.
    if (config.server.scheme == "https") read_login(user, folder, config);
  });
  if (config.exec) config.exec->cluster_config = for_plugin;
  if (no_cluster_named && !user_chosen && config.login.token.empty() &&
      config.login.client.key.empty()) {
    config.token_file = kAccountFolder + "token";
  }
  return config;
}

std::optional<ClusterConfig> in_cluster_config() {
  if (!is_in_pod()) return std::nullopt;
  ClusterConfig config{.server = parse_address(pods_own_server()),
                       .ca_pem = read_named_file(kAccountFolder + "ca.crt"),
                       .ns = fallback_namespace(),
                       .token_file = kAccountFolder + "token"};
  config.proxy = proxy_from_environment(config.server);
  return config;
}

}  // namespace reprieve
