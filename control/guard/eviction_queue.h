// Which pods the evictor has yet to look at, and which are due.
#pragma once

#include <set>
#include <unordered_map>

#include "control/cache/pod_store.h"
#include "policy/guard/guard.h"

namespace reprieve {

// It has no clock or lock. A pod with nothing ahead of it takes no room.
class EvictionQueue {
 public:
  using Id = PodStore::Id;

  void touch(Id id) { touched_.insert(id); }
  void touch_overdue();
  std::optional<Id> next_to_look_at(Time now);
  // The answer for a pod that was looked at.
  void file(Id id, const Fate& fate, Time now);
  void forget(Id id);

  // Fenced pods first, and then the oldest deadline. Those that budgets may refuse come last, and
  // take turns, so that they hold up no other.
  struct Due {
    bool can_wait = true;
    bool asks_budgets = false;
    Time turn = 0;
    Time deadline = 0;
    Id id = 0;
    auto operator<=>(const Due&) const = default;
  };
  std::optional<Due> first_due() const;
  // Takes a pod that was tried out of the line for a while, longer each time, so that one that
  // cannot be deleted does not use up the rate.
  void put_off(Id id, Time now);

  // True the first time for each pod in line.
  bool is_first_wait(Id id);

  // Those that are overdue, and kept by no pause or budget.
  size_t overdue() const { return overdue_; }

 private:
  struct Notes {
    Fate::Kind kind = Fate::Kind::kStays;
    std::optional<Time> wake;
    Due due;
    Time not_before = 0;
    uint8_t tries = 0;
    bool overdue = false;
    bool has_waited = false;
  };
  void unfile(Id id, const Notes& notes);
  void enter(Id id, const Notes& notes);

  std::set<Id> touched_;
  std::unordered_map<Id, Notes> notes_;
  std::set<std::pair<Time, Id>> asleep_;
  std::set<Due> due_;
  size_t overdue_ = 0;
};

}  // namespace reprieve
