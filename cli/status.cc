#include <fmt/core.h>

#include "cli/installation.h"
#include "cli/output.h"

namespace reprieve {
namespace {

class Report {
 public:
  void fine(std::string_view topic, std::string_view text) {
    add(Colour::kGreen, "ok", topic, text);
  }
  void unknown(std::string_view topic, std::string_view text) {
    add(Colour::kYellow, "?", topic, text);
  }
  void problem(std::string_view topic, std::string_view text) {
    add(Colour::kRed, "PROBLEM", topic, text);
  }
  int status() const { return status_; }

 private:
  void add(Colour colour, std::string_view mark, std::string_view topic, std::string_view text) {
    if (colour == Colour::kRed) status_ = kExitFindings;
    fmt::print("{} {:15} {}\n", paint(colour, fmt::format("{:7}", mark)), topic, printable(text));
  }

  int status_ = kExitFine;
};

void report_webhook(Report& report, const Installation& installation, const Probe& probe) {
  constexpr std::string_view kTopic = "Webhook";
  if (!probe.error.empty()) {
    return report.problem(
        kTopic, fmt::format("a dry run in namespace {} failed: {}", probe.ns, probe.error));
  }
  if (probe.answers.empty()) {
    const bool absent = installation.registered() == false;
    return report.problem(
        kTopic, absent ? "it is not registered, so pods get the API server's own times"
                       : fmt::format("no answer in namespace {}: it is down or leaves "
                                     "that namespace out, so pods get the API server's own times",
                                     probe.ns));
  }
  for (const char* hook : {"mutate", "validate"}) {
    if (!probe.answers.contains(hook))
      return report.problem(kTopic, fmt::format("/{} did not answer", hook));
  }
  report.fine(kTopic, fmt::format("version {} answers in namespace {}; the reconciler is {}",
                                  probe.field("version"), probe.ns,
                                  probe.field("reconcile") == "true" ? "on" : "off"));
}

void report_policy(Report& report, const Probe& probe, const std::optional<Policy>& stored) {
  constexpr std::string_view kTopic = "Policy";
  if (probe.answers.empty())
    return report.unknown(kTopic, "only the webhook can say which is in force");
  const std::string hash = probe.field("policy");
  const std::string source = probe.field("source");
  const std::string in_force =
      fmt::format("{} is in force, in {} mode{}", hash, probe.field("mode"),
                  source.empty() ? "" : ", from ConfigMap " + source);
  if (stored && stored->hash != hash) {
    return report.problem(
        kTopic, fmt::format("{}, but the text that was read is {}", in_force, stored->hash));
  }
  report.fine(kTopic, in_force);
}

void report_builtin_seconds(Report& report, const Probe& probe) {
  constexpr std::string_view kTopic = "builtinSeconds";
  if (probe.answers.empty()) return report.unknown(kTopic, "not checked without the webhook");
  if (!probe.injected) {
    return report.unknown(
        kTopic, "not checked: that needs a dry run of creating a pod in namespace " + probe.ns);
  }
  std::string injected;
  bool matches = true;
  for (const auto key : kBuiltinTaints) {
    const auto match = first_match(*probe.injected, typical_taint(key));
    if (!match) continue;
    const auto& seconds = (*probe.injected)[*match].seconds;
    const std::string name(short_taint_name(key));
    const std::string value = seconds ? std::to_string(*seconds) : "never";
    injected += fmt::format("{}{}: {}", injected.empty() ? "" : ", ", name, value);
    matches = matches && value == probe.field(name);
  }
  if (injected.empty()) return report.fine(kTopic, "this API server injects no tolerations");
  if (matches) return report.fine(kTopic, fmt::format("matches the API server ({})", injected));
  report.problem(
      kTopic, fmt::format("the API server's tolerations are taken for authors' own, so the policy "
                          "has no effect. Put this in the policy: builtinSeconds: {{{}}}",
                          injected));
}

Selection widest_selection(Client& client, const ClusterOptions& cluster) {
  try {
    return {client, {.cluster = cluster, .all_namespaces = true}, {.nodes = false}};
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return {client, {.cluster = cluster}, {.nodes = false}};
  }
}

void report_pods(Report& report, const Selection& selection, const Installation& installation,
                 const std::optional<Policy>& policy) {
  size_t differ = 0;
  size_t held = 0;
  size_t unfinished = 0;
  size_t pending = 0;
  selection.pods().for_each([&](PodStore::Id id) {
    const Pod pod = selection.pods().get(id);
    if (pod.facts.terminating || pod.facts.finished) return;
    const NodeRef node = selection.node(pod.node);
    const State state = state_or_empty(pod.settings.state);
    const Situation situation = selection.situation(node);
    held += state.any_hold() ? 1 : 0;
    unfinished += state.move ? 1 : 0;
    pending += forecast(pod, state, situation) ? 1 : 0;
    if (!policy || state.move) return;
    const Plan plan = plan_by_policy(pod, node, installation.view(*policy, pod, situation), true);
    differ += plan.writes() ? 1 : 0;
  });
  report.fine("Pods", fmt::format("{} {}: {} pending eviction, {} held", selection.pods().size(),
                                  selection.ns().empty() ? "in all namespaces" : selection.where(),
                                  pending, held));
  const auto count = [&](std::string_view topic, size_t pods, std::string_view cure) {
    if (pods == 0) return report.fine(topic, "0 pods");
    report.problem(topic, fmt::format("{}; {}", counted(pods, "pod"), cure));
  };
  if (policy) count("Differ", differ, "see kubectl reprieve sync -A --dry-run");
  count("Unfinished", unfinished, "see kubectl reprieve schedule -A");
}

}  // namespace

int run_status(const StatusOptions& options) {
  Client client(load_cluster(options.cluster));
  const Installation installation(client, "");
  const Probe probe = installation.probe(options.cluster.ns);
  std::optional<Policy> policy;
  std::string no_policy;
  try {
    policy = installation.policy(options.policy, [&]() -> const Probe& { return probe; });
  } catch (const std::runtime_error& error) {
    if (!options.policy.file.empty()) throw;
    no_policy = error.what();
  }
  Report report;
  report_webhook(report, installation, probe);
  report_policy(report, probe, policy);
  if (no_policy.starts_with("ConfigMap ")) report.problem("Policy", no_policy);
  report_builtin_seconds(report, probe);
  report_pods(report, widest_selection(client, options.cluster), installation, policy);
  if (!policy) report.unknown("Differ", "not counted: " + no_policy);
  return report.status();
}

}  // namespace reprieve
