// What `status` says of the guard, its pauses and its fences.

#include <algorithm>

#include "cli/commands/status.h"
#include "report/command_view.h"

namespace reprieve {
namespace {

void report_gate(StatusReport& report, const GuardHealth& health, Rights& rights) {
  constexpr std::string_view kTopic = "Gate";
  if (health.controller_has_own_identity == false) {
    report.problem(
        kTopic,
        "it cannot work, and no pause holds: the controllers share one identity, as there is no "
        "ServiceAccount kube-system/node-controller. Use kubectl reprieve hold{}",
        rights.note(Right::kPatchPods));
  } else if (health.gate_is_registered == false && health.api_server_enforces == true) {
    report.problem(kTopic,
                   "it is not registered, so a pod may still be evicted after its pause ends. Run "
                   "helm upgrade");
  } else if (health.gate_is_registered == false) {
    report.problem(
        kTopic,
        "it is not registered, so no pause holds. Run helm upgrade, or use kubectl reprieve hold{}",
        rights.note(Right::kPatchPods));
  } else if (!health.gate_is_registered || !health.controller_has_own_identity ||
             !health.api_server_enforces) {
    report.unknown(kTopic,
                   "not checked: that needs the rights of the chart's viewer or operator role");
  } else if (*health.api_server_enforces) {
    report.fine(kTopic, "it is registered, and the API server enforces pauses too");
  } else {
    report.unknown(kTopic,
                   "only the gate enforces a pause, since its admission policy is not bound. Run "
                   "helm upgrade");
  }
}

// A setting of the policy that only the gate upholds. Empty if it has none.
std::string_view setting_for_gate(const Policy& policy) {
  const auto respects_budgets = [](const Rule& rule) {
    return rule.mode != Mode::kAudit && rule.respect_budgets_for > EvictAfter(0);
  };
  if (respects_budgets(policy.defaults) || std::ranges::any_of(policy.rules(), respects_budgets))
    return "respectBudgetsFor";
  return policy.guard.auto_pauses.empty() || policy.defaults.mode == Mode::kAudit ? ""
                                                                                  : "autoPause";
}

}  // namespace

void report_guard_health(StatusReport& report, const GuardHealth& health, Rights& rights) {
  constexpr std::string_view kTopic = "Evictor";
  report_gate(report, health, rights);
  if (!health.has_leader) {
    report.unknown(kTopic,
                   "its Lease was not read: that needs the chart's viewer or operator role");
  } else if (!*health.has_leader) {
    report.problem(kTopic,
                   "no replica leads, so no pause runs out and no refused pod is evicted. {}",
                   kLookAtReplicas);
  } else if (!health.leaders_trouble.empty()) {
    report.problem(kTopic, "a replica leads, but is failing: {}. {}", health.leaders_trouble,
                   kLookAtReplicas);
  } else {
    report.fine(kTopic, "a replica leads");
  }
}

void report_guard(StatusReport& report, const CommandView& view, Rights& rights) {
  if (view.get().guard == GuardState::kOff) return report.fine("Guard", "it is off");
  if (view.get().unread.pauses) report.unknown("Guard", "it is on, but Pauses could not be listed");
  const GuardHealth health = read_guard_health(view.selection().caller().api);
  report_guard_health(report, health, rights);
  if (const auto setting = setting_for_gate(*view.get().policy);
      health.gate_fails_open && !setting.empty()) {
    report.unknown("Gate",
                   "it fails open, so when a replica's node is cut off, pods can be evicted in "
                   "spite of the policy's {}. Take guard.failurePolicy out of the chart's values",
                   setting);
  }
  const Time now = view.get().now;
  for (const auto& [pause, behind] : pauses_in_force(view))
    report.fine("Pause", "{}; {} waiting", describe(pause, now), counted(behind.due, "pod"));
  for (const Pause& pause : *view.get().pauses) {
    if (pause.is_scheduled(now)) report.fine("Pause", describe(pause, now));
    if (!pause.flaw.empty() && !pause.is_over(now))
      report.problem("Pause",
                     pause.name + " covers more than it says: " + pause.flaw + ". Correct it");
    if (pause.is_edited_in_vain(now)) {
      report.problem("Pause",
                     "{} ended at {} and was edited since, but pauses nothing. "
                     "Make one with another name{}",
                     pause.name, format_time(pause.end_by(now)), rights.note(Right::kCreatePauses));
    }
  }
}

void report_fences(StatusReport& report, const NodesByName& nodes, Rights& rights) {
  const auto some_nodes = [](const auto& names) { return first_few(names, 10, " "); };
  constexpr std::string_view kTopic = "Fences";
  std::vector<std::string> off;
  std::vector<std::string> back;
  std::vector<std::string> reporting;
  std::vector<std::string> silent;
  for (const auto& [name, node] : nodes) {
    if (node->is_tainted_silent()) silent.push_back(name);
    if (!node->has_taint(kOutOfService)) continue;
    if (node->ready == Node::Ready::kTrue) {
      back.push_back(name);
    } else {
      (node->ready == Node::Ready::kFalse ? reporting : off).push_back(name);
    }
  }
  if (!silent.empty()) {
    report.unknown("Silent",
                   "closed to new pods until heard or marked. If no replica "
                   "leads, run kubectl taint node {} {}-{}",
                   some_nodes(silent), kSilentTaint, rights.note(Right::kPatchNodes));
  }
  if (!off.empty()) report.fine(kTopic, "out of service, and not Ready: " + some_nodes(off));
  if (!reporting.empty()) {
    report.unknown(kTopic,
                   "out of service, with a kubelet that reports NotReady. If it is "
                   "back and waits for its network's pod, run kubectl reprieve unfence {}{}",
                   some_nodes(reporting), rights.note(Right::kPatchNodes));
  }
  if (back.empty()) return;
  report.problem(kTopic,
                 "{} Ready again and still fenced, so no pod runs there. Run "
                 "kubectl reprieve unfence {}{}",
                 counted(back.size(), "node"), some_nodes(back), rights.note(Right::kPatchNodes));
}

}  // namespace reprieve
