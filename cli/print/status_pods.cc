#include "cli/print/status_pods.h"

#include "control/inspect/pod_totals.h"
#include "control/inspect/spare_outlook.h"

namespace reprieve {
namespace {

void report_pods_aside(StatusReport& report, const CommandView& view, const std::string& sync,
                       Rights& rights) {
  constexpr std::string_view kTopic = "Set aside";
  // A leader, even a new one, has taken a pod back within this time.
  constexpr Time kLeadersTurn = 30;
  std::map<std::optional<StaysAside>, NamedPods> by_reason;
  SpareOutlook spares(view.selection(), view.get());
  for (const auto& [pod, why] : spares.pods_aside(view.get().now - kLeadersTurn))
    by_reason[why].add(pod);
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

}  // namespace

void report_pods(StatusReport& report, const CommandView& view, Rights& rights, bool is_removed) {
  using enum Attention;
  const Selection& selection = view.selection();
  PodTotals totals = total_pods(view);
  const std::string pods =
      fmt::format("{} {}", selection.pods().size(),
                  selection.ns().empty() ? "in all namespaces" : selection.where());
  // A user who may list only one namespace's pods is told of commands for that one.
  const std::string scope = selection.ns().empty() ? "-A" : "-n " + selection.ns();
  const std::string sync = "kubectl reprieve sync " + scope + (is_removed ? " --removed all" : "");
  if (totals.unknown > 0) {
    report.unknown("Pods", fmt::format("{}: {} held. Whether {} may be pending eviction is "
                                       "unknown, since nodes could not be read",
                                       pods, totals.held, counted(totals.unknown, "pod")));
  } else {
    report.fine("Pods",
                fmt::format("{}: {} pending eviction, {} held", pods, totals.pending, totals.held));
  }
  report_pods_aside(report, view, sync, rights);
  const auto problem = [&](Attention why, std::string_view topic, const std::string& what,
                           Right needs = Right::kNone) {
    if (totals.named[why].count > 0)
      report.problem(topic, totals.named[why].text(what + rights.note(needs)));
  };
  const auto unknown = [&](Attention why, std::string_view topic, std::string_view what) {
    if (totals.named[why].count > 0) report.unknown(topic, totals.named[why].text(what));
  };
  if (view.policy() != nullptr && totals.named[kDiffers].count == 0)
    report.fine("Differ", "0 pods");
  problem(kDiffers, "Differ", "see " + sync + " --dry-run", Right::kPatchPods);
  if (totals.audited > 0 && !is_removed) {
    report.unknown("Audit", counted(totals.audited, "pod") +
                                " would change if enforced; see kubectl reprieve list " + scope);
  }
  if (totals.changed.count > 0) {
    report.unknown("Changed", totals.changed.text(
                                  "not as their authors had them, until kubectl reprieve undo" +
                                  rights.note(Right::kPatchPods)));
  }
  if (totals.awaiting_force.count > 0) {
    report.unknown("Terminating", totals.awaiting_force.text(
                                      "on a silent node, until forceDeleteAfter removes each"));
  }
  if (totals.stuck.count > 0) {
    report.problem("Stuck",
                   totals.stuck.text("Terminating on a failed node, and not replaced until that is "
                                     "back or is fenced with kubectl reprieve fence" +
                                     rights.note(Right::kPatchNodes)));
  }
  if (totals.named[kUnfinished].count == 0) report.fine("Unfinished", "0 pods");
  problem(kUnfinished, "Unfinished", "their retimes were interrupted; run " + sync,
          Right::kPatchPods);
  problem(kBeyondBounds, "Bounds",
          "outside min or max, by the verb reprieve or where admission could not stop it. Use "
          "kubectl reprieve undo, or set");
  unknown(kClaimsDaemonSet, "Bounds",
          "above max, and owned by a DaemonSet that could not be looked up");
  problem(kRestricted, "Restricted",
          "PodTolerationRestriction does not allow the time or the hold that was asked for. Widen "
          "the namespace's tolerationsWhitelist, or see kubectl reprieve explain");
  problem(kOverdue, "Overdue",
          "past the deadline and not evicted. If that lasts, " +
              (is_removed ? "run " + sync
               : view.get().guard == GuardState::kOff
                   ? "run " + sync + " --removed guard"
                   : "see kubectl reprieve schedule " + scope + ", or delete them"),
          Right::kDeletePods);
  unknown(kUnknownDeadline, "Deadline",
          "edited since the timer may have started, so only the controller knows it. kubectl "
          "reprieve set --from now gives a known one");
  problem(kUnreadable, "Unreadable",
          "Reprieve can neither judge nor hold them. kubectl reprieve explain says why");
}

}  // namespace reprieve
