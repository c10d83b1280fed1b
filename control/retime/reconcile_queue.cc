// Which pods the reconciler has yet to look at, and which to change next.

#include <algorithm>
#include <utility>

#include "control/retime/reconciler.h"

namespace reprieve {

using namespace std::chrono_literals;

// A pod's backoff is reset only after this long, since a fight with another writer has gaps too.
constexpr auto kCalmAfter = 5min;

ReconcileQueue::Notes& ReconcileQueue::notes(Id id) {
  if (id >= notes_.size()) notes_.resize(id + 1);
  return notes_[id];
}

void ReconcileQueue::unqueue(Id id) {
  ordinary_.erase({notes(id).deadline, id});
  earlier_.erase({notes(id).deadline, id});
}

void ReconcileQueue::touch(Id id, bool urgent) {
  if (!std::exchange(notes(id).touched, true) || urgent)
    to_look_at_.at(urgent ? 0 : 1).push_back(id);
}

void ReconcileQueue::touch_at(Id id, Instant when) {
  asleep_.erase({std::exchange(notes(id).wake, when), id});
  asleep_.emplace(when, id);
}

void ReconcileQueue::forgive(Id id) {
  notes(id).not_before = {};
  notes(id).changes = 0;
}

void ReconcileQueue::forget(Id id) {
  unqueue(id);
  asleep_.erase({notes(id).wake, id});
  notes(id) = {};
}

std::optional<ReconcileQueue::Id> ReconcileQueue::next_to_look_at(Instant now) {
  while (!asleep_.empty() && asleep_.begin()->first <= now) {
    touch(asleep_.extract(asleep_.begin()).value().second, true);
  }
  for (auto& queue : to_look_at_) {
    while (!queue.empty()) {
      const Id id = queue.front();
      queue.pop_front();
      if (!std::exchange(notes(id).touched, false)) continue;
      unqueue(id);
      return id;
    }
  }
  return std::nullopt;
}

void ReconcileQueue::needs_change(Id id, Time deadline, bool earlier, Instant now) {
  Notes& pod = notes(id);
  if (now < pod.not_before) return touch_at(id, pod.not_before);
  if (now - pod.not_before > kCalmAfter) pod.changes = 0;
  pod.deadline = deadline;
  (earlier ? earlier_ : ordinary_).emplace(deadline, id);
}

std::optional<ReconcileQueue::Due> ReconcileQueue::next_to_change(Instant now,
                                                                  int earlier_per_minute) {
  // The caller looks only now and then, so a little unused time is carried over.
  changes_.earn(now, per_second_, 1 + per_second_ / 10);
  earlier_changes_.earn(now, earlier_per_minute / 60.0, earlier_per_minute > 0 ? 1 : 0);
  if (has_urgent() || !changes_.allows()) return std::nullopt;
  // Stopping an eviction comes before hastening one.
  const bool saving = !ordinary_.empty() && ordinary_.begin()->first != INT64_MAX;
  const bool earlier = !saving && !earlier_.empty() && earlier_changes_.allows();
  auto& queue = earlier ? earlier_ : ordinary_;
  if (queue.empty()) return std::nullopt;
  const Id id = queue.extract(queue.begin()).value().second;
  if (earlier) earlier_changes_.spend();
  changes_.spend();
  return Due{id, earlier};
}

// The wait lets the watch catch up, and slows a fight with a refusal or with another writer.
void ReconcileQueue::done(Id id, Instant now) {
  constexpr uint8_t kMostDoublings = 8;
  Notes& pod = notes(id);
  pod.not_before = now + 1s * (1U << pod.changes);
  pod.changes = std::min<uint8_t>(pod.changes + 1, kMostDoublings);
  touch(id, true);
}

}  // namespace reprieve
