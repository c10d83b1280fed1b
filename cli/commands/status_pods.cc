#include "cli/commands/status_pods.h"

#include "cli/print/pause_report.h"
#include "control/inspect/guard_outlook.h"
#include "policy/admission/attention.h"
#include "policy/admission/pod_review.h"
#include "policy/model/authorship.h"

namespace reprieve {
namespace {

// A count, and the first few names.
class NamedPods {
 public:
  void add(const std::string& pod) {
    constexpr size_t kMostNames = 10;
    if (++count_ <= kMostNames) names_ += (names_.empty() ? "" : ", ") + pod;
    if (count_ == kMostNames + 1) names_ += ", ...";
  }
  bool empty() const { return count_ == 0; }
  std::string text(std::string_view what) const {
    return fmt::format("{}; {}: {}", counted(count_, "pod"), what, names_);
  }

 private:
  size_t count_ = 0;
  std::string names_;
};

// NAMESPACE/NAME of each. Nothing if the user may not list them.
std::optional<std::set<std::string>> daemon_sets(Client& client, const std::string& ns) {
  std::set<std::string> names;
  const auto keep = [&](Json object) {
    const Json metadata = object["metadata"];
    names.insert(metadata["namespace"].string() + '/' + metadata["name"].string());
  };
  const std::string scope = ns.empty() ? "" : "/namespaces/" + ns;
  if (!list_if_allowed(client, "/apis/apps/v1" + scope + "/daemonsets", keep)) return std::nullopt;
  return names;
}

struct PodTotals {
  size_t pending = 0;
  size_t held = 0;
  size_t audited = 0;  // And would differ if their rule were enforced.
  NamedPods changed;
  std::map<Attention, NamedPods> named;
};

PodTotals total_pods(Client& client, const Selection& selection, const PauseReport& pauses,
                     const Installation& installation, const std::optional<Policy>& policy) {
  PodTotals totals;
  const GuardOutlook outlook =
      pauses.guard_is_on() && policy ? GuardOutlook(client, installation, *policy) : GuardOutlook();
  std::optional<std::optional<std::set<std::string>>> owners;
  selection.pods().for_each([&](PodStore::Id id) {
    const LivePod pod = selection.pods().get(id);
    if (!pod.is_running()) return;
    const Situation situation = selection.situation(selection.node(pod.node));
    totals.held += pod.settings.state->any_hold() ? 1 : 0;
    const auto deadline = deadline_of(pod, situation);
    const bool paused = deadline && pauses.over(pod, situation.node, *deadline) != nullptr;
    totals.pending += deadline && !paused ? 1 : 0;
    const auto view = policy ? std::optional(installation.view(*policy, pod)) : std::nullopt;
    if (view && view->rule_for(pod, situation.node)->mode == Mode::kAudit) {
      const auto enforced = review_pod(pod, situation.node, *view, situation.now).enforced;
      totals.audited += enforced && enforced->tolerations != pod.settings.tolerations ? 1 : 0;
    }
    if (origin_of_hold(pod.settings) == Origin::kOperator || pod.settings.state->authored.times)
      totals.changed.add(pod.key());
    for (Attention why : attention_for(pod, view ? &*view : nullptr, situation)) {
      if (why == Attention::kOverdue && deadline &&
          (paused || outlook.budget_wait(pod, situation.node, *deadline) > situation.now))
        continue;
      if (why == Attention::kClaimsDaemonSet && pod.facts.owner_in_apps) {
        if (!owners) owners = daemon_sets(client, selection.ns());
        if (*owners && (*owners)->contains(pod.ns + '/' + pod.owner_name)) continue;
        if (*owners) why = Attention::kBeyondBounds;
      }
      totals.named[why].add(pod.key());
    }
  });
  for (const auto& [pod, why] : selection.unreadable())
    totals.named[Attention::kUnreadable].add(pod);
  return totals;
}

}  // namespace

Selection widest_selection(Client& client, const ClusterOptions& cluster) {
  try {
    return {client, {.cluster = cluster, .all_namespaces = true}, {.nodes = false}};
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return {client, {.cluster = cluster}, {.nodes = false}};
  }
}

void report_pods(StatusReport& report, Client& client, Selection& selection,
                 const Installation& installation, const std::optional<Policy>& policy) {
  using enum Attention;
  const PauseReport pauses(client, selection);
  pauses.add_to(report);
  selection.set_guarded(pauses.guard_is_on());
  PodTotals totals = total_pods(client, selection, pauses, installation, policy);
  report.fine("Pods", fmt::format("{} {}: {} pending eviction, {} held", selection.pods().size(),
                                  selection.ns().empty() ? "in all namespaces" : selection.where(),
                                  totals.pending, totals.held));
  const auto problem = [&](Attention why, std::string_view topic, std::string_view what) {
    if (!totals.named[why].empty()) report.problem(topic, totals.named[why].text(what));
  };
  const auto unknown = [&](Attention why, std::string_view topic, std::string_view what) {
    if (!totals.named[why].empty()) report.unknown(topic, totals.named[why].text(what));
  };
  if (policy && totals.named[kDiffers].empty()) report.fine("Differ", "0 pods");
  problem(kDiffers, "Differ", "see kubectl reprieve sync -A --dry-run");
  if (totals.audited > 0) {
    report.unknown("Audit", counted(totals.audited, "pod") +
                                " would change if enforced; see kubectl reprieve list -A");
  }
  if (!totals.changed.empty()) {
    report.unknown("Changed", totals.changed.text(
                                  "not as their authors had them, until kubectl reprieve undo"));
  }
  if (totals.named[kUnfinished].empty()) report.fine("Unfinished", "0 pods");
  problem(kUnfinished, "Unfinished", "see kubectl reprieve schedule -A");
  problem(kBeyondBounds, "Bounds",
          "outside min or max, by the verb reprieve or where admission could not stop it");
  unknown(kClaimsDaemonSet, "Bounds",
          "above max, and owned by a DaemonSet that could not be looked up");
  problem(kRestricted, "Restricted",
          "PodTolerationRestriction does not allow the time or the hold that was asked for");
  problem(
      kOverdue, "Overdue",
      "past the deadline and not evicted. If that lasts, taint their nodes again or delete them");
  unknown(kUnknownDeadline, "Deadline",
          "edited since the timer may have started, so only the controller knows it");
  problem(kUnreadable, "Unreadable", "Reprieve can neither judge nor hold them");
}

}  // namespace reprieve
