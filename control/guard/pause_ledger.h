// Counts the pods behind each Pause, for its status.
#pragma once

#include <map>
#include <unordered_map>

#include "control/cache/pod_store.h"
#include "policy/guard/auto_pause.h"

namespace reprieve {

// It has no clock, lock or I/O. A pod that several pauses cover counts for the first.
class PauseLedger {
 public:
  using Id = PodStore::Id;
  static constexpr Time kRecordsLast = Time{7} * 86400;

  // Takes a new list, which was read after every `pod_left` so far. Returns the pods among those
  // that a pause was in force for throughout.
  std::vector<std::string> take(Pauses pauses, Time now);
  const Pauses& pauses() const { return pauses_; }

  // An overdue pod that `pause` keeps, which must be one of `pauses()`.
  void pod_waits(Id id, const Pause& pause);
  // An overdue pod that no pause keeps. True if one did.
  bool pod_goes(Id id);
  void pod_stays(Id id);
  // `breached` is a pause that covered it, if the eviction controller seems to have deleted it.
  void pod_left(Id id, const std::string& key, const Pause* breached);

  // The pauses as their status should be.
  Pauses current(Time now) const;
  // Those whose stored status differs.
  Pauses to_write(Time now) const;
  Pauses to_delete(const GuardPolicy& policy, Time now) const;

 private:
  struct Tally {
    PauseCounts counts;
    int64_t spared_at_least = 0;
  };
  struct Place {
    std::shared_ptr<Tally> tally;
    bool waiting = false;
  };
  struct Departure {
    std::string pod;
    std::shared_ptr<Tally> waited_behind;
    std::shared_ptr<Tally> breached;
  };
  static void stop_waiting(Place& place);

  Pauses pauses_;
  std::map<std::string, std::shared_ptr<Tally>> tallies_;  // By uid.
  std::unordered_map<Id, Place> places_;
  std::vector<Departure> departures_;
};

}  // namespace reprieve
