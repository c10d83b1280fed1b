#include "control/guard/evictor_core.h"

#include <algorithm>
#include <utility>

#include "policy/guard/budget_wait.h"

namespace reprieve {
namespace {

std::string_view reason_for(const Fate& fate, bool was_paused) {
  if (fate.fenced()) return kEvictedByFence;
  if (fate.way == Fate::Way::kThroughBudgets) return kEvictedWithinBudgets;
  if (fate.budgets_until != 0) return kEvictedDespiteBudgets;
  return was_paused ? kEvictedAfterPause : kEvictedOverdue;
}

}  // namespace

EvictorCore::EvictorCore(ClusterCache& cache, const Selector& namespaces, const EvictorHooks& hooks)
    : cache_(cache), namespaces_(namespaces), hooks_(hooks), policy_(hooks.policy()) {
  cache_.add_listener(*this);
  cache_.pods().for_each([&](Id id) { pod_changed(id, cache_.pods().get(id)); });
}

void EvictorCore::take_pauses(Pauses pauses, Time now) {
  const auto before = std::exchange(in_force_, {});
  for (const Pause& pause : pauses) {
    if (!pause.in_force(now)) continue;
    in_force_.emplace_back(pause.uid, pause.generation);
    if (!pause.flaw.empty() && std::ranges::find(before, in_force_.back()) == before.end())
      hooks_.trouble("Pause " + pause.name + " covers more than it says: " + pause.flaw);
  }
  pauses_read_ = now;
  remember_deleted(pauses, now);
  for (const std::string& pod : ledger_.take(std::move(pauses), now)) hooks_.lost(pod);
  if (in_force_ == before) return;
  queue_.touch_overdue();
  for (const auto& [id, told] : tried_) queue_.touch(id);
}

// A wait for budgets counts from the end of a pause, and one that is deleted leaves no record.
void EvictorCore::remember_deleted(const Pauses& remaining, Time now) {
  constexpr size_t kRemembered = 100;
  std::set<std::string_view> uids;
  for (const Pause& pause : remaining) uids.insert(pause.uid);
  for (const Pause& pause : ledger_.pauses()) {
    if (uids.contains(pause.uid)) continue;
    if (deleted_pauses_.size() == kRemembered) deleted_pauses_.erase(deleted_pauses_.begin());
    deleted_pauses_.emplace_back(pause).ended = pause.end_by(now);
  }
}

void EvictorCore::set_manager_is_away(bool away) {
  if (std::exchange(manager_is_away_, away) != away) queue_.touch_overdue();
}

bool EvictorCore::look(Time now) {
  constexpr int kLookedAtInOneTurn = 200;
  if (auto policy = hooks_.policy(); policy != policy_) {
    policy_ = std::move(policy);
    cache_.pods().for_each([&](Id id) { pod_affected(id); });
  }
  for (int looked_at = 0; looked_at < kLookedAtInOneTurn; ++looked_at) {
    const auto id = queue_.next_to_look_at(now);
    if (!id) return false;
    look_at(*id, now);
  }
  return true;
}

bool EvictorCore::has_eviction(bool within_rate) const {
  const auto first = queue_.first_due();
  return first && (within_rate || !first->can_wait);
}

std::optional<Eviction> EvictorCore::next_eviction(Time now) {
  const auto first = queue_.first_due();
  if (!first) return std::nullopt;
  Eviction eviction = look_at(first->id, now);
  if (eviction.fate.kind != Fate::Kind::kGoes) return std::nullopt;
  queue_.put_off(first->id, now);
  return eviction;
}

void EvictorCore::pod_changed(Id id, const LivePod& pod) {
  if (pod.facts.terminating) {
    pod_left(id, pod);
    return pod_affected(id);
  }
  if (id >= alive_.size()) alive_.resize(id + 1);
  alive_[id] = true;
  if (pod.status.eviction_tried != 0) {
    tried_.try_emplace(id);
  } else {
    tried_.erase(id);
  }
  pod_affected(id);
}

void EvictorCore::pod_deleted(Id id) {
  pod_left(id, cache_.pods().get(id));
  queue_.forget(id);
  audited_.erase(id);
}

void EvictorCore::pod_affected(Id id) {
  if (is_on_tainted_node(id) || tried_.contains(id)) return queue_.touch(id);
  queue_.forget(id);
  ledger_.pod_stays(id);
}

void EvictorCore::pod_left(Id id, const LivePod& pod) {
  if (id >= alive_.size() || !alive_[id]) return;
  alive_[id] = false;
  const Pause* breached = nullptr;
  // After a broken watch, the pod may have gone before the pause began.
  if (pod.status.eviction_tried != 0 && !cache_.may_be_stale()) {
    const NodeRef node = cache_.node(pod.node);
    const auto known = case_of(pod, node, pauses_read_);
    if (known && node && !is_fenced_off(*known))
      breached = pause_over(pod, node.get(), ledger_.pauses(), pauses_read_);
    LivePod as_evicted = pod;
    as_evicted.facts.terminating = false;
    const auto before = known && node ? case_of(as_evicted, node, pauses_read_) : std::nullopt;
    const auto enforced = before ? as_if_enforced(*before, *policy_) : std::nullopt;
    if (enforced && !is_fenced_off(*before) &&
        budget_wait_ends(*enforced, pod.status.eviction_tried))
      hooks_.audited(pod, "respectBudgetsFor");
  }
  ledger_.pod_left(id, pod.key(), breached);
  queue_.forget(id);
  tried_.erase(id);
}

bool EvictorCore::is_on_tainted_node(Id id) const {
  const NodeRef node = cache_.node(cache_.pods().node(id));
  return node && std::ranges::any_of(node->taints, &Taint::evicts);
}

// Nothing if the gate is not sent this pod's deletes, or its namespace has yet to arrive.
std::optional<GuardCase> EvictorCore::case_of(const LivePod& pod, const NodeRef& node,
                                              Time now) const {
  const auto ns = cache_.namespace_named(pod.ns);
  if (!ns || !selects(namespaces_, ns->labels) || pod.ns == kUnguardedNamespace)
    return std::nullopt;
  GuardCase known = guard_case(*policy_, pod, node.get(), ns.get(), ledger_.pauses(), now);
  known.seen = cache_.situation(pod, node.get()).seen;
  known.deleted_pauses = deleted_pauses_;
  return known;
}

// The API server refuses a paused pod without calling the gate, so it is the leader that tells of
// refusals. True if the controller's last try was one.
bool EvictorCore::note_refusal(Id id, const GuardCase& known) {
  const auto tried = tried_.find(id);
  if (tried == tried_.end()) return false;
  if (tried->second == known.pod.status.eviction_tried) return true;
  GuardCase as_at_the_gate = known;
  as_at_the_gate.seen.reset();
  const auto refusal = judge_eviction(as_at_the_gate);
  // The API server cannot see the node, so it refuses some that are to go.
  if (!refusal) return pause_over(known.pod, nullptr, known.pauses, known.now) != nullptr;
  tried->second = known.pod.status.eviction_tried;
  hooks_.spared(known.pod, *refusal);
  return true;
}

Fate EvictorCore::fate_if_terminating(Id id, const GuardCase& known) {
  const auto enforced = as_if_enforced(known, *policy_);
  Fate fate = fate_of(enforced ? *enforced : known, {.manager_is_away = manager_is_away_});
  if (!enforced || fate.kind != Fate::Kind::kGoes) return fate;
  if (audited_.insert(id).second) hooks_.audited(known.pod, "forceDeleteAfter");
  return {};
}

Eviction EvictorCore::look_at(Id id, Time now) {
  Eviction next{.id = id, .pod = cache_.pods().get(id), .decided = now};
  next.node = cache_.node(next.pod.node);
  const bool terminating = next.pod.facts.terminating;
  if (const auto known = case_of(next.pod, next.node, now)) {
    next.fate = terminating ? fate_if_terminating(id, *known)
                            : fate_of(*known, {note_refusal(id, *known), manager_is_away_});
  }
  queue_.file(id, next.fate, now);
  if (terminating) {
    next.reason = kEvictedByForce;
  } else if (next.fate.kind == Fate::Kind::kStays) {
    ledger_.pod_stays(id);
  } else if (next.fate.kind == Fate::Kind::kPaused) {
    ledger_.pod_waits(id, *next.fate.pause);
  } else {
    next.reason = reason_for(next.fate, ledger_.pod_goes(id));
  }
  return next;
}

}  // namespace reprieve
