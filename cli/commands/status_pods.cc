// What `status` says of pods and workloads.

#include <fmt/format.h>

#include <map>

#include "cli/commands/status.h"
#include "report/pod_review.h"

namespace reprieve {
namespace {

void report_pods_aside(StatusReport& report, const CommandView& view, Surroundings& surroundings,
                       const std::string& sync, Rights& rights) {
  constexpr std::string_view kTopic = "Set aside";
  // A leader, even a new one, has taken a pod back within this time.
  constexpr Time kLeadersTurn = 30;
  std::map<std::optional<StaysAside>, SomeNames> by_reason;
  ClusterView earlier = view.get();
  earlier.now -= kLeadersTurn;
  for (const auto& [pod, why] : surroundings.pods_aside(earlier)) by_reason[why].add(pod);
  for (const auto& [why, pods] : by_reason) {
    if (!why) {
      report.unknown(kTopic, pods.text("why is not known"));
    } else if (why == StaysAside::kDue) {
      report.problem(kTopic, pods.text("nobody has taken them back; run " + sync +
                                       rights.note(Right::kPatchPods)));
    } else if (why == StaysAside::kSiblingNotReady) {
      report.unknown(kTopic, pods.text(explain(*why)));
    } else {
      report.fine(kTopic, pods.text(explain(*why)));
    }
  }
}

// That it is safe to uninstall, or what is still in the way.
void report_way_back(StatusReport& report, const CommandView& view, const PodTotals& pods) {
  constexpr std::string_view kTopic = "Uninstall";
  const ClusterView& cluster = view.get();
  const auto is_in_force = [](const Rule& rule) { return rule.mode != Mode::kAudit; };
  const auto rules = mapped(filtered(cluster.policy->rules(), is_in_force), &Rule::name);
  if (!rules.empty()) {
    return report.unknown(kTopic,
                          "not yet: rule {} is still in force. Take its mode out of the policy",
                          first_few(rules, 3));
  }
  if (!view.selection().ns().empty() || !cluster.unread.text().empty())
    return report.unknown(kTopic, "not checked: that needs the chart's operator role");

  bool is_safe = true;
  const auto wait_for = [&](const SomeNames& some, std::string_view what) {
    if (some.count > 0) report.unknown(kTopic, "not yet: " + some.text(what));
    is_safe = is_safe && some.count == 0;
  };
  for (const Pause& pause : *cluster.pauses) {
    if (!pause.in_force(cluster.now)) continue;
    is_safe = false;
    report.unknown(kTopic, "not yet: a Pause is in force. Run kubectl reprieve resume {}",
                   shell_word(pause.name));
  }
  wait_for(pods.with_policys_times,
           "not back at their authors' times. The reconciler or kubectl reprieve sync -A gives "
           "those back, once no timer would be brought forward");
  wait_for(pods.aside,
           "set aside. Wait until their nodes are well, or Kubernetes has evicted them");
  wait_for(pods.refused, "refused to Kubernetes. Wait until the guard has evicted them");
  if (!is_safe) return;
  report.fine(kTopic, "it is safe to uninstall");
  if (pods.held_by_people.count > 0)
    report.unknown(kTopic, pods.held_by_people.text(
                               "they would stay held, unless you run kubectl reprieve release"));
}

}  // namespace

void report_pods(StatusReport& report, const CommandView& view, const NodesByName& nodes,
                 Rights& rights, bool is_removed) {
  using enum Attention;
  const Selection& selection = view.selection();
  Surroundings surroundings(selection);
  const bool is_in_audit_mode = view.get().policy->defaults.withdraws && !is_removed;
  PodTotals totals = total_pods(view, nodes, surroundings, is_in_audit_mode);
  auto& named = totals.named;
  const std::string pods =
      fmt::format("{} {}", selection.pods().size(),
                  selection.ns().empty() ? "in all namespaces" : selection.where());
  // A user who may list only one namespace's pods is told of commands for that one.
  const std::string scope = selection.scope_flag();
  const std::string sync = "kubectl reprieve sync " + scope + (is_removed ? " --removed all" : "");
  if (totals.unknown > 0) {
    report.unknown("Pods",
                   "{}: {} held. Whether {} may be pending eviction is "
                   "unknown, since nodes could not be read",
                   pods, totals.held, counted(totals.unknown, "pod"));
  } else {
    report.fine("Pods", "{}: {} pending eviction, {} held", pods, totals.pending, totals.held);
  }
  const auto tell = [&](const StatusLines& lines, std::string_view topic, const SomeNames& some,
                        const std::string& what, Right needs = Right::kNone) {
    if (some.count > 0) lines(topic, some.text(what + rights.note(needs)));
  };
  tell(report.problem, "Down", totals.workloads_down,
       "no Ready replica, because of a failed node. Run kubectl reprieve schedule " + scope);
  report_pods_aside(report, view, surroundings, sync, rights);
  if (view.policy() != nullptr && named[kDiffers].count == 0) report.fine("Differ", "0 pods");
  tell(report.problem, "Differ", named[kDiffers], "see " + sync + " --dry-run", Right::kPatchPods);
  if (totals.audited > 0 && !is_removed) {
    report.unknown("Audit", counted(totals.audited, "pod") +
                                " would change if enforced; see kubectl reprieve list " + scope);
  }
  tell(report.unknown, "Changed", totals.changed,
       "not as their authors had them, until kubectl reprieve undo", Right::kPatchPods);
  tell(report.unknown, "Terminating", totals.awaiting_force,
       "on a silent node, until forceDeleteAfter removes each");
  for (const auto& [until, stuck] : totals.stuck)
    tell(report.problem, "Stuck", stuck,
         "Terminating on a failed node, and each is not replaced " + std::string(until),
         Right::kPatchNodes);
  tell(report.problem, "Overridden", named[kSetInVain],
       "their tolerations were edited after set, and no longer give the time that it asked for. "
       "If a controller or a syncer writes them, set the time in its source");
  if (named[kUnfinished].count == 0) report.fine("Unfinished", "0 pods");
  tell(report.problem, "Unfinished", named[kUnfinished],
       "their retimes were interrupted; run " + sync, Right::kPatchPods);
  tell(report.problem, "Bounds", named[kBeyondBounds],
       "outside min or max, by the verb reprieve or where admission could not stop it. Use "
       "kubectl reprieve undo, or set");
  tell(report.unknown, "Bounds", named[kClaimsDaemonSet],
       "above max, and owned by a DaemonSet that could not be looked up");
  tell(report.problem, "Restricted", named[kRestricted],
       "PodTolerationRestriction does not allow the time or the hold that was asked for. Widen "
       "the namespace's tolerationsWhitelist, or see kubectl reprieve explain");
  std::string if_overdue = "see kubectl reprieve schedule " + scope + ", or delete them";
  if (view.get().guard == GuardState::kOff) if_overdue = "run " + sync + " --removed guard";
  if (is_removed) if_overdue = "run " + sync;
  tell(report.problem, "Overdue", named[kOverdue],
       "past the deadline and not evicted. If that lasts, " + if_overdue, Right::kDeletePods);
  tell(report.unknown, "Deadline", named[kUnknownDeadline],
       "edited since the timer may have started, so only the controller knows it. kubectl "
       "reprieve set --from now gives a known one");
  tell(report.problem, "Unreadable", named[kUnreadable],
       "Reprieve can neither judge nor hold them. kubectl reprieve explain says why");
  if (is_in_audit_mode) report_way_back(report, view, totals);
}

}  // namespace reprieve
