#include "control/inspect/pod_totals.h"

#include <fmt/format.h>

#include "control/inspect/claims_and_budgets.h"
#include "policy/admission/concerns.h"
#include "policy/admission/pod_review.h"
#include "policy/change/authorship.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

// NAMESPACE/NAME of each. Nothing if the user may not list them.
std::optional<std::set<std::string>> daemon_sets(const Selection& selection) {
  std::set<std::string> names;
  const auto keep = [&](Json object) { names.insert(key_in(object["metadata"])); };
  if (!list_if_allowed(selection.caller(), group_path("apps/v1", "daemonsets", selection.ns()),
                       keep))
    return std::nullopt;
  return names;
}

}  // namespace

void NamedPods::add(const std::string& pod) {
  constexpr size_t kMostNames = 10;
  if (++count <= kMostNames) names += (names.empty() ? "" : ", ") + pod;
  if (count == kMostNames + 1) names += ", ...";
}

std::string NamedPods::text(std::string_view what) const {
  return fmt::format("{} pod{}; {}: {}", count, count == 1 ? "" : "s", what, names);
}

Selection widest_selection(const Caller& caller, const ClusterOptions& cluster) {
  try {
    return {caller, {.cluster = cluster, .all_namespaces = true}, {.nodes = false}};
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return {caller, {.cluster = cluster}, {.nodes = false}};
  }
}

PodTotals total_pods(const CommandView& view) {
  const Selection& selection = view.selection();
  PodTotals totals;
  Volumes volumes(selection);
  std::optional<std::optional<std::set<std::string>>> owners;
  selection.pods().for_each([&](PodStore::Id id) {
    const LivePod pod = selection.pods().get(id);
    const Verdict found = verdict(pod, view.get());
    if (found.way == Verdict::Way::kByForce) {
      totals.awaiting_force.add(pod.key() + (found.pause != nullptr
                                                 ? " after Pause " + found.pause->name
                                                 : " at " + format_time(found.due)));
    } else if (is_stuck(pod, found.node.get(), [&] { return volumes.has_single_attach(pod); })) {
      totals.stuck.add(pod.key());
    }
    if (!pod.is_running()) return;
    const Situation situation = view.situation_of(pod, found.node);
    totals.held += pod.settings.state->any_hold() ? 1 : 0;
    totals.pending += found.will_be_evicted() ? 1 : 0;
    totals.unknown += found.kind == Verdict::Kind::kUnknown ? 1 : 0;
    const PolicyView policy = view.get().policy_for(pod);
    const bool has_policy = view.policy() != nullptr;
    if (has_policy && policy.rule_for(pod, situation.node)->mode == Mode::kAudit) {
      const auto enforced = review_pod(pod, situation.node, policy, situation.now).enforced;
      totals.audited += enforced && enforced->tolerations != pod.settings.tolerations ? 1 : 0;
    }
    if (origin_of_hold(pod.settings) == Origin::kOperator || pod.settings.state->authored.times)
      totals.changed.add(pod.key());
    const bool may_stay =
        !found.deadline || found.pause != nullptr || found.budgets_until > situation.now;
    for (Attention why : attention_for(pod, has_policy ? &policy : nullptr, situation)) {
      if (why == Attention::kOverdue && may_stay) continue;
      if (why == Attention::kClaimsDaemonSet && pod.facts.owner_in_apps) {
        if (!owners) owners = daemon_sets(selection);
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

}  // namespace reprieve
