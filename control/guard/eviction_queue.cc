#include "control/guard/eviction_queue.h"

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

// The node controller and the eviction controller often need a few seconds, which is no news.
constexpr Time kBlockedForAMoment = 10;

}  // namespace

void EvictionQueue::touch_overdue() {
  for (const auto& [id, notes] : notes_) {
    if (notes.kind != Verdict::Kind::kPending) touch(id);
  }
}

std::optional<EvictionQueue::Id> EvictionQueue::next_to_look_at(Time now) {
  if (!asleep_.empty() && asleep_.begin()->first <= now)
    return asleep_.extract(asleep_.begin()).value().second;
  if (touched_.empty()) return std::nullopt;
  return touched_.extract(touched_.begin()).value();
}

void EvictionQueue::take_out(Id id, Notes& notes) {
  if (notes.wake) asleep_.erase({*notes.wake, id});
  if (std::exchange(notes.in_line, false)) {
    notes.line->second.erase(notes.due);
    if (notes.line->second.empty()) lines_.erase(notes.line);
  }
  if (notes.overdue) --counts_.overdue;
  if (notes.obstacle) --counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
}

void EvictionQueue::put_in(Id id, Notes& notes, const std::string* line) {
  if (notes.wake) asleep_.emplace(*notes.wake, id);
  notes.in_line = line != nullptr;
  if (line != nullptr) {
    notes.line = lines_.try_emplace(*line).first;
    notes.line->second.insert(notes.due);
  }
  if (notes.overdue) ++counts_.overdue;
  if (notes.obstacle) ++counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
}

void EvictionQueue::file(Id id, const std::string& ns, const Verdict& verdict, Time now) {
  using enum Verdict::Kind;
  if (verdict.kind == kStays || verdict.kind == kUnknown) return forget(id);
  Notes& notes = notes_[id];
  take_out(id, notes);
  const bool goes = verdict.kind == kGoes;
  const bool blocked = verdict.kind == kBlocked;
  const bool asks = verdict.way == Verdict::Way::kThroughBudgets;
  // The verdict has already given Kubernetes time to try, so report `not-tried` at once.
  if (blocked && notes.kind != kBlocked)
    notes.blocked_since = verdict.obstacle == Obstacle::kNotTried ? now - kBlockedForAMoment : now;
  // A pod that is to go keeps the obstacle of its last try.
  if (!goes && !blocked) notes.last_try.reset();
  if (!goes || notes.kind != kGoes)
    notes.obstacle = blocked ? std::optional(verdict.obstacle) : notes.last_try;
  notes.kind = verdict.kind;
  notes.overdue = verdict.way == Verdict::Way::kDelete &&
                  (goes || (blocked && verdict.obstacle != Obstacle::kUnreadable));
  notes.due = {!verdict.fenced, asks, notes.not_before, verdict.due, id};
  notes.wake = verdict.next_look;
  const Time turn = verdict.way == Verdict::Way::kByForce ? 0 : kControllersTurn;
  const Time from =
      goes ? std::max(std::max(verdict.due, verdict.proof) + turn, notes.not_before) : 0;
  if (goes) notes.wake = now < from ? std::optional(from) : std::nullopt;
  if (const Time tell = notes.blocked_since + kBlockedForAMoment; blocked && now < tell)
    notes.wake = std::min(tell, notes.wake.value_or(tell));
  put_in(id, notes, goes && now >= from ? &ns : nullptr);
}

void EvictionQueue::forget(Id id) {
  touched_.erase(id);
  if (auto notes = notes_.extract(id)) take_out(id, notes.mapped());
}

void EvictionQueue::begin(Id id) {
  Notes& notes = notes_.at(id);
  take_out(id, notes);
  notes.not_before = kUnknownTime;
  notes.wake.reset();
  put_in(id, notes, nullptr);
}

void EvictionQueue::tried(Id id, std::optional<Obstacle> obstacle, Time now, bool deleted) {
  const auto found = notes_.find(id);
  if (found == notes_.end() || found->second.not_before != kUnknownTime) return;
  Notes& notes = found->second;
  take_out(id, notes);
  const uint8_t most_doublings = obstacle == Obstacle::kDeleteFailed ? 5 : obstacle ? 1 : 0;
  notes.failures = std::min(notes.failures, most_doublings);
  notes.not_before = now + (Time{2} << notes.failures++);
  notes.wake = notes.not_before;
  notes.last_try = obstacle;
  notes.deleted = deleted;
  if (notes.kind == Verdict::Kind::kGoes) notes.obstacle = obstacle;
  put_in(id, notes, nullptr);
  if (notes.kind != Verdict::Kind::kGoes) touch(id);
}

bool EvictionQueue::is_under_way(Id id) const {
  return value_in(notes_, id).not_before == kUnknownTime;
}

bool EvictionQueue::is_being_evicted(Id id) const {
  return is_under_way(id) || value_in(notes_, id).deleted;
}

void EvictionQueue::block(Id id, Obstacle obstacle) {
  Notes& notes = notes_.at(id);
  if (notes.obstacle) --counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
  notes.obstacle = obstacle;
  ++counts_.blocked.at(static_cast<size_t>(obstacle));
}

bool EvictionQueue::should_tell(Id id, Obstacle obstacle, Time now) {
  const auto found = notes_.find(id);
  if (found == notes_.end()) return false;
  Notes& notes = found->second;
  if (notes.kind == Verdict::Kind::kBlocked && now < notes.blocked_since + kBlockedForAMoment)
    return false;
  const auto bit = static_cast<uint16_t>(1U << static_cast<unsigned>(obstacle));
  return (std::exchange(notes.told, notes.told | bit) & bit) == 0;
}

}  // namespace reprieve
