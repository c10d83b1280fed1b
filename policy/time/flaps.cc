#include "policy/time/flaps.h"

#include <algorithm>

namespace reprieve {

Time flaps_add_up(EvictAfter time, const RecordedRun& run, Time not_before,
                  std::span<const Toleration> tolerations, const Situation& situation) {
  const Time window = situation.flap_window.seconds();
  if (window <= time.seconds()) return kUnknownTime;
  const Time first = std::max(not_before, situation.flaps_from);
  std::vector<Interval> spells;
  for (const TaintSpell& spell : situation.record->flaps.spells) {
    // The run's own periods are counted as the run.
    const Interval part{std::max(spell.from, first), std::min(spell.to, run.began)};
    if (part.earliest < part.latest && !countdown(tolerations, spell.taints).after.is_never())
      spells.push_back(part);
  }
  if (spells.empty()) return kUnknownTime;

  const auto tainted_by = [&](Time moment) {
    Time sum = moment - run.start;
    for (const auto& [from, to] : spells)
      sum += std::max<Time>(to - std::max(from, moment - window), 0);
    return sum;
  };
  // Old spells leave the window no faster than the run grows, so the sum never falls.
  Interval due{run.start, run.start + time.seconds()};
  while (due.earliest < due.latest) {
    const Time middle = due.earliest + (due.latest - due.earliest) / 2;
    if (tainted_by(middle) >= time.seconds()) {
      due.latest = middle;
    } else {
      due.earliest = middle + 1;
    }
  }
  return due.latest;
}

}  // namespace reprieve
