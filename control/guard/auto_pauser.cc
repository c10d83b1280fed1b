#include "control/guard/auto_pauser.h"

#include <utility>

namespace reprieve {

void AutoPauser::step() {
  const ClusterCache& cache = leader_.cache;
  // A later list, which can take a minute, leaves the cache whole and must not hold up a pause.
  has_seen_everything_ = has_seen_everything_ || cache.complete();
  if (!has_seen_everything_ || !pauses_.has_read()) return;
  const ClusterView& view = leader_.current();
  const Time now = view.now;
  const bool audits = view.policy->defaults.mode == Mode::kAudit;
  const uint64_t revision = pauses_.revision();
  if (!census_.count(view.policy, now) && now == reviewed_ && revision == reviewed_pauses_) return;
  reviewed_ = now;
  reviewed_pauses_ = revision;
  outages_.review(census_.groups(), cache.nodes(), pauses_.stored(), now, cache.is_current());
  if (audits) {
    outages_.forget_owed();
    tell_audited(now);
  } else {
    audited_.clear();
  }
  pauses_.create(outages_.owed(now));
}

void AutoPauser::tell_audited(Time now) {
  const auto told = std::exchange(audited_, census_.groups().tripped());
  for (const std::string& key : audited_) {
    if (told.contains(key)) continue;
    const Pause pause = census_.groups().find(key)->pause(now);
    report_(GuardEvent::audited("autoPause", "pause", pause.name, pause.reason));
  }
}

}  // namespace reprieve
