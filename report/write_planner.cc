#include "report/write_planner.h"

#include <algorithm>
#include <array>
#include <functional>

#include "control/guard/gate.h"
#include "policy/change/policy_plan.h"

namespace reprieve {
namespace {

void require_reconciler(const Installation& installation, const std::string& ns) {
  const Probe probe = installation.probe(ns);
  if (probe.field("reconcile") == "true") return;
  throw InputError(std::string("--no-wait leaves timers for the reconciler to set, but ") +
                   (probe.answers.empty() ? "the webhook does not answer" : "that is off") +
                   ". Run set without it");
}

// Otherwise Reprieve would undo the command's work.
void require_removal(Removed removed, const Installation& installation, Api& api) {
  if (removed == Removed::kAll && installation.registered() == true)
    throw InputError(
        "--removed: Reprieve is still registered. Put mode: audit into its policy instead");
  if (find_gate(api) || api_server_enforces_pauses(api))
    throw InputError("--removed: the guard is still registered. Run sync without that flag");
}

}  // namespace

std::string_view WriteRequest::name() const {
  constexpr std::array<std::string_view, 5> kNames{"hold", "release", "set", "sync",
                                                   LastChange::kUndo};
  return kNames.at(static_cast<size_t>(kind));
}

WritePlanner::WritePlanner(const Caller& caller, const SelectOptions& select, WriteRequest request)
    : request_(std::move(request)),
      selection_(caller, select, {.nodes = request_.kind >= WriteRequest::Kind::kSet}),
      view_(selection_) {
  using enum WriteRequest::Kind;
  // These two are needed most when much else is down, so they read no more.
  if (request_.kind == kHold || request_.kind == kRelease) return;
  if (request_.removed != Removed::kNothing) {
    require_removal(request_.removed, view_.read_installation(), caller.api);
    view_.use_policy(withdrawn_policy());
    return;
  }
  if (request_.set.hand_over) require_reconciler(view_.read_installation(), selection_.ns());
  if (request_.kind == kSync) view_.read_policy(request_.policy);
  if (request_.kind == kUndo)
    view_.read_policy_if_any(request_.policy, "records are not checked against the policy's max");
  view_.read_guard();
}

Plan WritePlanner::plan(const LivePod& pod, const NodeRef& node) const {
  using enum WriteRequest::Kind;
  const Situation situation = view_.situation_of(pod, node);
  if (request_.kind == kHold) return plan_hold(pod, situation);
  if (request_.kind == kRelease) return plan_release(pod, situation);
  if (request_.kind == kSet) return plan_set(pod, request_.set, situation);
  if (request_.removed == Removed::kGuard) return plan_finish(pod, situation);

  const UndoTerms undo{.allow_earlier = request_.allow_earlier};
  const PolicyView policy = view().policy_for(pod);
  Plan planned = [&] {
    if (request_.kind == kSync) return plan_by_policy(pod, policy, situation, undo.allow_earlier);
    if (view_.policy() == nullptr) return plan_undo(pod, undo, situation);
    return plan_undo_under(pod, policy, undo, situation);
  }();
  if (planned.earlier && !planned.writes()) {
    const bool withdraws = request_.kind == kSync && policy.rule_for(pod, node.get())->withdraws;
    if (withdraws) planned.kind = Plan::Kind::kLeftAlone;
    planned.note +=
        withdraws ? "; run this again when its node is well" : "; give --allow-earlier for that";
  }
  return planned;
}

std::vector<WritePlanner::Change> WritePlanner::plan_all(
    const std::function<void(PodStore::Id, LivePod, const Plan&)>& visit) const {
  std::vector<Change> changes;
  selection_.pods().for_each([&](PodStore::Id id, LivePod pod) {
    const Plan planned = plan(pod, selection_.node(pod.node));
    const auto& had = planned.old_deadline;
    const Time last = planned.new_deadline ? INT64_MAX - 1 : INT64_MAX;
    if (planned.writes()) changes.push_back({had ? had->nominal : last, id, had.has_value()});
    visit(id, std::move(pod), planned);
  });
  std::ranges::stable_sort(changes, {}, &Change::order);
  return changes;
}

PlanPod WritePlanner::plan_to_write(LastChange signature) const {
  return [this, signature = std::move(signature)](const LivePod& pod, const NodeRef& node,
                                                  PlanFor aim) {
    if (aim == PlanFor::kFinishing) return plan_finish(pod, view_.situation_of(pod, node));
    if (selection_.still_selects(pod)) return signed_plan(plan(pod, node), pod, signature);
    return Plan{.kind = Plan::Kind::kLeftAlone,
                .note = "it has changed, and is no longer selected"};
  };
}

}  // namespace reprieve
