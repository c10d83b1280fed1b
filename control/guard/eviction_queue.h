// Which pods the evictor has yet to look at, and which are due.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "control/cache/pod_store.h"
#include "policy/guard/verdict.h"

namespace reprieve {

// The pods that are past their deadline and under no pause.
struct OverdueCounts {
  size_t overdue = 0;  // Without those that wait for budgets, or are Terminating.
  std::array<size_t, kObstacleNames.size()> blocked{};
};

// It has no clock or lock. It keeps nothing for a pod that is not going to be evicted.
class EvictionQueue {
 public:
  using Id = PodStore::Id;

  void touch(Id id) { touched_.insert(id); }
  void touch_overdue() {
    for (const auto& [id, notes] : notes_) {
      if (notes.kind != Verdict::Kind::kPending) touch(id);
    }
  }

  std::optional<Id> next_to_look_at(Time now) {
    if (!asleep_.empty() && asleep_.begin()->first <= now)
      return asleep_.extract(asleep_.begin()).value().second;
    if (touched_.empty()) return std::nullopt;
    return touched_.extract(touched_.begin()).value();
  }

  // The verdict on a pod that was looked at.
  void file(Id id, const std::string& ns, const Verdict& verdict, Time now) {
    using enum Verdict::Kind;
    if (verdict.kind == kStays || verdict.kind == kUnknown) return forget(id);
    Notes& notes = notes_[id];
    take_out(id, notes);
    const bool goes = verdict.kind == kGoes;
    const bool blocked = verdict.kind == kBlocked;
    const bool asks = verdict.way == Verdict::Way::kThroughBudgets;
    // The verdict has already given Kubernetes time to try, so report `not-tried` at once.
    if (blocked && notes.kind != kBlocked)
      notes.blocked_since =
          verdict.obstacle == Obstacle::kNotTried ? now - kBlockedForAMoment : now;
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
    put_in(id, notes);
    if (!goes || now < from) return;
    notes.in_line = true;
    notes.line = lines_.try_emplace(ns).first;
    notes.line->second.insert(notes.due);
  }

  void forget(Id id) {
    touched_.erase(id);
    if (auto notes = notes_.extract(id)) take_out(id, notes.mapped());
  }

  // Fenced pods first, and then the oldest deadline. Those that budgets may refuse, or that have
  // been tried before, come last and take turns, so that they hold up no other.
  struct Due {
    bool can_wait = true;
    bool asks_budgets = false;
    Time turn = 0;
    Time deadline = 0;
    Id id = 0;
    auto operator<=>(const Due&) const = default;
  };
  using Lines = std::map<std::string, std::set<Due>>;
  // A line for each namespace that has a pod to evict now.
  const Lines& lines() const { return lines_; }

  // Takes the pod out of its line until `tried` is called.
  void begin(Id id) {
    Notes& notes = notes_.at(id);
    take_out(id, notes);
    notes.not_before = kUnknownTime;
    notes.wake.reset();
    put_in(id, notes);
  }

  // `obstacle` is why the eviction failed, if it did. The wait for the next try then doubles.
  void tried(Id id, std::optional<Obstacle> obstacle, Time now, bool deleted) {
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
    put_in(id, notes);
    if (notes.kind != Verdict::Kind::kGoes) touch(id);
  }

  bool is_under_way(Id id) const { return value_in(notes_, id).not_before == kUnknownTime; }

  // Whether the evictor is deleting it, or has just done so.
  bool is_being_evicted(Id id) const { return is_under_way(id) || value_in(notes_, id).deleted; }

  // Notes that a pod in line cannot be evicted.
  void block(Id id, Obstacle obstacle) {
    Notes& notes = notes_.at(id);
    if (notes.obstacle) --counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
    notes.obstacle = obstacle;
    ++counts_.blocked.at(static_cast<size_t>(obstacle));
  }

  // Whether to report the obstacle: once for each pod, and only when it has lasted some seconds.
  bool should_tell(Id id, Obstacle obstacle, Time now) {
    const auto found = notes_.find(id);
    if (found == notes_.end()) return false;
    Notes& notes = found->second;
    if (notes.kind == Verdict::Kind::kBlocked && now < notes.blocked_since + kBlockedForAMoment)
      return false;
    const auto bit = static_cast<uint16_t>(1U << static_cast<unsigned>(obstacle));
    return (std::exchange(notes.told, notes.told | bit) & bit) == 0;
  }

  const OverdueCounts& counts() const { return counts_; }

 private:
  // The node controller and the eviction controller often need a few seconds, which is no news.
  static constexpr Time kBlockedForAMoment = 10;

  struct Notes {
    Verdict::Kind kind = Verdict::Kind::kStays;
    std::optional<Time> wake;
    Lines::iterator line;  // Only while `in_line`.
    Due due;
    Time not_before = 0;
    Time blocked_since = 0;
    std::optional<Obstacle> obstacle;
    std::optional<Obstacle> last_try;  // What the last eviction ran into.
    uint16_t told = 0;                 // A bit for each Obstacle.
    uint8_t failures = 0;
    bool in_line = false;
    bool overdue = false;
    bool deleted = false;
  };

  // These two keep the sets and counts in step with the notes.
  void take_out(Id id, Notes& notes) {
    if (notes.wake) asleep_.erase({*notes.wake, id});
    if (std::exchange(notes.in_line, false)) {
      notes.line->second.erase(notes.due);
      if (notes.line->second.empty()) lines_.erase(notes.line);
    }
    if (notes.overdue) --counts_.overdue;
    if (notes.obstacle) --counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
  }

  void put_in(Id id, Notes& notes) {
    if (notes.wake) asleep_.emplace(*notes.wake, id);
    if (notes.overdue) ++counts_.overdue;
    if (notes.obstacle) ++counts_.blocked.at(static_cast<size_t>(*notes.obstacle));
  }

  std::set<Id> touched_;
  std::unordered_map<Id, Notes> notes_;
  std::set<std::pair<Time, Id>> asleep_;
  Lines lines_;
  OverdueCounts counts_;
};

}  // namespace reprieve
