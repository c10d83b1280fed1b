#include "control/guard/due_pods.h"

#include <algorithm>
#include <utility>

#include "policy/guard/taints.h"

namespace reprieve {
namespace {

std::string_view reason_for(const Verdict& found, bool was_paused) {
  if (found.way == Verdict::Way::kByForce) return kEvictedByForce;
  if (found.fenced) return kEvictedByFence;
  if (found.way == Verdict::Way::kThroughBudgets) return kEvictedWithinBudgets;
  if (found.budgets_until != 0) return kEvictedDespiteBudgets;
  return was_paused ? kEvictedAfterPause : kEvictedOverdue;
}

// A pod whose namespace has yet to arrive is looked at again when it does.
bool is_evictors_business(const Pod& pod, const ClusterView& view) {
  return view.namespace_named(pod.ns) && view.guards(pod.ns);
}

}  // namespace

bool DuePods::look() {
  constexpr int kLookedAtInOneTurn = 200;
  const uint64_t pauses = pauses_.revision();
  const ClusterView& view = leader_.current();
  if (std::exchange(policy_, view.policy) != view.policy)
    cache().pods().for_each([&](Id id) { pod_affected(id); });
  const Inputs inputs{pauses, view.manager, view.every_node_is_down};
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
  const NodeView& nodes = cache().node_view();
  if (found.kind == kGoes && pod.facts.terminating && !nodes.is_dead(*found.node, view.now)) {
    found.kind = kPending;
    found.next_look = view.now + 2;
  }
  queue_.file(id, pod.ns, found, view.now);
  keeper_.file(id, ours && !view.unread.pauses ? upkeep_for(pod, found) : Upkeep());
  if (ours && pod.facts.terminating && found.kind == kStays) note_audited(id, pod, view);
  if (ours && !pod.facts.terminating) note_refusal(id, pod, found);
  if (found.kind == kBlocked && queue_.should_tell(id, found.obstacle, view.now))
    report_(GuardEvent::blocked(pod, found.obstacle));

  PauseLedger& ledger = pauses_.ledger();
  bool was_paused = false;
  if (found.kind == kPaused && !pod.facts.terminating) {
    // Count only pods that came due in this term, so that two leaders do not count the same pod.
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
  std::string lease = nodes.version_of(pod.node);
  return Eviction{.pod = std::move(pod),
                  .verdict = std::move(found),
                  .reason = reason,
                  .silent_lease = std::move(lease)};
}

void DuePods::eviction_ended(const Eviction& eviction) {
  if (left_mid_try_.erase(eviction.pod.uid) > 0 && eviction.result != Eviction::Result::kEvicted)
    report_(GuardEvent::evicted_by_kubernetes(eviction.pod));
}

void DuePods::pod_changed(Id id, const LivePod& pod) {
  if (pod.facts.terminating) {
    pod_left(id, pod);
    return pod_affected(id);
  }
  if (id >= alive_.size()) alive_.resize(id + 1);
  alive_[id] = true;
  if (pod.status.mark != LivePod::Status::Mark::kNone || pod.status.proof != 0) {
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

// Count a paused pod as lost as soon as its Node is deleted. By the time that the garbage collector
// removes the pod, its Outage and any automatic pause have ended.
void DuePods::pod_orphaned(Id id, const Node& node) {
  const ClusterView& view = leader_.current();
  const LivePod pod = cache().pods().get(id);
  const Pause* pause = pause_over(pod, &node, pauses_.stored(), view.now);
  if (pause == nullptr || !pod.is_running() || !is_evictors_business(pod, view) ||
      fence_of(node) != nullptr)
    return;
  cache().outages().count(pod, &EvictionCounts::lost, view.now);
  pauses_.ledger().pod_lost(*pause);
  report_(GuardEvent::lost(pod.key()));
}

void DuePods::pod_affected(Id id) {
  const NodeRef node = cache().node_of(id);
  if ((node && node->has_no_execute_taint()) || tried_.contains(id)) return queue_.touch(id);
  queue_.forget(id);
  keeper_.forget(id);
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
  } else if (const bool marked = pod.status.eviction_tried != 0; marked || pod.status.proof != 0) {
    if (marked) report_(GuardEvent::evicted_by_kubernetes(pod));
    // After a broken watch, the pod may have gone before the pause began.
    if (node && !cache().may_be_stale() && is_evictors_business(pod, view) &&
        !verdict(pod, view).fenced) {
      breached = pause_over(pod, node.get(), pauses_.stored(), view.now);
      const auto enforced = marked ? verdict_if_enforced(pod, view) : std::nullopt;
      if (enforced && enforced->budgets_until != 0)
        report_(GuardEvent::audited("respectBudgetsFor", "pod", pod.key()));
    }
    if (breached != nullptr || marked)
      cache().outages().count(
          pod, breached != nullptr ? &EvictionCounts::lost : &EvictionCounts::by_kubernetes,
          view.now);
  }
  pauses_.ledger().pod_left(id, pod.key(), breached);
  queue_.forget(id);
  keeper_.forget(id);
  tried_.erase(id);
  audited_.erase(id);
}

// The API server refuses a paused pod without calling the gate, so the leader reports refusals,
// once for each deadline. A pod that has the proof was reported before.
void DuePods::note_refusal(Id id, const LivePod& pod, const Verdict& found) {
  const auto told = tried_.find(id);
  if (told == tried_.end()) return;
  if (found.deadline && told->second + kClockSkew < found.deadline->since) told->second = 0;
  const bool has_proof = found.proof != 0 && found.proof == pod.status.proof;
  const bool is_stale = found.deadline && found.proof == 0;
  if (told->second != 0 || pod.status.eviction_tried == 0 || !is_refused(found) || has_proof ||
      is_stale)
    return;
  told->second = pod.status.eviction_tried;
  report_(GuardEvent::spared(pod, *found.refusal));
}

// Only the guard would remove a pod by force, so in audit mode nothing else shows that it would.
void DuePods::note_audited(Id id, const LivePod& pod, const ClusterView& view) {
  const auto enforced = audited_.contains(id) ? std::nullopt : verdict_if_enforced(pod, view);
  if (!enforced) return;
  if (enforced->kind == Verdict::Kind::kPending) queue_.file(id, pod.ns, *enforced, view.now);
  if (enforced->kind != Verdict::Kind::kGoes) return;
  audited_.insert(id);
  report_(GuardEvent::audited("forceDeleteAfter", "pod", pod.key()));
}

}  // namespace reprieve
