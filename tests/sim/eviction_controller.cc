#include "tests/sim/eviction_controller.h"

#include <algorithm>
#include <utility>

#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {

void EvictionController::pod_changed(const StoredPod* before, const StoredPod* after) {
  if (before == nullptr || after == nullptr || before->node != after->node ||
      before->tolerations != after->tolerations) {
    const size_t slot = (after != nullptr ? after : before)->slot;
    // One that tries again deletes by uid.
    if (after == nullptr && scene_.setup.retries) drop_deletions(slot);
    notice(slot);
  }
}

void EvictionController::node_changed(const StoredNode& before, const StoredNode& after) {
  const auto evicting = [](Taints taints) {
    std::erase_if(taints, [](const Taint& taint) { return taint.effect != "NoExecute"; });
    return taints;
  };
  if (evicting(before.taints) == evicting(after.taints)) return;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* pod = server_.pod(slot);
    if (pod != nullptr && pod->node == after.index) notice(slot);
  }
}

void EvictionController::mend() {
  events_to_lose = 0;
  event_delay = 0;
  for (Event& event : events_) event.arrives = scene_.now;
}

void EvictionController::stop() {
  pods_.fill({.blurred = true});
  stopped_ = true;
  events_.clear();
  deletions_.clear();
}

void EvictionController::restart() {
  stop();
  pods_ = {};
  stopped_ = false;
  for (size_t slot = 0; slot < kPodCount; ++slot) look_at(slot);
}

void EvictionController::notice(size_t slot) {
  Known& known = pods_.at(slot);
  if (lags()) {
    known.unseen = known.blurred = true;
  } else {
    look_at(slot);
  }
}

void EvictionController::look_at(size_t slot) {
  Known& known = pods_.at(slot);
  known.unseen = known.fired = false;
  const StoredPod* pod = server_.pod(slot);
  const bool bound = pod != nullptr && pod->node && !scene_.setup.eviction_off;
  const Seconds time = bound ? time_on(pod->tolerations, server_.node(*pod->node)) : kForever;
  const bool retries = scene_.setup.retries;
  if (time == kForever || time == kUntolerated || (retries && time == 0)) cancel(slot);
  if (time == kForever && retries) drop_deletions(slot);
  if (time == kForever) known.blurred = false;
  if (time == kForever || known.timer) return;
  const Seconds length = std::max<Seconds>(time, 0);
  known.timer = {scene_.now + length, length};
  if (traced) scene_.say("    timer of {} starts, for @{}", pod->name(), known.timer->due - kStart);
  hooks.started(*pod, *known.timer);
}

void EvictionController::cancel(size_t slot) {
  if (!std::exchange(pods_.at(slot).timer, std::nullopt)) return;
  if (traced) scene_.say("    timer of {} is cancelled", kPodNames.at(slot));
  emit(StoredPod{.slot = slot}.key());
}

void EvictionController::drop_deletions(size_t slot) {
  std::erase_if(deletions_, [&](const auto& each) { return each.second.slot == slot; });
}

bool EvictionController::has_in_mind(size_t slot) const {
  return pods_.at(slot).timer || pods_.at(slot).unseen ||
         std::ranges::any_of(deletions_, [&](auto& each) { return each.second.slot == slot; });
}

void EvictionController::emit(std::string pod) {
  if (events_to_lose > 0) {
    --events_to_lose;
  } else {
    events_.push_back({scene_.now + event_delay, std::move(pod), scene_.controller_now()});
  }
}

void EvictionController::run() {
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    Known& known = pods_.at(slot);
    if (known.unseen && !lags()) look_at(slot);
    if (!known.timer || known.timer->due > scene_.now) continue;
    if (traced) scene_.say("    timer of {} fires", kPodNames.at(slot));
    hooks.fired(slot, *known.timer);
    known.timer.reset();
    known.fired = true;
    emit("");
    deletions_.emplace(scene_.now + manager_.deletion_delay, Deletion{slot});
  }
  while (!deletions_.empty() && deletions_.begin()->first <= scene_.now) {
    constexpr Seconds kLongestBackoff = 1000;
    const auto [slot, backoff] = deletions_.extract(deletions_.begin()).mapped();
    if (hooks.delete_pod(slot) || !scene_.setup.retries) continue;
    drop_deletions(slot);
    deletions_.emplace(scene_.now + backoff,
                       Deletion{slot, std::min(2 * backoff, kLongestBackoff)});
  }
  for (; !events_.empty() && events_.front().arrives <= scene_.now; events_.pop_front()) {
    hooks.event(events_.front().pod, events_.front().stamp);
  }
}

Time EvictionController::next_due() const {
  Time next = kForever;
  for (const Known& known : pods_) {
    if (known.unseen && !stopped_) next = std::min(next, manager_.lags_until);
    if (known.timer) next = std::min(next, known.timer->due);
  }
  if (!deletions_.empty()) next = std::min(next, deletions_.begin()->first);
  return events_.empty() ? next : std::min(next, events_.front().arrives);
}

}  // namespace reprieve::sim
