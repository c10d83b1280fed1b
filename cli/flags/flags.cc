#include "cli/flags/flags.h"

#include <array>

namespace reprieve {

std::string not_empty(const std::string& value) {
  return trimmed(value).empty() ? "it is empty" : "";
}

CLI::Option* Flags::text(const char* name, std::string& value, const char* help) const {
  CLI::Option* flag = command_.add_option(name, value, help);
  // kubectl also takes -n=shop.
  const auto after_equals = [](const std::string& typed) {
    return typed.substr(typed.starts_with('=') ? 1 : 0);
  };
  return flag->get_snames().empty() ? flag : flag->transform(after_equals);
}

void Flags::cluster(ClusterOptions& options, const char* namespace_help) const {
  filled("-n,--namespace", options.ns, namespace_help);
  KubectlFlags& flags = options.flags;
  for (CLI::Option* flag :
       {text("--kubeconfig", options.kubeconfig, "In place of KUBECONFIG or ~/.kube/config"),
        text("--context", options.context, "The kubeconfig context"),
        text("--cluster", flags.cluster, "The kubeconfig cluster, in place of the context's"),
        text("--user", flags.user, "The kubeconfig user, in place of the context's"),
        text("-s,--server", flags.server, "The API server's URL"),
        text("--tls-server-name", flags.tls_server_name, "The name in the server's certificate"),
        text("--certificate-authority", flags.certificate_authority, "File of the CAs to trust"),
        on_off("--insecure-skip-tls-verify", flags.insecure,
               "Do not check the server's certificate"),
        text("--token", flags.token, "A bearer token"),
        text("--client-certificate", flags.client_certificate, "File of a client certificate"),
        text("--client-key", flags.client_key, "File of its key"),
        text("--as", flags.as, "The user to impersonate"),
        repeated("--as-group", flags.as_groups, "A group to impersonate; may be repeated"),
        text("--as-uid", flags.as_uid, "The UID to impersonate"),
        text("--request-timeout", flags.request_timeout, "Time for each request, in place of 60s"),
        text("--kuberc", flags.kuberc, "In place of KUBERC or ~/.kube/kuberc")}) {
    flag->group("Connecting, as in kubectl");
  }
}

std::array<CLI::Option*, 4> Flags::scope(SelectOptions& options) const {
  return {on_off("-A,--all-namespaces", options.all_namespaces, "Every namespace"),
          filled("-l,--selector", options.selector, "Pods with these labels"),
          repeated("--node", options.nodes, "Pods on these nodes; repeat it, or use commas")
              ->check(not_empty)
              ->delimiter(','),
          filled("--node-selector", options.node_selector, "Pods on nodes with these labels")};
}

CLI::Option* Flags::select(SelectOptions& options) const {
  auto* names =
      words("pods", options.names, "NAME or KIND/NAME; by default, all that the flags select");
  cluster(options.cluster, "By default, the context's");
  const auto [all_namespaces, labels, nodes, node_labels] = scope(options);
  all_namespaces->excludes(names);
  labels->excludes(names);
  on_off("--require-match", options.require_match, "Exit 1 if no pod is selected");
  return names;
}

}  // namespace reprieve
