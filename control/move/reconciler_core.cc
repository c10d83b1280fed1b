#include "control/move/reconciler_core.h"

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr int kLookedAtInOneTurn = 200;
// A move is taken for abandoned when it is this old and no one else has taken a step for as long.
constexpr Time kAbandonedAfter = 15;
constexpr Time kAbandonedWhateverElse = 300;

}  // namespace

ReconcilerCore::ReconcilerCore(const Api& api, ClusterCache& cache,
                               const ReconcilerOptions& options, const ReconcilerHooks& hooks,
                               Instant now)
    : api_(api),
      cache_(cache),
      options_(options),
      hooks_(hooks),
      queue_(options.pods_per_second, now) {
  cache_.add_listener(*this);
}

bool ReconcilerCore::look(Instant now) {
  if (!cache_.complete()) return false;
  if (auto policy = hooks_.policy(); policy != policy_) {
    policy_ = std::move(policy);
    cache_.pods().for_each([&](Id id) {
      queue_.forgive(id);
      marks(id).refusal_told = false;
      pod_affected(id);
    });
  }
  for (int looked_at = 0; looked_at < kLookedAtInOneTurn; ++looked_at) {
    const auto id = queue_.next_to_look_at(now);
    if (!id) {
      if (std::exchange(census_told_, census_) != census_) hooks_.counted(census_);
      return false;
    }
    look_at(*id, now);
  }
  return true;
}

std::optional<ReconcilerCore::Change> ReconcilerCore::next_change(Instant now) {
  if (!policy_ || !cache_.complete()) return std::nullopt;
  const auto due = queue_.next_to_change(now, policy_->earlier_per_minute);
  if (!due) return std::nullopt;
  LivePod pod = cache_.pods().get(due->id);
  NodeRef node = cache_.node(pod.node);
  // The leave to hasten an eviction is for this pod under this policy.
  const auto replan = [this, leave = due->earlier ? policy_ : nullptr, uid = pod.uid](
                          const LivePod& live, const NodeRef& its_node) {
    const auto policy = hooks_.policy();
    return plan(*policy, live, its_node, leave == policy && live.uid == uid);
  };
  under_way_.insert(pod.key());
  return Change{std::move(pod), std::move(node), replan, marks(due->id).pending};
}

void ReconcilerCore::done(const std::string& pod, Instant now) {
  under_way_.erase(pod);
  if (const auto id = cache_.pods().find(pod)) queue_.done(*id, now);
}

void ReconcilerCore::pod_changed(Id id, const LivePod& pod) {
  pod_affected(id);
  if (!cache_.complete() || under_way_.contains(pod.key())) return;
  const auto& move = pod.settings.state->move;
  if (!move) return;
  if (move->phase != Move::Phase::kRequested) {
    others_last_step_ = std::max(others_last_step_, std::min(move->at, api_.now()));
  } else if (api_.now() - move->at < kAbandonedAfter) {
    queue_.forgive(id);  // It has no timer until it is finished.
  }
}

void ReconcilerCore::pod_deleted(Id id) {
  mark(id, {});
  queue_.forget(id);
}

void ReconcilerCore::pod_affected(Id id) {
  const NodeRef node = cache_.node(cache_.pods().node(id));
  queue_.touch(id, std::ranges::any_of(taints_of(node), &Taint::evicts));
}

ReconcilerCore::Marks& ReconcilerCore::marks(Id id) {
  if (id >= marks_.size()) marks_.resize(id + 1);
  return marks_[id];
}

void ReconcilerCore::mark(Id id, Marks now) {
  const Marks was = std::exchange(marks(id), now);
  census_.pending += static_cast<size_t>(now.pending) - static_cast<size_t>(was.pending);
  census_.held += static_cast<size_t>(now.held) - static_cast<size_t>(was.held);
  census_.unfinished += static_cast<size_t>(now.unfinished) - static_cast<size_t>(was.unfinished);
}

PolicyView ReconcilerCore::view(const Policy& policy, const LivePod& pod) const {
  return {policy, options_.namespaces, cache_.namespace_named(pod.ns)};
}

Plan ReconcilerCore::plan(const Policy& policy, const LivePod& pod, const NodeRef& node,
                          bool allow_earlier) const {
  Situation situation = cache_.situation(pod, node.get());
  situation.controller_started = controller_started_;
  return plan_by_policy(pod, view(policy, pod), situation, allow_earlier);
}

// Two writers on one move would each undo the other's cancel.
bool ReconcilerCore::is_anothers(const Move& move, Time now) const {
  if (move.phase == Move::Phase::kRequested) return false;
  const Time age = std::abs(now - move.at);
  const bool busy = now - others_last_step_ < kAbandonedAfter && move.phase != Move::Phase::kArmed;
  return age < (busy ? kAbandonedWhateverElse : kAbandonedAfter);
}

void ReconcilerCore::look_at(Id id, Instant now) {
  const LivePod pod = cache_.pods().get(id);
  const NodeRef node = cache_.node(pod.node);
  const Plan next = plan(*policy_, pod, node, policy_->earlier_per_minute > 0);
  const State& state = *pod.settings.state;
  const bool live = pod.is_running();
  // Its node or namespace is about to arrive, and will bring the pod back here.
  const bool too_new = !cache_.namespace_named(pod.ns) || (!node && !pod.node.empty());
  const bool refused = next.kind == Plan::Kind::kRefused && !too_new;
  if (refused && !marks(id).refusal_told) {
    hooks_.finished({.result = Outcome::Result::kNotChanged, .pod = pod, .note = next.note});
  }
  mark(id, {live && next.old_deadline, live && state.any_hold(), live && state.move, refused});

  if (!next.writes() || too_new) return;
  if (state.move && !next.next.state->any_hold() && is_anothers(*state.move, api_.now())) {
    return queue_.touch_at(id, now + 1s);
  }
  const Time due =
      next.old_deadline ? next.old_deadline->nominal : next.new_deadline.value_or(INT64_MAX);
  queue_.needs_change(id, due, next.earlier, now);
}

}  // namespace reprieve
