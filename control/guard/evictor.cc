// Evicts the pods that Kubernetes has tried to evict and that are overdue, since the controller
// forgets a refused pod. docs/reference/guard.md describes it.

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "control/guard/due_pods.h"
#include "control/runtime/workers.h"

namespace reprieve {
namespace {

class Evictor final : public DuePods {
 public:
  static constexpr size_t kMostAtOnce = 128;
  static constexpr size_t kMostAtOnceInANamespace = 32;
  using DuePods::DuePods;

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
      start(next->id, *std::move(eviction), now);
    }
  }

  // A namespace whose deletes are hanging comes after the others, and cannot take up all the calls.
  std::optional<EvictionQueue::Due> next_in_line(Clock::time_point now) const {
    std::optional<std::tuple<bool, bool, EvictionQueue::Due>> first;
    for (const auto& [ns, line] : queue_.lines()) {
      const EvictionQueue::Due& due = *line.begin();
      const auto calls = under_way_.find(ns);
      const bool busy = calls != under_way_.end();
      const bool hangs = busy && now - *calls->second.begin() >= std::chrono::seconds(1);
      if ((busy && calls->second.size() >= kMostAtOnceInANamespace) ||
          all_under_way_ >= (hangs ? kMostAtOnce / 2 : kMostAtOnce) ||
          (due.can_wait && !rate_.allows())) {
        continue;
      }
      const std::tuple place{due.can_wait, hangs, due};
      if (!first || place < *first) first = place;
    }
    return first ? std::optional(std::get<EvictionQueue::Due>(*first)) : std::nullopt;
  }

  void start(Id id, Eviction eviction, Clock::time_point now) {
    const std::string ns = eviction.pod.ns;
    eviction.holds_for = [view = leader_.current().only_for(eviction.pod),
                          way = eviction.verdict.way](const LivePod& newer) {
      const Verdict again = verdict(newer, view);
      return again.kind == Verdict::Kind::kGoes && again.way == way;
    };
    queue_.begin(id);
    under_way_[ns].insert(now);
    ++all_under_way_;
    const auto call = [eviction](Api& api, const Call& terms) {
      return evict(api, eviction, terms.stop);
    };
    leader_.workers.ask(leader_.api, call,
                        [this, id, ns, now](const Eviction& tried, const ApiError*) {
                          auto& calls = under_way_.at(ns);
                          calls.erase(calls.find(now));
                          if (calls.empty()) under_way_.erase(ns);
                          --all_under_way_;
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

    const bool is_there = cache().pods().has(id, pod);
    eviction_ended(eviction);
    if (is_there) queue_.tried(id, obstacle, now, result == kEvicted);
    const bool is_news = is_there && obstacle && queue_.should_tell(id, *obstacle, now);
    if (result == kEvicted || result == kFailed || (result == kWaits && is_news))
      report_(GuardEvent::tried(eviction));
    if (is_news && result != kWaits) report_(GuardEvent::blocked(pod, *obstacle, eviction.error));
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

  RateLimit rate_;
  // By namespace, when each eviction that is under way began.
  std::map<std::string, std::multiset<Clock::time_point>> under_way_;
  size_t all_under_way_ = 0;
  Time last_told_ = 0;
};

}  // namespace

std::unique_ptr<GuardTask> make_evictor(GuardTask::Shared& shared) {
  return std::make_unique<Evictor>(shared);
}

}  // namespace reprieve
