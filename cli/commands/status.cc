#include "cli/commands/status.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "policy/guard/auto_pause.h"
#include "policy/model/labels.h"
#include "policy/rules/policy.h"
#include "report/command_view.h"
#include "report/pod_review.h"

namespace reprieve {
namespace {

void report_webhook(StatusReport& report, const Installation& installation, const Probe& probe) {
  constexpr std::string_view kTopic = "Webhook";
  if (probe.refused && installation.registered() != false) {
    return report.unknown(
        kTopic,
        "not checked: RBAC or another admission policy refused a dry run in namespace {}: {}",
        probe.ns, probe.error);
  }
  if (!probe.error.empty() && !probe.refused) {
    return report.problem(kTopic, "a dry run in namespace {} failed: {}. {}", probe.ns, probe.error,
                          kLookAtReplicas);
  }
  if (probe.answers.empty() && installation.registered() == false) {
    return report.problem(kTopic,
                          "it is not registered, so pods get the API server's own times. To put it "
                          "back, run helm upgrade --install");
  }
  if (probe.answers.empty()) {
    return report.problem(kTopic,
                          "no answer in namespace {}: it is down or leaves that namespace out, so "
                          "pods get the API server's own times. {}",
                          probe.ns, kLookAtReplicas);
  }
  for (const char* hook : {"mutate", "validate"}) {
    if (!probe.answers.contains(hook))
      return report.problem(
          kTopic, "/{} did not answer. If its configuration was deleted, run helm upgrade", hook);
  }
  report.fine(kTopic, "version {} answers for pods in namespace {}; the reconciler is {}",
              probe.field("version"), probe.ns, probe.field("reconcile") == "true" ? "on" : "off");
}

void report_policy(StatusReport& report, const Probe& probe, const std::optional<Policy>& stored) {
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
        kTopic, "{}, but the text that was read is {}. If that lasts, the replicas' logs say why",
        in_force, stored->hash);
  }
  report.fine(kTopic, in_force);
}

void report_builtin_seconds(StatusReport& report, const Probe& probe) {
  constexpr std::string_view kTopic = "builtinSeconds";
  if (probe.answers.empty()) return report.unknown(kTopic, "not checked without the webhook");
  if (!probe.injected) {
    return report.unknown(
        kTopic, "not checked: that needs a dry run of creating a pod in namespace " + probe.ns);
  }
  std::vector<std::string> injected;
  bool matches = true;
  for (const auto key : kBuiltinTaints) {
    const auto match = first_match(*probe.injected, typical_taint(key));
    if (!match) continue;
    const auto& seconds = (*probe.injected)[*match].seconds;
    const std::string name(short_taint_name(key));
    const std::string value = seconds ? std::to_string(*seconds) : "never";
    injected.push_back(fmt::format("{}: {}", name, value));
    matches = matches && value == probe.field(name);
  }
  if (injected.empty()) return report.fine(kTopic, "this API server injects no tolerations");
  if (matches) return report.fine(kTopic, "matches the API server ({})", joined(injected));
  report.problem(kTopic,
                 "the API server's tolerations are taken for authors' own, so the policy "
                 "has no effect. Put this in the policy: builtinSeconds: {{{}}}",
                 joined(injected));
}

void report_policy_warnings(StatusReport& report, const Policy& policy) {
  Findings found = find_policy_warnings(policy);
  cap_findings(found);
  for (const Finding& finding : found) report.unknown("Policy", finding.message());
  if (!policy.holds_any()) return;
  auto rules = mapped(filtered(policy.rules(), &Rule::hold), &Rule::name);
  if (policy.defaults.hold) rules.insert(rules.begin(), "defaults");
  report.unknown("Hold", "the policy has hold: true, so no pod leaves a failed node under " +
                             joined(rules) + ". Take it out when the outage is over");
}

void report_unsent(StatusReport& report, const Installation& installation, const Policy& policy) {
  for (const std::string& ns : installation.covered_but_not_sent(policy)) {
    report.unknown("Namespaces", "the policy covers {}, but its pods are not sent to the webhook{}",
                   ns,
                   ns == "kube-system" ? ". Set the chart's webhook.kubeSystem"
                                       : ". Take it out of the rule, or of the chart's exclusions");
  }
}

void report_auto_pauses(StatusReport& report, const NodesByName& nodes, const Policy& policy) {
  for (const AutoPause& rule : policy.guard.auto_pauses) {
    std::vector<std::string> needs;
    if (!rule.per.empty()) needs.push_back("has the label " + rule.per);
    if (!rule.node_selector.empty())
      needs.push_back("matches " + selector_syntax(rule.node_selector));
    if (needs.empty() || std::ranges::any_of(nodes, [&](auto& each) {
          return group_of(*each.second, rule).has_value();
        }))
      continue;
    // A pool that a selector names may be scaled to zero for now.
    (rule.node_selector.empty() ? report.problem : report.unknown)(
        "autoPause", "rule {} pauses nothing: no node {}. Label the nodes, or correct the rule",
        rule.name, joined(needs, " and "));
  }
}

