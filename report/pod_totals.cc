// What `status` finds when it looks at every pod.

#include <fmt/format.h>

#include <map>
#include <set>

#include "policy/change/authorship.h"
#include "policy/guard/verdict.h"
#include "report/pod_outlook.h"
#include "report/pod_review.h"
#include "report/surroundings.h"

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

void add_way_back(PodTotals& totals, const LivePod& pod, const ClusterView& view,
                  const Situation& situation) {
  if (pod.aside) totals.aside.add(pod.key());
  if (pod.settings.state->held) totals.held_by_people.add(pod.key());
  const Plan plan = plan_by_policy(pod, view.policy_for(pod), situation, false);
  if (plan.writes() || plan.earlier) totals.with_policys_times.add(pod.key());
  if (view.guards(pod.ns) && may_be_forgotten(pod, view)) totals.refused.add(pod.key());
}

// `hit` has the workloads that a failed node has cost a pod.
SomeNames workloads_down(std::map<std::string, ReplicaCounts> hit, const CommandView& view,
                         const Fences& fences) {
  if (hit.empty()) return {};
  view.selection().pods().for_each([&](PodStore::Id, const LivePod& pod) {
    if (const auto found = hit.find(workload_key(pod)); found != hit.end())
      found->second.add({pod, view.get().node(pod.node).get(), fences});
  });
  SomeNames down{"workload"};
  for (const auto& [workload, replicas] : hit) {
    if (replicas.is_down()) down.add(workload);
  }
  return down;
}

}  // namespace

void SomeNames::add(const std::string& name) {
  constexpr size_t kMostNames = 10;
  if (++count <= kMostNames) first.push_back(name);
}

std::string SomeNames::text(std::string_view what) const {
  return fmt::format("{}; {}: {}{}", counted(count, noun), what, joined(first),
                     count > first.size() ? ", ..." : "");
}

Selection widest_selection(const Caller& caller, const ClusterOptions& cluster) {
  const auto select = [&](bool everywhere) {
    return Selection(caller, {.cluster = cluster, .all_namespaces = everywhere}, {.nodes = false});
  };
  auto widest = unless_forbidden([&] { return select(true); });
  return widest ? *std::move(widest) : select(false);
}

bool may_be_forgotten(const LivePod& pod, const ClusterView& view) {
  const NodeRef node = view.node(pod.node);
  if (!node || pod.facts.terminating || pod.ns == kUnguardedNamespace) return false;
  const auto deadline = deadline_of(pod, view.situation_of(pod, node.get()));
  return deadline && (deadline->earliest <= view.now || pod.status.proof != 0);
}

PodTotals total_pods(const CommandView& view, const NodesByName& nodes, Surroundings& surroundings,
                     bool with_way_back) {
  const Selection& selection = view.selection();
  PodTotals totals;
  Fences fences;
  for (const auto& [name, node] : nodes) fences.node_changed(name, node.get());
  std::map<std::string, ReplicaCounts> hit;
  std::optional<std::optional<std::set<std::string>>> owners;
  selection.pods().for_each([&](PodStore::Id, const LivePod& pod) {
    const Verdict found = verdict(pod, view.get());
    if (found.way == Verdict::Way::kByForce) {
      totals.awaiting_force.add(pod.key() + (found.pause != nullptr
                                                 ? " after Pause " + found.pause->name
                                                 : " at " + format_time(found.due)));
    } else if (pod.facts.terminating && keeps_pods_terminating(found.node.get()) &&
               waits(surroundings.succession_of(pod))) {
      totals.stuck[end_of_being_stuck(*found.node)].add(pod.key());
    }
    if (ReplicaCounts(pod, found.node.get(), fences).hit > 0) hit[workload_key(pod)];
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
    if (with_way_back) add_way_back(totals, pod, view.get(), situation);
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
  totals.workloads_down = workloads_down(std::move(hit), view, fences);
  return totals;
}

}  // namespace reprieve
