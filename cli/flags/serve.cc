// `reprieve serve`
#include "server/serve.h"

#include "cli/flags/flags.h"
#include "server/log.h"

namespace reprieve {
namespace {

constexpr const char* kServeHelp = R"(Examples:
  reprieve serve --policy policy.yaml --tls-cert tls.crt --tls-key tls.key
  reprieve serve --policy-configmap reprieve/reprieve-policy --kubeconfig ~/.kube/config)";

int run_serve(const ServeOptions& options) {
  int status = kExitFine;
  try {
    serve(options);
    log_info(options.dry_run ? "checked" : "stopped");
  } catch (const std::exception& error) {
    log_error("cannot start", {{"error", error.what()}});
    status = kExitUsage;
  }
  flush_log();
  return status;
}

void add_certificate_flags(Flags flags, ServeOptions& options) {
  auto* certificate = flags.text("--tls-cert", options.tls_certificate,
                                 "Certificate chain file, reloaded when it changes");
  certificate->needs(flags.text("--tls-key", options.tls_key, "Its key file")->needs(certificate));
  flags.text("--client-ca", options.client_ca,
             "Require client certificates from the CAs in this file");
  auto* names = flags.words("--tls-dns-name", options.tls_dns_names,
                            "A name for the certificate that it makes; may be repeated");
  auto* secret = flags.text("--tls-secret", options.tls_secret,
                            "NS/NAME of a Secret in which to make and rotate certificates");
  auto* configuration = flags.text("--webhook-configuration", options.webhook_configuration,
                                   "Name of the two configurations whose caBundle it keeps");
  configuration->needs(secret->excludes(certificate)->needs(names));
  flags.defaulted("--cert-lifetime", options.certificate_lifetime,
                  "Lifetime of the certificates that it makes");
  flags.defaulted("--ca-lifetime", options.ca_lifetime, "Lifetime of the CAs that it makes");
}

void add_leader_flags(Flags flags, ServeOptions& options) {
  flags.on_off("--guard", options.guard,
               "Refuse taint evictions that are paused or not due, and make up for them later");
  flags.on_off("--no-fencing", options.no_fencing,
               "Write no taints, and refuse a policy with guard.fenceOn or guard.taintUpTo");
  flags.on_off("--reconcile", options.reconcile,
               "Bring running pods, and their running timers, to the policy");
  flags.number("--reconcile-rate", options.reconcile_rate, "Pods to change in a second", 10000);
  flags.text("--reconcile-namespaces", options.reconcile_namespaces,
             "The webhook's namespaceSelector, as JSON; other namespaces are excluded");
  flags.text(
      "--lease", options.lease,
      "NS/NAME of the Lease that elects the leader; by default, reprieve in its own namespace");
}

void serve_flags(Flags flags, ServeOptions& options) {
  auto* file = flags.text("--policy", options.policy_file, "Policy file, reloaded when it changes");
  file->excludes(flags.text("--policy-configmap", options.policy_config_map,
                            "NS/NAME of a ConfigMap with the key policy.yaml"));
  flags.defaulted("--listen", options.listen, "HOST:PORT for reviews; :PORT is every address");
  flags.defaulted("--metrics-listen", options.metrics_listen,
                  "HOST:PORT for /healthz, /readyz and /metrics");
  flags.text("--kubeconfig", options.kubeconfig,
             "The cluster; by default, the pod's service account");
  flags.defaulted("--shutdown-delay", options.shutdown_delay,
                  "How long to serve on after SIGTERM, while endpoints drain");
  flags.on_off("--events", options.events, "Leave an Event on a pod whose annotations are edited");
  flags.on_off("--dry-run", options.dry_run,
               "Check the flags and the files that they name, and exit");
  add_certificate_flags(flags, options);
  add_leader_flags(flags, options);
}

}  // namespace

void add_serve(Commands commands) {
  commands.add("serve", "Run the admission webhook", kServeHelp, run_serve, serve_flags);
}

}  // namespace reprieve
