// Finds each step in the life of each Pause once, for the leader's log and counters.
#pragma once

#include <functional>
#include <map>

#include "policy/model/pause.h"

namespace reprieve {

enum class PauseChange : uint8_t {
  kScheduled,
  kBegan,
  kNarrowed,  // It got another entry in `except`.
  kResumed,
  kRanOut,
  kCancelled,  // Before it began.
  kDeleted,
};
inline constexpr std::array<std::string_view, 7> kPauseChangeNames{
    "scheduled", "began", "narrowed", "resumed", "ran-out", "cancelled", "deleted"};
inline std::string_view name_of(PauseChange change) {
  return kPauseChangeNames.at(static_cast<size_t>(change));
}

// The step with which a pause that is over ended.
PauseChange how_it_ended(const Pause& pause, Time now);

// It has no clock, lock or I/O.
class PauseJournal {
 public:
  using Tell = std::function<void(PauseChange, const Pause&)>;
  explicit PauseJournal(Tell tell) : tell_(std::move(tell)) {}

  // Tells what has happened since the last call. The first call leaves out what happened before
  // `last_led`, since the previous leader has told of that.
  void review(const Pauses& stored, Time last_led, Time now);

 private:
  struct Seen {
    Pause pause;
    bool begun = false;
    bool over = false;
  };

  const Tell tell_;
  std::map<std::string, Seen> seen_;  // By uid.
  bool has_reviewed_ = false;
};

}  // namespace reprieve
