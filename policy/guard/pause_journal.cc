#include "policy/guard/pause_journal.h"

#include <utility>

namespace reprieve {

PauseChange how_it_ended(const Pause& pause, Time now) {
  if (!pause.has_begun(now)) return PauseChange::kCancelled;
  const bool ran_out = pause.until && pause.end_by(now) >= *pause.until;
  return ran_out ? PauseChange::kRanOut : PauseChange::kResumed;
}

void PauseJournal::review(const Pauses& stored, Time last_led, Time now) {
  using enum PauseChange;
  const Time since = std::exchange(has_reviewed_, true) ? 0 : last_led;
  auto before = std::exchange(seen_, {});
  for (const Pause& pause : stored) {
    const auto tell_if = [&](bool is_news, PauseChange change, Time when) {
      if (is_news && when >= since) tell_(change, pause);
    };
    const bool is_new = !seen_.insert(before.extract(pause.uid)).inserted;
    Seen& seen = seen_[pause.uid];
    if (seen.over && pause.is_over(now)) continue;
    tell_if(is_new && pause.start() > pause.created, kScheduled, pause.created);
    tell_if(!seen.begun && pause.has_begun(now), kBegan, pause.start());
    tell_if(pause.except_edited != 0 && pause.scope.except.size() > seen.pause.scope.except.size(),
            kNarrowed, pause.except_edited);
    tell_if(pause.is_over(now), how_it_ended(pause, now), pause.end_by(now));
    seen = {pause, pause.has_begun(now), pause.is_over(now)};
  }
  for (const auto& [uid, gone] : before) {
    if (!gone.over) tell_(kDeleted, gone.pause);
  }
}

}  // namespace reprieve