// A workload that has grown creates as many pods, and still has them.
void report_recreations(StatusReport& report, const Probe& probe, const PodStore& pods) {
  for (const auto& [controller, creations] : probe.creations) {
    int64_t present = 0;
    pods.for_each([&, &key = controller](PodStore::Id id) {
      present += workload_key(pods.get(id)) == key ? 1 : 0;
    });
    if (creations <= present) continue;
    report.unknown("Recreated",
                   "{} has created the same pod {} times lately, perhaps because Reprieve "
                   "changes it. See \"Operators\" in docs/tasks/recipes.md",
                   controller, creations);
  }
}

// Nothing checks a Pause that comes from Git, and a typing mistake in it covers no pod.
void report_empty_pauses(StatusReport& report, Client& client, const ClusterView& view) {
  for (const Pause& pause : *view.pauses) {
    if (pause.is_over(view.now) || !pause.group.empty()) continue;
    const auto parts = unless_forbidden([&] { return unmatched_parts(client, pause.scope); });
    if (!parts || parts->empty()) continue;
    report.problem("Pause", "{} covers less than it seems to: {}. Correct it, or delete it",
                   pause.name, first_few(*parts, 3));
  }
}

// `ns` is the namespace that the user gave, or empty.
Probe probe_patiently(const Installation& installation, const Selection& selection,
                      const std::string& ns) {
  constexpr size_t kMostNamespaces = 4;
  const auto give_up = Clock::now() + std::chrono::seconds(8);
  Probe probe = installation.probe(ns);
  // An operator may patch pods and not create them, so the dry run needs a namespace with a pod.
  std::set<std::string> tried{probe.ns};
  selection.pods().for_each([&](PodStore::Id id) {
    if (!ns.empty() || !probe.refused || tried.size() == kMostNamespaces) return;
    const LivePod pod = selection.pods().get(id);
    if (installation.is_sent(pod.ns) && tried.insert(pod.ns).second)
      probe = installation.probe(pod.ns);
  });
  // Just after a rollout, the Service may have no route to the replicas yet.
  const bool should_answer = installation.registered() == true && installation.is_sent(probe.ns);
  while (should_answer && probe.answers.size() < 2 && !probe.refused && Clock::now() < give_up) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    probe = installation.probe(probe.ns);
  }
  return probe;
}

void report_all(StatusReport& report, const ViewOptions& options) {
  Client client(load_cluster(options.select.cluster));
  const Selection selection = widest_selection(caller_of(client), options.select.cluster);
  CommandView view(selection, "");
  const Installation& installation = view.read_installation();
  const Probe probe = probe_patiently(installation, selection, options.select.cluster.ns);
  std::optional<Policy> policy;
  std::string no_policy;
  bool is_broken = false;
  try {
    policy = installation.policy(options.policy, [&]() -> const Probe& { return probe; });
  } catch (const std::runtime_error& error) {
    if (!options.policy.file.empty()) throw;
    no_policy = error.what();
    is_broken = dynamic_cast<const BrokenPolicy*>(&error) != nullptr;
  }
  report_webhook(report, installation, probe);
  report_policy(report, probe, policy);
  if (is_broken)
    report.problem("Policy", no_policy + ". No new replica can start until you mend that");
  if (policy) report_policy_warnings(report, *policy);
  report_builtin_seconds(report, probe);
  if (policy) report_unsent(report, installation, *policy);
  report_recreations(report, probe, selection.pods());
  const auto nodes = selection.every_node();
  if (policy && nodes) report_auto_pauses(report, *nodes, *policy);
  Rights rights(client, selection.ns());
  if (nodes) report_fences(report, *nodes, rights);
  if (!nodes) report.unknown("Fences", "not checked: that needs the right to list nodes");
  const bool is_removed = !policy && installation.registered() == false && probe.answers.empty();
  view.use_policy(is_removed ? withdrawn_policy() : policy);
  view.read_guard();
  report_guard(report, view, rights);
  report_empty_pauses(report, client, view.get());
  report_pods(report, view, nodes.value_or(NodesByName()), rights, is_removed);
  if (view.policy() == nullptr) report.unknown("Differ", "not counted: " + no_policy);
}

}  // namespace

int run_status(const ViewOptions& options) {
  JsonOutput json(options.output);
  std::vector<JsonValue> checks;
  const auto lines = [&](Colour colour, const char* mark, const char* result) {
    return StatusLines{[&, colour, mark, result](std::string_view topic, const std::string& text) {
      if (!json)
        fmt::print("{} {:15} {}\n", paint(colour, fmt::format("{:7}", mark)), topic,
                   printable(text));
      checks.push_back({{"topic", topic}, {"result", result}, {"message", text}});
    }};
  };
  StatusReport report{lines(Colour::kGreen, "ok", "ok"), lines(Colour::kYellow, "?", "unknown"),
                      lines(Colour::kRed, "PROBLEM", "problem")};
  report_all(report, options);
  const bool is_fine =
      std::ranges::none_of(checks, [](auto& each) { return each["result"] == "problem"; });
  json.members({{"ok", is_fine}});
  json.list("checks", checks, std::identity());
  json.end();
  return is_fine ? kExitFine : kExitFindings;
}

}  // namespace reprieve
