// The leader's copy of the Pauses: reads them into its view, and writes their status.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "control/cache/leader_view.h"
#include "control/cache/pod_store.h"
#include "control/guard/guard_event.h"
#include "policy/model/pause.h"

namespace reprieve {

// Counts the pods behind each Pause, for its status. A pod that several pauses cover counts for the
// first. It has no clock, lock or I/O.
class PauseLedger {
 public:
  using Id = PodStore::Id;

  // Whether a pod has left, and only a new list can say if its pause was still in force then.
  bool awaits_list() const { return departures_.size() > before_list_; }
  void list_begins() { before_list_ = departures_.size(); }
  // Takes that list. Returns the pods that had left before it although a pause still covered them.
  std::vector<std::string> take(Pauses pauses, Time now);
  // A Pause that the leader has just created.
  void add(Pause pause);
  const Pauses& pauses() const { return pauses_; }

  // An overdue pod that `pause` keeps. True if that is new, and not if one pause only takes over
  // from another.
  bool pod_waits(Id id, const Pause& pause);
  // An overdue pod that no pause keeps. True if a pause kept it before.
  bool pod_goes(Id id);
  void pod_stays(Id id);
  // `breached` is a pause that covered the pod, if the eviction controller seems to have deleted
  // it.
  void pod_left(Id id, const std::string& key, const Pause* breached);

  // A pod that the pause covered has been deleted, or its Node has.
  void pod_lost(const Pause& pause);

  // The pauses as their status should be.
  Pauses current(Time now) const;

 private:
  struct Tally {
    PauseCounts counts;
    int64_t spared_at_least = 0;
  };
  // A pod keeps its place until it leaves, so that no pause counts it twice.
  struct Place {
    enum class State : uint8_t { kWaits, kGoes, kStays };
    std::shared_ptr<Tally> tally;
    State state = State::kStays;
  };
  struct Departure {
    std::shared_ptr<Tally> waited_behind;
    std::shared_ptr<Tally> breached;
    std::string pod;
  };
  // Null for a pause that is not stored yet.
  std::shared_ptr<Tally> tally_of(const Pause* pause) const {
    return pause == nullptr ? nullptr : value_in(tallies_, pause->uid);
  }
  static void set_state(Place& place, Place::State state);

  Pauses pauses_;
  std::map<std::string, std::shared_ptr<Tally>> tallies_;  // By uid.
  std::unordered_map<Id, Place> places_;
  std::deque<Departure> departures_;
  size_t before_list_ = 0;
};

// A part of GuardLoop.
class PauseKeeper {
 public:
  PauseKeeper(LeaderView& leader, const Report& report) : leader_(leader), report_(report) {
    leader.current().unread.pauses = true;
  }

  // Ends a turn of the loop, and starts a list if one is wanted.
  void step();
  void read_soon() {
    if (error_.empty()) poll_.soon();
  }

  bool has_read() const { return !leader_.current().unread.pauses; }
  const Pauses& stored() const { return ledger_.pauses(); }
  PauseLedger& ledger() { return ledger_; }
  // When the list was asked for, if it arrived in this turn. A watch can lag, so the leader evicts
  // and fences only on a list that has just arrived.
  std::optional<Time> just_read() const { return just_read_; }
  // The error of the last list. Empty if it worked.
  const std::string& error() const { return error_; }
  // Changes whenever the view's pauses may give a pod another verdict.
  uint64_t revision();

  // Stores these. They are in the view from now on, whether or not that works.
  void create(const Pauses& owed);
  // `wanted` is `stored`, with the status that each should have.
  void write(const Pauses& wanted);

 private:
  void take(Pauses pauses, Time asked);
  void publish();
  void start_write(const Pause& pause, const Call& write,
                   const std::optional<GuardEvent>& news = {});

  LeaderView& leader_;
  const Report& report_;
  PauseLedger ledger_;
  PauseJournal journal_{[this](PauseChange change, const Pause& pause) {
    report_(GuardEvent::pause_changed(change, pause));
  }};
  Time journalled_ = 0;
  Pauses deleted_;
  Pauses owed_;

  Poll poll_ = leader_.poll();
  std::optional<Time> just_read_;
  std::string error_;

  uint64_t created_ = 0;
  // A new Pause never waits for the writes of others.
  Calls creations_{leader_, LeaderTask::kWritePauses, SIZE_MAX};
  Calls writes_{leader_, LeaderTask::kWritePauses, 32};
  std::map<std::string, Time> create_failed_;
  uint64_t revision_ = 0;
  Time next_expiry_ = kUnknownTime;
};

}  // namespace reprieve
