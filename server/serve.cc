#include "server/serve.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <functional>
#include <thread>

#include "kube/client/client.h"
#include "kube/objects/objects.h"
#include "server/certificates.h"
#include "server/http/server.h"
#include "server/leading.h"
#include "server/log.h"
#include "server/webhook.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Takes SIGTERM and SIGINT from every thread that starts after it.
class Signals {
 public:
  Signals() {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    thread_ = std::jthread([this, set](const std::stop_token& stop) {
      const timespec patience{0, 200'000'000};
      while (!stop.stop_requested()) {
        const int signal = sigtimedwait(&set, nullptr, &patience);
        if (signal < 0) continue;
        if (signal == SIGINT || stop_.stop_requested()) hurry_.request_stop();
        stop_.request_stop();
      }
    });
  }

  std::stop_token stop() const { return stop_.get_token(); }
  // On Ctrl-C or a second signal there is no draining.
  std::stop_token hurry() const { return hurry_.get_token(); }

 private:
  std::stop_source stop_;
  std::stop_source hurry_;
  std::jthread thread_;
};

int64_t flag_seconds(std::string_view flag, const std::string& text, int64_t least) {
  const EvictAfter time = parse_flag(flag, text, parse_duration);
  if (time < EvictAfter(least) || time > EvictAfter(int64_t{36500} * 86400)) {
    throw InputError(
        InputError("must be from " + EvictAfter(least).text() + " to 36500d").in(flag));
  }
  return time.seconds();
}

std::unique_ptr<Client> connect_if_possible(const ServeOptions& options) {
  auto config =
      options.kubeconfig.empty() ? in_cluster_config() : load_kubeconfig(options.kubeconfig, "");
  if (config) return std::make_unique<Client>(*std::move(config));
  if (!options.policy_config_map.empty() || !options.tls_secret.empty() || options.reconcile ||
      options.guard) {
    throw InputError(
        "--policy-configmap, --tls-secret, --reconcile and --guard need --kubeconfig or a service "
        "account");
  }
  log_warning("no cluster: checks that need a node, a namespace or RBAC will admit with a warning");
  return nullptr;
}

std::optional<ObjectName> flag_name(std::string_view flag, const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(parse_flag(flag, text, ObjectName::parse));
}

// The flags whose text has a syntax. Making this throws InputError.
struct ParsedFlags {
  const ServeOptions& given;
  std::chrono::seconds shutdown_delay{flag_seconds("--shutdown-delay", given.shutdown_delay, 0)};
  std::optional<ObjectName> config_map = flag_name("--policy-configmap", given.policy_config_map);
  std::optional<ObjectName> secret = flag_name("--tls-secret", given.tls_secret);
  std::optional<ObjectName> lease = flag_name("--lease", given.lease);
  RotationSettings rotation{given.tls_dns_names,
                            flag_seconds("--cert-lifetime", given.certificate_lifetime, 3),
                            flag_seconds("--ca-lifetime", given.ca_lifetime, 3)};
  LeaderOptions leader{
      parse_flag("--reconcile-namespaces", given.reconcile_namespaces, parse_selector), given.guard,
      given.reconcile, given.reconcile_rate, !given.no_fencing};
};

void use_self_signed(const ParsedFlags& flags, ServingIdentity& identity) {
  std::vector<std::string> names = flags.rotation.names;
  names.insert(names.end(), {"localhost", "127.0.0.1", "::1"});
  const Time now = std::time(nullptr);
  identity.use(
      make_serving_pair(nullptr, names, {now - 3600, now + flags.rotation.serving_lifetime}));
  log_warning(
      "no certificate given: using a self-signed one made in memory, which no API server trusts");
}

HttpService probe_service(const Metrics& metrics, const std::function<bool()>& ready) {
  HttpService service{.limits = {.connections = 32, .abandoned = 500ms}};
  service.get["/healthz"] = [](const HttpRequest&) { return HttpResponse{200, "ok\n"}; };
  service.get["/readyz"] = [ready](const HttpRequest&) {
    return ready() ? HttpResponse{200, "ok\n"} : HttpResponse{503, "not ready\n"};
  };
  service.get["/metrics"] = [&metrics](const HttpRequest&) {
    return HttpResponse{200, metrics.scrape(), "text/plain; version=0.0.4; charset=utf-8"};
  };
  return service;
}

}  // namespace

void serve(const ServeOptions& options) {
  const Signals signals;
  apply_process_settings();
  const ParsedFlags flags{options};
  Metrics metrics;
  const auto client = options.dry_run ? nullptr : connect_if_possible(options);
  PolicySource policy(metrics, {options.reconcile, options.guard, !options.no_fencing});
  if (!options.policy_file.empty()) policy.follow_file(options.policy_file);
  ServingIdentity identity(metrics, options.client_ca);
  if (!options.tls_certificate.empty())
    identity.follow_files(options.tls_certificate, options.tls_key);
  if (options.dry_run) return;

  if (options.policy_file.empty() && !flags.config_map) policy.use_defaults();
  std::atomic<bool> serving = false;
  const HttpServer probes(options.metrics_listen, probe_service(metrics, [&] {
                            return serving && !signals.stop().stop_requested() &&
                                   !policy.is_cut_off();
                          }));
  if (flags.config_map) policy.follow_config_map(*client, *flags.config_map, signals.stop());
  std::jthread certificate_keeper;
  if (flags.secret) {
    certificate_keeper = keep_certificates(
        *client, {*flags.secret, options.webhook_configuration, flags.rotation}, identity, metrics);
  } else if (options.tls_certificate.empty()) {
    use_self_signed(flags, identity);
  }
  while (!identity.context() && sleep_for(20ms, signals.stop())) {
  }
  if (signals.stop().stop_requested()) return;

  const HttpService review_service{
      .post = webhook_routes(policy, metrics, client.get(), options.events),
      .tls = [&] { return identity.context(); },
      // Closing connections moves the API server to a replica that has the current policy.
      .sheds = [&] { return policy.is_stale_for_caller(); },
      .refused = [&](std::string_view reason) { metrics.refused(reason); }};
  HttpServer reviews(options.listen, review_service);
  // A draining replica still leads, so the taint that evicts it can still start an automatic pause.
  std::jthread leader;
  if (options.reconcile || options.guard) {
    leader = lead_when_elected(*client,
                               flags.lease.value_or(ObjectName{client->config().ns, "reprieve"}),
                               flags.leader, policy, metrics);
  }
  serving = true;
  log_info("serving", {{"version", REPRIEVE_VERSION},
                       {"listen", reviews.address()},
                       {"metrics", probes.address()}});
  while (sleep_for(1h, signals.stop())) {
  }
  log_info("draining", {{"delay", options.shutdown_delay}});
  reviews.drain();
  sleep_for(flags.shutdown_delay, signals.hurry());
}

}  // namespace reprieve
