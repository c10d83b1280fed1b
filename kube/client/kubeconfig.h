// Where a cluster is and how to log in, from kubeconfig files or a pod's service account.
#pragma once

#include <chrono>
#include <utility>

#include "base/duration.h"
#include "certs/x509.h"

namespace reprieve {

// The URL of an API server or a proxy, and which proxy leads to the server.
struct Address {
  std::string scheme;
  std::string login;  // USER:PASSWORD@, escaped; or empty.
  std::string host;   // An IPv6 address is in brackets.
  int port = 0;
  bool port_written = false;
  std::string path;  // With no slash at the end.

  std::string host_and_port() const { return host + ':' + std::to_string(port); }
  // As it was written, which is what kubectl sends as Host and what gateways route by.
  std::string authority() const { return port_written ? host_and_port() : host; }
  std::string text() const { return scheme + "://" + login + authority() + path; }
};

// Drops any query. Throws InputError, which never repeats a password.
Address parse_address(std::string text, std::string_view default_scheme = "https");

// A name or an IP address as a URL has it.
std::string url_host(const std::string& host);

// Throws InputError.
Address parse_proxy(const std::string& text);

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give, by Go's rules, since libcurl's
// differ from kubectl's. A loopback address never has a proxy.
std::optional<Address> proxy_from_environment(const Address& server);

// kubectl's global flags that outrank the kubeconfig. Those that are empty were not given.
struct KubectlFlags {
  std::string cluster;
  std::string user;

  std::string server;
  std::string tls_server_name;
  std::string certificate_authority;
  bool insecure = false;

  std::string token;
  std::string client_certificate;
  std::string client_key;
  std::string as;
  std::string as_uid;
  std::vector<std::string> as_groups;

  std::string request_timeout;
  std::string kuberc;
};

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  std::vector<std::pair<std::string, std::string>> env;
  std::string interactive_mode;
  std::string install_hint;
  bool provide_cluster_info = false;
};

// A token or a client certificate, from the kubeconfig, a file or a credential plugin.
struct Login {
  std::string token;
  KeyPair client;
  Time expires = INT64_MAX;
};

struct ClusterConfig {
  Address server;
  std::optional<Address> proxy;
  std::string tls_server_name;
  std::string ca_pem;  // Empty for the system's roots.
  bool insecure = false;
  bool compress = true;
  std::string for_plugins = "null";  // JSON that the cluster's entry holds for credential plugins.
  std::string ns = "default";
  std::optional<std::chrono::seconds> request_timeout;

  // Each file is read again as it rotates. Until it can be read, the value from `login` is used.
  Login login;
  std::string token_file;
  std::string certificate_file;
  std::string key_file;
  std::string basic_login;  // USER:PASSWORD
  // Only if there is none of the above.
  std::optional<ExecPlugin> exec;
  std::vector<std::pair<std::string, std::string>> impersonation_headers;
};

// As kubectl: `path` if given, else the files of KUBECONFIG merged with the first winning, else
// ~/.kube/config, else the service account. Throws InputError.
ClusterConfig load_kubeconfig(const std::string& path, const std::string& context,
                              KubectlFlags flags = {});

// Nothing outside a pod, or in one with no token.
std::optional<ClusterConfig> in_cluster_config();

// kubectl's preferences file, which says what credential plugins a kubeconfig may run.

// The program to run for a kubeconfig's `command`. The file is `kuberc` if given, else KUBERC's,
// else ~/.kube/kuberc. Throws InputError if it forbids the command, or cannot be read.
std::string permitted_plugin(const std::string& command, const std::string& kuberc);

}  // namespace reprieve
