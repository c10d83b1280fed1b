#include "control/guard/evictor.h"

#include <algorithm>
#include <utility>

namespace reprieve {

void Evictor::step(Clock::time_point now) {
  // A slow turn is made up for, but idleness earns no burst.
  const double rate = leader_.current().policy->guard.evictions_per_second;
  rate_.earn(now, rate, due_.queue().lines().empty() ? 1 : std::max(rate, 2.0));
  if (!pauses_.error().empty()) return tell_of_unread_pauses();
  while (const auto next = next_in_line(now)) {
    const auto pauses_read = pauses_.just_read();
    if (!pauses_read) return pauses_.read_soon();
    auto eviction = due_.look_at(next->id);
    // Looking again may have given the pod another place.
    if (!eviction || next_in_line(now) != next) continue;
    if (next->can_wait) rate_.spend();
    eviction->pauses_read = *pauses_read;
    start(next->id, *std::move(eviction), now);
  }
}

// A namespace whose deletes are hanging comes after the others, and cannot take up all the calls.
std::optional<EvictionQueue::Due> Evictor::next_in_line(Clock::time_point now) const {
  std::optional<std::tuple<bool, bool, EvictionQueue::Due>> first;
  for (const auto& [ns, line] : due_.queue().lines()) {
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

void Evictor::start(Id id, Eviction eviction, Clock::time_point now) {
  const std::string ns = eviction.pod.ns;
  eviction.holds_for = [view = leader_.current().only_for(eviction.pod),
                        way = eviction.verdict.way](const LivePod& newer) {
    const Verdict again = verdict(newer, view);
    return again.kind == Verdict::Kind::kGoes && again.way == way;
  };
  due_.queue().begin(id);
  under_way_[ns].insert(now);
  ++all_under_way_;
  const auto shared = std::make_shared<Eviction>(std::move(eviction));
  leader_.workers.start(
      [&api = leader_.api, shared, stop = leader_.workers.stop()] { evict(api, *shared, stop); },
      [this, id, shared, ns, now](const ApiError*) {
        auto& calls = under_way_.at(ns);
        calls.erase(calls.find(now));
        if (calls.empty()) under_way_.erase(ns);
        --all_under_way_;
        finished(id, *shared);
      });
}

void Evictor::finished(Id id, const Eviction& eviction) {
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

  const PodStore& pods = leader_.cache.pods();
  const bool is_there = pods.find(pod.key()) == id && pods.uid(id) == pod.uid;
  due_.eviction_ended(eviction);
  if (is_there) due_.queue().tried(id, obstacle, now, result == kEvicted);
  const bool is_news = is_there && obstacle && due_.queue().should_tell(id, *obstacle, now);
  if (result == kEvicted || result == kFailed || (result == kWaits && is_news))
    report_(GuardEvent::tried(eviction));
  if (is_news && result != kWaits) report_(GuardEvent::blocked(pod, *obstacle, eviction.error));
}

void Evictor::tell_of_unread_pauses() {
  const Time now = leader_.api.now();
  if (std::exchange(last_told_, now) == now) return;
  EvictionQueue& queue = due_.queue();
  for (const auto& [ns, line] : queue.lines()) {
    for (const EvictionQueue::Due& due : line) {
      queue.block(due.id, Obstacle::kLookupFailed);
      if (!queue.should_tell(due.id, Obstacle::kLookupFailed, now)) continue;
      report_(GuardEvent::blocked(leader_.cache.pods().get(due.id), Obstacle::kLookupFailed,
                                  "Pauses cannot be listed: " + pauses_.error()));
    }
  }
}

}  // namespace reprieve
