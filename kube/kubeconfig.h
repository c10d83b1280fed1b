// Where a cluster is and how to log in, from kubeconfig files or a pod's service account.
#pragma once

#include <vector>

#include "kube/url.h"

namespace reprieve {

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  std::vector<std::pair<std::string, std::string>> env;
  std::string interactive_mode;
  std::string install_hint;
  bool provide_cluster_info = false;
};

struct ClusterConfig {
  Url server;
  std::optional<Url> proxy;
  std::string tls_server_name;
  std::string ca_pem;  // Empty for the system's roots.
  bool insecure = false;
  std::string ns = "default";

  std::string token;
  std::string token_file;
  std::string certificate_pem;
  std::string key_pem;
  std::optional<ExecPlugin> exec;
  std::string impersonate;
  std::vector<std::string> impersonate_groups;
};

// As kubectl: `path` if given, else the files of KUBECONFIG merged with the first winning, else
// ~/.kube/config, else the service account. Throws InputError.
ClusterConfig load_kubeconfig(const std::string& path, const std::string& context);

// Nothing outside a pod, or in one with no token.
std::optional<ClusterConfig> in_cluster_config();

}  // namespace reprieve
