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

// A flag's value as the field that it stands for.
Entry flag_entry(const std::string& key, const std::string& value) {
  const Yaml text{.kind = Yaml::Kind::kScalar, .text = value};
  return {key, kLineOfAFlag, std::make_shared<Yaml>(text)};
}

// A flag that was given outranks the kubeconfig.
Entry field_or_flag(const Entry& map, const std::string& key, const std::string& flag) {
  return flag.empty() ? field(map, key) : flag_entry(key, flag);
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

// What `KEY-data` holds, or else the file that `KEY` names. A flag's file outranks both, and its
// path starts from the working folder.
struct Pem {
  std::string text;
  std::string file;  // Empty if the kubeconfig itself has the text.
};
Pem read_pem(const Entry& map, const std::string& key, const Folder& folder,
             const std::string& flag) {
  const std::string data = key + "-data";
  const bool has_data = flag.empty() && !text_at(map, data).empty();
  const std::string file =
      flag.empty() ? path_at(map, key, folder) : std::filesystem::absolute(flag).string();
  if (file.empty()) return {has_data ? parsed(field(map, data), from_base64) : ""};
  const Entry named = field_or_flag(map, key, flag);
  if (has_data) reject(named, data + " is also given; remove one");
  return {parsed(named, [&](const std::string&) { return read_named_file(file); }), file};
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

void read_login(const Entry& user, const Folder& folder, const KubectlFlags& flags,
                ClusterConfig& config) {
  config.login.token = flags.token.empty() ? text_at(user, "token") : flags.token;
  if (flags.token.empty()) config.token_file = path_at(user, "tokenFile", folder);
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
  const Pem certificate = read_pem(user, "client-certificate", folder, flags.client_certificate);
  if (!certificate.text.empty()) {
    const Pem key = read_pem(user, "client-key", folder, flags.client_key);
    if (key.text.empty()) {
      reject(field_or_flag(user, "client-key", flags.client_key),
             "is required with a client certificate");
    }
    config.login.client = {certificate.text, key.text};
    config.key_file = key.file;
    if (!key.file.empty()) config.certificate_file = certificate.file;
  }
  if (has_token || !config.basic_login.empty() || !certificate.text.empty()) return;
  if (const Entry* exec = given(user, "exec")) config.exec = read_exec(*exec, folder);
}

void read_impersonation(const Entry& user, const KubectlFlags& flags, ClusterConfig& config) {
  const auto add = [&](const Entry& at, const std::string& header) {
    if (at.value->is_null() || text_of(at).empty()) return;
    if (flags.as.empty() && text_at(user, "as").empty()) reject(at, "needs `as`");
    if (printable(text_of(at)) != text_of(at))
      reject(at, "has a control character, or is too long");
    config.impersonation_headers.emplace_back("Impersonate-" + header, text_of(at));
  };
  add(field_or_flag(user, "as", flags.as), "User");
  add(field_or_flag(user, "as-uid", flags.as_uid), "Uid");
  for (const std::string& group : flags.as_groups) add(flag_entry("as-groups", group), "Group");
  if (flags.as_groups.empty()) {
    for (const Entry& group : items_at(user, "as-groups")) add(group, "Group");
  }
  if (const Entry* extra = given(user, "as-user-extra")) {
    for (const Entry& each : entries_of(*extra)) {
      for (const Entry& value : items_at(*extra, each.key)) {
        add(value, "Extra-" + url_escape(each.key));
      }
    }
  }
}

void read_cluster(const Entry& cluster, const Folder& folder, const KubectlFlags& flags,
                  ClusterConfig& config) {
  // The kubeconfig's TLS name is only for its own server.
  const bool name_by_flags = !flags.server.empty() || !flags.tls_server_name.empty();
  config.tls_server_name =
      name_by_flags ? flags.tls_server_name : text_at(cluster, "tls-server-name");
  // Either flag about trust replaces both of the kubeconfig's settings.
  const std::string& ca_flag = flags.certificate_authority;
  if (!flags.insecure || !ca_flag.empty()) {
    config.ca_pem = read_pem(cluster, "certificate-authority", folder, ca_flag).text;
  }
  config.insecure =
      flags.insecure || (ca_flag.empty() && switch_at(cluster, "insecure-skip-tls-verify"));
  config.compress = !switch_at(cluster, "disable-compression");
  if (config.insecure && !config.ca_pem.empty()) {
    reject(field_or_flag(cluster, "insecure-skip-tls-verify", flags.insecure ? "true" : ""),
           "a certificate authority is also given; remove one");
  }
  config.server = parsed(field_or_flag(cluster, "server", flags.server), [&](const auto& text) {
    Address server =
        parse_address(text, config.insecure || !config.ca_pem.empty() ? "https" : "http");
    if (!is_one_of(server.scheme, {"https", "http"})) {
      throw InputError("expected a URL such as https://host:6443");
    }
    return server;
  });
  if (!text_at(cluster, "proxy-url").empty()) {
    config.proxy = parsed(field(cluster, "proxy-url"), parse_proxy);
  }
  for (const Entry& each : items_at(cluster, "extensions")) {
    if (text_at(each, "name") != "client.authentication.k8s.io/exec") continue;
    config.for_plugins = to_json(*field(each, "extension").value);
    break;
  }
}

// Kubeconfig files, merged as kubectl merges them: the first file to give a name, or a current
// context, wins.
struct Kubeconfig {
  struct Section {
    Entry fields;
    std::string file;
  };
  std::string current_context;
  // By kind, which is cluster, user or context, and by name.
  std::map<std::pair<std::string, std::string>, Section> sections;
};

void merge_kubeconfig(const std::string& file, Kubeconfig& merged) {
  bool first = true;  // kubectl reads only a file's first document.
  read_documents(file, "the kubeconfig", [&](const Entry& document) {
    if (document.value->kind != Yaml::Kind::kMap)
      throw InputError("is not a kubeconfig", document.line);
    if (!std::exchange(first, false)) return;
    if (const std::string kind = text_at(document, "kind"); !kind.empty() && kind != "Config") {
      reject(field(document, "kind"), "a kubeconfig's is Config, not " + excerpt(kind));
    }
    if (merged.current_context.empty())
      merged.current_context = text_at(document, "current-context");
    for (const std::string kind : {"cluster", "user", "context"}) {
      std::set<std::string> in_this_file;
      for (const Entry& item : items_at(document, kind + 's')) {
        if (item.value->is_null()) continue;
        const std::string name = text_at(item, "name");
        if (!in_this_file.insert(name).second) {
          reject(field(item, "name"),
                 fmt::format("another {} is also called {}", kind, excerpt(name)));
        }
        merged.sections.insert({{kind, name}, {field(item, kind), file}});
      }
    }
  });
}

// With an empty `name`, `visit` is given an entry with no fields. Its errors get the name of the
// file, or of the flag.
void read_section(const Kubeconfig& merged, const std::string& kind, const std::string& name,
                  const std::function<void(const Entry&, const Folder&)>& visit) {
  const auto found = merged.sections.find({kind, name});
  if (found == merged.sections.end() && !name.empty()) {
    throw InputError(
        fmt::format("the kubeconfig has no {} called \"{}\"", kind, printable(name, 256)));
  }
  const Kubeconfig::Section unnamed{{kind, 0, std::make_shared<Yaml>()}, "the kubeconfig"};
  const auto& [fields, file] = found != merged.sections.end() ? found->second : unnamed;
  try {
    visit(fields, std::filesystem::absolute(file).parent_path());
  } catch (const InputError& error) {
    throw InputError(error.line() == kLineOfAFlag ? "--" + std::string(error.what())
                                                  : error.in(file));
  }
}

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

std::string pods_own_server() {
  return "https://" + url_host(environment_variable("KUBERNETES_SERVICE_HOST")) + ':' +
         environment_variable("KUBERNETES_SERVICE_PORT");
}

}  // namespace

ClusterConfig load_kubeconfig(const std::string& path, const std::string& context,
                              KubectlFlags flags) {
  std::string listed = path.empty() ? environment_variable("KUBECONFIG") : path;
  if (listed.empty()) listed = environment_variable("HOME") + "/.kube/config";
  Kubeconfig merged;
  if (!path.empty()) {
    merge_kubeconfig(path, merged);
  } else {
    for (const std::string& file : split(listed, ':')) {
      if (!file.empty() && !is_absent(file)) merge_kubeconfig(file, merged);
    }
  }
  const std::string name = context.empty() ? merged.current_context : context;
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
  read_section(merged, "context", name, [&](const Entry& chosen, const Folder&) {
    config.ns = text_at(chosen, "namespace");
    if (flags.cluster.empty()) flags.cluster = text_at(chosen, "cluster");
    if (flags.user.empty()) flags.user = text_at(chosen, "user");
  });
  if (config.ns.empty()) config.ns = fallback_namespace();
  read_section(merged, "cluster", flags.cluster, [&](const Entry& cluster, const Folder& folder) {
    read_cluster(cluster, folder, flags, config);
  });
  if (!config.proxy) config.proxy = proxy_from_environment(config.server);
  // A context for `kubectl proxy` may name a user that does not exist.
  if (config.server.scheme != "https" && !user_chosen &&
      !merged.sections.contains({"user", flags.user})) {
    flags.user.clear();
  }
  read_section(merged, "user", flags.user, [&](const Entry& user, const Folder& folder) {
    read_impersonation(user, flags, config);
    // As in kubectl, credentials never travel without TLS.
    if (config.server.scheme == "https") read_login(user, folder, flags, config);
  });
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
