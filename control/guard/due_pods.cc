#include "control/guard/due_pods.h"

#include <algorithm>
#include <utility>

#include "policy/guard/fence.h"

namespace reprieve {
namespace {

std::string_view reason_for(const Verdict& found, bool was_paused) {
  if (found.way == Verdict::Way::kByForce) return kEvictedByForce;
  if (found.fenced) return kEvictedByFence;
  if (found.way == Verdict::Way::kThroughBudgets) return kEvictedWithinBudgets;
  if (found.budgets_until != 0) return kEvictedDespiteBudgets;
  if (found.deadline && found.deadline->by_flaps) return kEvictedForFlaps;
  return was_paused ? kEvictedAfterPause : kEvictedOverdue;
}

// A pod whose namespace has yet to arrive is looked at again when it does.
bool is_evictors_business(const Pod& pod, const ClusterView& view) {
  return view.namespace_named(pod.ns) && view.covers(pod);
}

}  // namespace

bool DuePods::look() {
  constexpr int kLookedAtInOneTurn = 200;
  const uint64_t pauses = pauses_.revision();
  const ClusterView& view = leader_.current();
  if (std::exchange(policy_, view.policy) != view.policy)
    cache().pods().for_each([&](Id id) { pod_affected(id); });
  const Inputs inputs{pauses, view.manager, view.every_node_is_down, view.guard_installed,
                      view.gate_failed_until};
  if (std::exchange(inputs_, inputs) != inputs) {
    queue_.touch_overdue();
    for (const auto& [id, told] : tried_) queue_.touch(id);
  }
  for (int looked_at = 0; looked_at < kLookedAtInOneTurn; ++looked_at) {
    const auto id = queue_.next_to_look_at(view.now);
    if (!id) return false;
    look_at(*id);
  }
  return true;
}

std::optional<Eviction> DuePods::look_at(Id id) {
  using enum Verdict::Kind;
  const ClusterView& view = leader_.current();
  LivePod pod = cache().pods().get(id);
  const bool ours = is_evictors_business(pod, view);
  Verdict found = ours ? verdict(pod, view) : Verdict();
  queue_.file(id, pod.ns, found, view.now);
  if (ours && found.kind == (pod.facts.terminating ? kStays : kPending))
    note_audited(id, pod, view);
  if (ours && !pod.facts.terminating) note_refusal(id, pod, found, view);
  if (found.kind == kBlocked && queue_.should_tell(id, found.obstacle, view.now))
    hooks_.blocked(pod, found.obstacle, "");

  PauseLedger& ledger = pauses_.ledger();
  bool was_paused = false;
  if (found.kind == kPaused && !pod.facts.terminating) {
    // One that was due before this term has been counted by an earlier leader, if by any.
    if (ledger.pod_waits(id, *found.pause) &&
        std::max(found.due, found.pause->start()) >= term_began_)
      cache().outages().count(pod, &EvictionCounts::kept, view.now);
  } else if (found.kind == kGoes || found.kind == kBlocked) {
    was_paused = ledger.pod_goes(id);
  } else {
    ledger.pod_stays(id);
  }
  if (found.kind != kGoes) return std::nullopt;
  found.pause = nullptr;
  const std::string_view reason = reason_for(found, was_paused);
  return Eviction{.pod = std::move(pod), .verdict = std::move(found), .reason = reason};
}

void DuePods::eviction_ended(const Eviction& eviction) {
  if (left_mid_try_.erase(eviction.pod.uid) > 0 && eviction.result != Eviction::Result::kEvicted)
    hooks_.evicted_by_kubernetes(eviction.pod);
}

void DuePods::pod_changed(Id id, const LivePod& pod) {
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

void DuePods::pod_deleted(Id id) {
  pod_left(id, cache().pods().get(id));
  queue_.forget(id);
  audited_.erase(id);
}

// The garbage collector removes it within a minute, when neither the Outage nor an automatic pause
// is open any more.
void DuePods::pod_orphaned(Id id, const Node& node) {
  const ClusterView& view = leader_.current();
  const LivePod pod = cache().pods().get(id);
  const Pause* pause = pause_over(pod, &node, pauses_.stored(), view.now);
  if (pause == nullptr || !pod.is_running() || !is_evictors_business(pod, view) ||
      fence_of(node) != nullptr)
    return;
  cache().outages().count(pod, &EvictionCounts::lost, view.now);
  pauses_.ledger().pod_lost(*pause);
  hooks_.lost(pod.key());
}

void DuePods::pod_affected(Id id) {
  const NodeRef node = cache().node(cache().pods().node(id));
  if ((node && node->has_no_execute_taint()) || tried_.contains(id)) return queue_.touch(id);
  queue_.forget(id);
  audited_.erase(id);
  pauses_.ledger().pod_stays(id);
}

void DuePods::pod_left(Id id, LivePod pod) {
  if (id >= alive_.size() || !alive_[id]) return;
  alive_[id] = false;
  const ClusterView& view = leader_.current();
  const NodeRef node = cache().node(pod.node);
  const Pause* breached = nullptr;
  pod.facts.terminating = false;
  if (queue_.is_being_evicted(id)) {
    cache().outages().count(pod, &EvictionCounts::by_reprieve, view.now);
    if (queue_.is_under_way(id) && pod.status.eviction_tried != 0) left_mid_try_.insert(pod.uid);
  } else if (pod.status.eviction_tried != 0) {
    hooks_.evicted_by_kubernetes(pod);
    // After a broken watch, the pod may have gone before the pause began.
    if (node && !cache().may_be_stale() && is_evictors_business(pod, view) &&
        !verdict(pod, view).fenced) {
      breached = pause_over(pod, node.get(), pauses_.stored(), view.now);
      const auto enforced = verdict_if_enforced(pod, view);
      if (enforced && enforced->budgets_until != 0) hooks_.audited(pod, "respectBudgetsFor");
    }
    cache().outages().count(
        pod, breached != nullptr ? &EvictionCounts::lost : &EvictionCounts::by_kubernetes,
        view.now);
  }
  pauses_.ledger().pod_left(id, pod.key(), breached);
  queue_.forget(id);
  tried_.erase(id);
  audited_.erase(id);
}

// The API server refuses a paused pod without calling the gate, so it is the leader that tells of
// refusals. DisruptionTarget shows that the controller has tried; no deadline depends on it.
void DuePods::note_refusal(Id id, const LivePod& pod, const Verdict& found,
                           const ClusterView& view) {
  const auto tried = tried_.find(id);
  const bool pause_is_unstored = found.pause != nullptr && found.pause->uid.empty();
  if (tried == tried_.end() || !found.refusal || view.unread.pauses || pause_is_unstored) return;
  if (std::exchange(tried->second, pod.status.eviction_tried) != pod.status.eviction_tried)
    hooks_.spared(pod, *found.refusal);
}

// What only the guard would do to a pod in audit mode: remove it by force, or evict it for flaps.
void DuePods::note_audited(Id id, const LivePod& pod, const ClusterView& view) {
  const bool forces = pod.facts.terminating;
  if (audited_.contains(id) || (!forces && view.policy->flap_settings.empty())) return;
  const auto enforced = verdict_if_enforced(pod, view);
  if (!enforced || !(forces || (enforced->deadline && enforced->deadline->by_flaps))) return;
  if (enforced->kind == Verdict::Kind::kPending) queue_.file(id, pod.ns, *enforced, view.now);
  if (enforced->kind != Verdict::Kind::kGoes) return;
  audited_.insert(id);
  hooks_.audited(pod, forces ? "forceDeleteAfter" : "countFlapsWithin");
}

}  // namespace reprieve
