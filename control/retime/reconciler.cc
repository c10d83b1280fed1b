#include "control/retime/reconciler.h"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr int kLookedAtInOneTurn = 200;
// A retime is taken for abandoned when it is this old and no one else has taken a step for as long.
constexpr Time kAbandonedAfter = 15;
constexpr Time kAbandonedWhateverElse = 300;

}  // namespace

Reconciler::Reconciler(LeaderView& leader, FairMutex& mutex, Tell tell)
    : Listener(leader.cache), leader_(leader), mutex_(mutex), tell_(std::move(tell)) {}

bool Reconciler::step() {
  int looked_at = 0;
  if (cache().complete()) {
    const Clock::time_point now = leader_.workers.instant();
    if (auto policy = leader_.current().policy; policy != policy_) {
      policy_ = std::move(policy);
      refused_.clear();
      cache().pods().for_each([&](Id id) {
        queue_.forgive(id);
        pod_affected(id);
      });
    }
    for (; looked_at < kLookedAtInOneTurn; ++looked_at) {
      const auto id = queue_.next_to_look_at(now);
      if (!id) break;
      look_at(*id, now);
    }
    while (retimer_.has_room()) {
      const auto due = queue_.next_to_change(now, policy_->earlier_per_minute);
      if (!due) break;
      change(*due);
    }
  }
  retimer_.step();
  return looked_at == kLookedAtInOneTurn;
}

void Reconciler::change(ReconcileQueue::Due due) {
  LivePod pod = cache().pods().get(due.id);
  NodeRef node = cache().node(pod.node);
  // Permission to bring an eviction forward holds only for this pod, and under this policy.
  const auto replan = [this, leave = due.earlier ? policy_ : nullptr, uid = pod.uid](
                          const LivePod& live, const NodeRef& its_node, PlanFor) {
    const std::lock_guard lock(mutex_);
    const ClusterView& view = leader_.current();
    return plan(view, live, its_node, leave == view.policy && live.uid == uid);
  };
  const bool urgent = !countdown(pod.settings.tolerations, taints_of(node)).after.is_never();
  retimer_.add(std::move(pod), std::move(node), replan, urgent);
}

void Reconciler::finished(const Outcome& outcome) {
  tell_(outcome);
  if (const auto id = cache().pods().find(outcome.pod.key()))
    queue_.done(*id, leader_.workers.instant());
}

void Reconciler::pod_changed(Id id, const LivePod& pod) {
  pod_affected(id);
  if (!cache().complete() || retimer_.is_changing(pod.key())) return;
  const auto& retime = pod.settings.state->retime;
  if (!retime) return;
  if (retime->phase != Retime::Phase::kRequested) {
    others_last_step_ = std::max(others_last_step_, std::min(retime->at, leader_.api.now()));
  } else if (leader_.api.now() - retime->at < kAbandonedAfter) {
    queue_.forgive(id);  // The pod has no timer until the retime is finished, so do not wait.
  }
}

void Reconciler::pod_deleted(Id id) {
  refused_.erase(id);
  queue_.forget(id);
}

void Reconciler::pod_affected(Id id) {
  const NodeRef node = cache().node_of(id);
  const bool tainted = node && node->has_no_execute_taint();
  if (tainted || leader_.options.reconciles) queue_.touch(id, tainted);
}

Plan Reconciler::plan(const ClusterView& view, const LivePod& pod, const NodeRef& node,
                      bool allow_earlier) const {
  const PolicyView policy = view.policy_for(pod);
  // The server's token may not write there.
  if (!policy.sends(pod)) return {};
  const Situation situation = view.situation_of(pod, node.get());
  Plan wanted =
      leader_.options.reconciles ? plan_by_policy(pod, policy, situation, allow_earlier) : Plan();
  // The policy's plans that bring an eviction forward are rate-limited. A pod above its max must
  // not wait for that limit, so it gets the guard's plan.
  if ((wanted.writes() && !wanted.earlier) || !view.guards(pod.ns) || !node ||
      !node->has_no_execute_taint()) {
    return wanted;
  }
  const RuleChoice rule = policy.rule_for(pod, node.get());
  const bool is_bound = view.keeps_time_of(pod, *rule) && !rule.guess &&
                        rule->mode == Mode::kEnforce && view.policy->enforces_bounds();
  Plan bounded =
      plan_bounds(pod, is_bound ? &*rule : nullptr, *view.policy, policy.ns.get(), situation);
  return bounded.writes() || !leader_.options.reconciles ? bounded : wanted;
}

// Whether someone else is still at this retime. Two writers would undo each other's cancels.
bool Reconciler::is_anothers(const Retime& retime, Time now) const {
  if (retime.phase == Retime::Phase::kRequested) return false;
  const Time age = std::abs(now - retime.at);
  const bool busy =
      now - others_last_step_ < kAbandonedAfter && retime.phase != Retime::Phase::kArmed;
  return age < (busy ? kAbandonedWhateverElse : kAbandonedAfter);
}

void Reconciler::look_at(Id id, Clock::time_point now) {
  const LivePod pod = cache().pods().get(id);
  const NodeRef node = cache().node(pod.node);
  const Plan next = plan(leader_.current(), pod, node, policy_->earlier_per_minute > 0);
  const State& state = *pod.settings.state;
  // Its node or namespace is about to arrive, and will bring the pod back here.
  const bool too_new = !cache().namespace_named(pod.ns) || (!node && !pod.node.empty());
  if (next.kind != Plan::Kind::kRefused || too_new) {
    refused_.erase(id);
  } else if (refused_.insert(id).second) {
    tell_({.result = Outcome::Result::kNotChanged, .pod = pod, .note = next.note});
  }

  if (!next.writes() || too_new || retimer_.is_changing(pod.key())) return;
  if (state.retime && !next.next.state->any_hold() &&
      is_anothers(*state.retime, leader_.api.now())) {
    return queue_.touch_at(id, now + 1s);
  }
  const Time due =
      next.old_deadline ? next.old_deadline->nominal : next.new_deadline.value_or(INT64_MAX);
  queue_.needs_change(id, due, next.earlier, now);
}

}  // namespace reprieve
