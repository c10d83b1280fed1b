// The whole server, from its options to its shutdown.
#pragma once

#include <string>
#include <vector>

namespace reprieve {

struct ServeOptions {
  std::string policy_file;
  std::string policy_config_map;
  std::string listen = "127.0.0.1:8443";
  std::string metrics_listen = "127.0.0.1:8080";
  std::string kubeconfig;
  std::string shutdown_delay = "5s";
  bool dry_run = false;

  std::string tls_certificate;
  std::string tls_key;
  std::string client_ca;
  std::string tls_secret;
  std::vector<std::string> tls_dns_names;
  std::string webhook_configuration;
  std::string certificate_lifetime = "90d";
  std::string ca_lifetime = "1825d";

  bool guard = false;
  bool no_fencing = false;
  bool events = false;
  bool reconcile = false;
  int reconcile_rate = 50;
  std::string reconcile_namespaces = "{}";
  std::string lease;
};

// Runs until SIGTERM or SIGINT. Call before any other thread exists. Throws InputError.
void serve(const ServeOptions& options);

}  // namespace reprieve
