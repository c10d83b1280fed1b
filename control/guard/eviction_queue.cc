#include "control/guard/eviction_queue.h"

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

bool counts_as_overdue(const Fate& fate) {
  return fate.way == Fate::Way::kDelete &&
         (fate.kind == Fate::Kind::kGoes || fate.kind == Fate::Kind::kStalled);
}

}  // namespace

void EvictionQueue::touch_overdue() {
  for (const auto& [id, notes] : notes_) {
    if (notes.kind != Fate::Kind::kStays) touch(id);
  }
}

std::optional<EvictionQueue::Id> EvictionQueue::next_to_look_at(Time now) {
  if (!asleep_.empty() && asleep_.begin()->first <= now)
    return asleep_.extract(asleep_.begin()).value().second;
  if (touched_.empty()) return std::nullopt;
  return touched_.extract(touched_.begin()).value();
}

void EvictionQueue::unfile(Id id, const Notes& notes) {
  if (notes.wake) asleep_.erase({*notes.wake, id});
  if (notes.kind == Fate::Kind::kGoes) due_.erase(notes.due);
  if (notes.overdue) --overdue_;
}

void EvictionQueue::enter(Id id, const Notes& notes) {
  if (notes.wake) asleep_.emplace(*notes.wake, id);
  if (notes.kind == Fate::Kind::kGoes && !notes.wake) due_.insert(notes.due);
  if (notes.overdue) ++overdue_;
}

void EvictionQueue::file(Id id, const Fate& fate, Time now) {
  if (fate.kind == Fate::Kind::kStays && !fate.next_look) return forget(id);
  Notes& notes = notes_[id];
  unfile(id, notes);
  notes.kind = fate.kind;
  notes.wake = fate.next_look;
  notes.overdue = counts_as_overdue(fate);
  const bool asks = fate.way == Fate::Way::kThroughBudgets;
  notes.due = {!fate.fenced(), asks, asks ? notes.not_before : 0, fate.deadline, id};
  if (fate.kind == Fate::Kind::kGoes && now < notes.not_before) notes.wake = notes.not_before;
  enter(id, notes);
}

void EvictionQueue::forget(Id id) {
  touched_.erase(id);
  if (const auto notes = notes_.extract(id)) unfile(id, notes.mapped());
}

std::optional<EvictionQueue::Due> EvictionQueue::first_due() const {
  return due_.empty() ? std::nullopt : std::optional(*due_.begin());
}

bool EvictionQueue::is_first_wait(Id id) {
  const auto notes = notes_.find(id);
  return notes != notes_.end() && !std::exchange(notes->second.has_waited, true);
}

void EvictionQueue::put_off(Id id, Time now) {
  Notes& notes = notes_.at(id);
  const uint8_t most_doublings = notes.due.asks_budgets ? 1 : 5;
  unfile(id, notes);
  notes.not_before = now + (Time{2} << notes.tries);
  notes.wake = notes.not_before;
  notes.tries = std::min<uint8_t>(notes.tries + 1, most_doublings);
  enter(id, notes);
}

}  // namespace reprieve
