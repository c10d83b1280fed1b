// Evicts the pods that Kubernetes has tried to evict and that are overdue, since the controller
// forgets a refused pod. docs/reference/guard.md describes it.

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "control/guard/pod_keeper.h"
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

class Evictor final : public GuardTask {
 public:
  static constexpr size_t kMostAtOnce = 128;
  static constexpr size_t kMostAtOnceInANamespace = 32;
  using GuardTask::GuardTask;

  void step(Clock::time_point now) override {
    const bool may_judge = cache().is_current() && shared_.has_outages;
    // The oldest deadline may be among the pods that have yet to be looked at.
    shared_.has_judged_all = may_judge && !look();
    shared_.is_behind |= may_judge && !shared_.has_judged_all;
    if (!shared_.has_judged_all) return;
    start_evictions(now);
    keeper_.step(now);
  }

  void amend(GuardCounts& counts) const override { counts.pods = queue_.counts(); }

 private:
  void pod_changed(Id id, const LivePod& pod) override {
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

  void pod_deleted(Id id) override {
    pod_left(id, cache().pods().get(id));
    forget(id);
  }

  // Count a paused pod as lost as soon as its Node is deleted. By the time that the garbage
  // collector removes the pod, its Outage and any automatic pause have ended.
  void pod_orphaned(Id id, const Node& node) override {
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

  void pod_affected(Id id) override {
    const NodeRef node = cache().node_of(id);
    if ((node && node->has_no_execute_taint()) || tried_.contains(id)) return queue_.touch(id);
    forget(id);
    pauses_.ledger().pod_stays(id);
  }

  void pod_left(Id id, LivePod pod) {
    if (id >= alive_.size() || !alive_[id]) return;
    alive_[id] = false;
    const ClusterView& view = leader_.current();
    const NodeRef node = cache().node(pod.node);
    const Pause* breached = nullptr;
    pod.facts.terminating = false;
    const bool marked = pod.status.eviction_tried != 0;
    if (queue_.is_being_evicted(id)) {
      cache().outages().count(pod, &EvictionCounts::by_reprieve, view.now);
      if (queue_.is_under_way(id) && marked) left_mid_try_.insert(pod.uid);
    } else if (marked || pod.status.proof != 0) {
      if (marked) report_(GuardEvent::evicted_by_kubernetes(pod));
      // After a broken watch, the pod may have gone before the pause began.
      if (node && !cache().may_be_stale() && is_evictors_business(pod, view) &&
          !verdict(pod, view).fenced) {
        breached = pause_over(pod, node.get(), pauses_.stored(), view.now);
        const auto enforced = marked ? verdict_if_enforced(pod, view) : std::nullopt;
        if (enforced && enforced->budgets_until != 0)
          report_(GuardEvent::audited("respectBudgetsFor", "pod", pod.key()));
      }
      const auto how = breached != nullptr ? &EvictionCounts::lost : &EvictionCounts::by_kubernetes;
      if (breached != nullptr || marked) cache().outages().count(pod, how, view.now);
    }
    pauses_.ledger().pod_left(id, pod.key(), breached);
    tried_.erase(id);
    forget(id);
  }

  void forget(Id id) {
    queue_.forget(id);
    keeper_.forget(id);
    audited_.erase(id);
  }

  // The API server refuses a paused pod without calling the gate, so the leader reports refusals,
  // once for each deadline. A pod that has the proof was reported before.
  void note_refusal(Id id, const LivePod& pod, const Verdict& found) {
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
  void note_audited(Id id, const LivePod& pod, const ClusterView& view) {
    const auto enforced = audited_.contains(id) ? std::nullopt : verdict_if_enforced(pod, view);
    if (!enforced) return;
    if (enforced->kind == Verdict::Kind::kPending) queue_.file(id, pod.ns, *enforced, view.now);
    if (enforced->kind != Verdict::Kind::kGoes) return;
    audited_.insert(id);
    report_(GuardEvent::audited("forceDeleteAfter", "pod", pod.key()));
  }

  // Looks at some of the pods whose verdict may have changed. True if there are more.
  bool look() {
    constexpr int kLookedAtInOneTurn = 200;
    const uint64_t pauses = pauses_.revision();
    const ClusterView& view = leader_.current();
    if (take_new_policy(view)) cache().pods().for_each([&](Id id) { pod_affected(id); });
    const std::tuple inputs{pauses, view.manager, view.every_node_is_down};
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

  // Judges one pod now. Nothing unless it is to go.
  std::optional<Eviction> look_at(Id id) {
    using enum Verdict::Kind;
    const ClusterView& view = leader_.current();
    LivePod pod = cache().pods().get(id);
    const bool ours = is_evictors_business(pod, view);
    Verdict found = ours ? verdict(pod, view) : Verdict();
    if (found.kind == kGoes && pod.facts.terminating &&
        !cache().node_view().is_dead(*found.node, view.now)) {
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
    return Eviction{.pod = std::move(pod), .verdict = std::move(found), .reason = reason};
  }

  void start_evictions(Clock::time_point now) {
    // After a slow turn the evictor may catch up, but time with nothing to evict allows no burst.
    const double rate = leader_.current().policy->guard.evictions_per_second;
    rate_.earn(now, rate, queue_.lines().empty() ? 1 : std::max(rate, 2.0));
    if (!pauses_.error().empty()) return tell_of_unread_pauses();
    while (const auto next = next_in_line(now)) {
      const auto pauses_read = pauses_.just_read();
      if (!pauses_read) return pauses_.read_soon();
      auto eviction = look_at(next->id);
      // Looking again may have given the pod another place.
      if (!eviction || next_in_line(now) != next) continue;
      if (next->can_wait) rate_.spend();
      eviction->pauses_read = *pauses_read;
      eviction->silent_lease = cache().node_view().version_of(eviction->pod.node);
      start(next->id, *std::move(eviction), now);
    }
  }

  // A namespace whose deletes are hanging comes after the others, and cannot take up all the calls.
  std::optional<EvictionQueue::Due> next_in_line(Clock::time_point now) const {
    std::optional<std::tuple<bool, bool, EvictionQueue::Due>> first;
    for (const auto& [ns, line] : queue_.lines()) {
      const EvictionQueue::Due& due = *line.begin();
      const size_t calls = under_way_.count(ns);
      const bool hangs =
          calls > 0 && now - under_way_.lower_bound(ns)->second >= std::chrono::seconds(1);
      if (calls >= kMostAtOnceInANamespace ||
          under_way_.size() >= (hangs ? kMostAtOnce / 2 : kMostAtOnce) ||
          (due.can_wait && !rate_.allows())) {
        continue;
      }
      const std::tuple place{due.can_wait, hangs, due};
      if (!first || place < *first) first = place;
    }
    return first ? std::optional(std::get<EvictionQueue::Due>(*first)) : std::nullopt;
  }

  void start(Id id, Eviction eviction, Clock::time_point now) {
    eviction.holds_for = [view = leader_.current().only_for(eviction.pod),
                          way = eviction.verdict.way](const LivePod& newer) {
      const Verdict again = verdict(newer, view);
      return again.kind == Verdict::Kind::kGoes && again.way == way;
    };
    queue_.begin(id);
    const auto entry = under_way_.emplace(eviction.pod.ns, now);
    const auto call = [eviction](Api& api, const Call& terms) {
      return evict(api, eviction, terms.stop);
    };
    leader_.workers.ask(leader_.api, call, [this, id, entry](const Eviction& tried, auto*) {
      under_way_.erase(entry);
      finished(id, tried);
    });
  }

  void finished(Id id, const Eviction& eviction) {
    using enum Eviction::Result;
    const Time now = leader_.api.now();
    const LivePod& pod = eviction.pod;
    const auto result = eviction.result;
    std::optional<Obstacle> obstacle;
    if (result == kWaits) obstacle = Obstacle::kBudget;
    if (result == kTooSlow) obstacle = Obstacle::kLookupFailed;
    if (result == kFailed) obstacle = Obstacle::kDeleteFailed;
    const ApiError too_slow(0, kApiIsTooSlow);
    leader_.troubles.note(LeaderTask::kEvictInTime, "evictions",
                          result == kTooSlow ? &too_slow : nullptr);

    // If the pod went during a try that deleted nothing, the controller got there first.
    if (left_mid_try_.erase(pod.uid) > 0 && result != kEvicted)
      report_(GuardEvent::evicted_by_kubernetes(pod));
    if (result == kEvicted) report_(GuardEvent::evicted(eviction));
    if (result == kFailed) {
      report_({"not evicted",
               {{"pod", pod.key()}, {"error", eviction.error}},
               &kFailedEvictions,
               GuardEvent::Level::kWarning});
    }
    if (!cache().pods().has(id, pod)) return;
    queue_.tried(id, obstacle, now, result == kEvicted);
    if (!obstacle || !queue_.should_tell(id, *obstacle, now)) return;
    report_(result == kWaits ? GuardEvent::waits_for_budget(eviction)
                             : GuardEvent::blocked(pod, *obstacle, eviction.error));
  }

  void tell_of_unread_pauses() {
    const Time now = leader_.api.now();
    if (std::exchange(last_told_, now) == now) return;
    for (const auto& [ns, line] : queue_.lines()) {
      for (const EvictionQueue::Due& due : line) {
        queue_.block(due.id, Obstacle::kLookupFailed);
        if (!queue_.should_tell(due.id, Obstacle::kLookupFailed, now)) continue;
        report_(GuardEvent::blocked(leader_.cache.pods().get(due.id), Obstacle::kLookupFailed,
                                    "Pauses cannot be listed: " + pauses_.error()));
      }
    }
  }

  EvictionQueue queue_;
  PodKeeper keeper_{leader_, report_};
  const Time term_began_ = leader_.api.now();
  // The parts of the view whose changes the cache does not tell of.
  std::tuple<uint64_t, ControllerManager, bool> inputs_;
  std::vector<bool> alive_;
  // The pods that have a mark or a proof, each with the last try that was told of.
  std::unordered_map<Id, Time> tried_;
  std::set<std::string> left_mid_try_;  // The uids of pods that went while the evictor tried.
  std::set<Id> audited_;                // Pods in audit mode that were told of.

  RateLimit rate_;
  // By namespace, when each eviction that is under way began. A namespace's oldest comes first.
  std::multimap<std::string, Clock::time_point> under_way_;
  Time last_told_ = 0;
};

}  // namespace

std::unique_ptr<GuardTask> make_evictor(GuardTask::Shared& shared) {
  return std::make_unique<Evictor>(shared);
}

}  // namespace reprieve
