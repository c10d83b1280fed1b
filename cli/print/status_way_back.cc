#include "cli/print/status_way_back.h"

#include "base/first_few.h"
#include "control/inspect/pod_totals.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

struct PodsInTheWay {
  NamedPods with_policys_times;
  NamedPods aside;
  NamedPods refused;
  NamedPods held;
};

PodsInTheWay find_pods_in_the_way(const CommandView& view) {
  PodsInTheWay found;
  const ClusterView& cluster = view.get();
  const PodStore& pods = view.selection().pods();
  pods.for_each([&](PodStore::Id id) {
    const LivePod pod = pods.get(id);
    if (!pod.is_running()) return;
    if (pod.aside) found.aside.add(pod.key());
    if (pod.settings.state->held) found.held.add(pod.key());
    const NodeRef node = cluster.node(pod.node);
    const Situation situation = view.situation_of(pod, node);
    const Plan plan = plan_by_policy(pod, cluster.policy_for(pod), situation, false);
    if (plan.writes() || plan.earlier) found.with_policys_times.add(pod.key());
    const auto deadline = deadline_of(pod, situation);
    if (deadline && cluster.covers(pod) &&
        (pod.status.proof != 0 || deadline->overdue(cluster.now)))
      found.refused.add(pod.key());
  });
  return found;
}

}  // namespace

void report_way_back(StatusReport& report, const CommandView& view) {
  constexpr std::string_view kTopic = "Uninstall";
  const ClusterView& cluster = view.get();
  std::vector<std::string> rules;
  for (const Rule& rule : cluster.policy->rules()) {
    if (rule.mode != Mode::kAudit) rules.push_back(rule.name);
  }
  if (!rules.empty()) {
    return report.unknown(
        kTopic, fmt::format("not yet: rule {} is still in force. Take its mode out of the policy",
                            first_few(rules, 3)));
  }
  if (!view.selection().ns().empty() || !cluster.unread.text().empty())
    return report.unknown(kTopic, "not checked: that needs the chart's operator role");

  bool is_safe = true;
  const auto wait_for = [&](const NamedPods& pods, std::string_view what) {
    if (pods.count > 0) report.unknown(kTopic, "not yet: " + pods.text(what));
    is_safe = is_safe && pods.count == 0;
  };
  for (const Pause& pause : *cluster.pauses) {
    if (!pause.in_force(cluster.now)) continue;
    is_safe = false;
    report.unknown(kTopic,
                   fmt::format("not yet: a Pause is in force. Run kubectl reprieve resume {}",
                               shell_word(pause.name)));
  }
  const PodsInTheWay pods = find_pods_in_the_way(view);
  wait_for(pods.with_policys_times,
           "not back at their authors' times. The reconciler or kubectl reprieve sync -A gives "
           "those back, once no timer would be brought forward");
  wait_for(pods.aside,
           "set aside. Wait until their nodes are well, or Kubernetes has evicted them");
  wait_for(pods.refused, "refused to Kubernetes. Wait until the guard has evicted them");
  if (!is_safe) return;
  report.fine(kTopic, "it is safe to uninstall");
  if (pods.held.count > 0)
    report.unknown(kTopic,
                   pods.held.text("they would stay held, unless you run kubectl reprieve release"));
}

}  // namespace reprieve
