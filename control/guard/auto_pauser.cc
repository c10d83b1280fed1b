#include "control/guard/auto_pauser.h"

#include <utility>

#include "control/guard/pauses.h"

namespace reprieve {

AutoPauser::AutoPauser(Api& api, ClusterCache& cache, std::mutex& mutex, const OutageHooks& hooks,
                       std::stop_token stop)
    : api_(api),
      cache_(cache),
      mutex_(mutex),
      hooks_(hooks),
      stop_(std::move(stop)),
      attempt_(hooks.trouble, stop_) {
  const std::lock_guard lock(mutex_);
  census_ = std::make_unique<NodeCensus>(cache, api);
}

AutoPauser::~AutoPauser() {
  const std::lock_guard lock(mutex_);
  census_.reset();
}

// Null if there is nothing to count, or only a part of the first list. A later list, which can take
// a minute, leaves the cache whole, and must not hold up a pause.
const NodeGroups* AutoPauser::count() {
  has_seen_everything_ = has_seen_everything_ || cache_.complete();
  if (!has_seen_everything_) return nullptr;
  policy_ = hooks_.policy();
  const NodeGroups& groups = census_->count(policy_);
  return policy_->guard.auto_pauses.empty() ? nullptr : &groups;
}

Pauses AutoPauser::owed(std::span<const Pause> stored, Time now) {
  const NodeGroups* groups = count();
  if (groups == nullptr || policy_->defaults.mode == Mode::kAudit) return {};
  return outages_.owed(*groups, stored, now);
}

void AutoPauser::step() {
  const Time now = api_.now();
  {
    const std::lock_guard lock(mutex_);
    if (count() == nullptr) {
      outages_ = {};
      return;
    }
    tell_audited(now);
    if (now == last_read_ && (failed_ || owed(stored_, now).empty())) return;
  }
  failed_ = !read_pauses(now);
  if (!failed_) make_and_end();
}

void AutoPauser::tell_audited(Time now) {
  const auto told = std::exchange(audited_, {});
  if (policy_->defaults.mode != Mode::kAudit) return;
  for (const auto& [key, group] : census_->count(policy_).tripped()) {
    audited_.insert(key);
    if (told.contains(key)) continue;
    const Pause pause = group.pause(now);
    hooks_.acted({OutageAct::Kind::kPaused, pause.name, pause.reason, true});
  }
}

bool AutoPauser::read_pauses(Time now) {
  last_read_ = now;
  return attempt_("pauses", [&] {
    const Call terms{.timeout = std::chrono::seconds(5), .attempts = 1, .stop = stop_};
    stored_ = list_pauses(api_, terms).value_or(Pauses{});
  });
}

void AutoPauser::make_and_end() {
  const Time now = api_.now();
  std::unique_lock lock(mutex_);
  const NodeGroups* groups = count();
  if (groups == nullptr) return;
  Pauses over = outages_.review(*groups, stored_, now);
  if (!cache_.complete() || cache_.may_be_stale()) over.clear();
  const Pauses missing = owed(stored_, now);
  lock.unlock();
  for (const Pause& pause : missing) {
    failed_ |= !attempt_("the Pause for " + pause.group, [&] {
      const Call terms{.timeout = std::chrono::seconds(5), .attempts = 1, .stop = stop_};
      const Pause& made = stored_.emplace_back(create_pause(api_, pause, terms));
      // The name may be that of another group's, or of one that began and ended in this second.
      if (made.group != pause.group || made.healthy) throw ApiError(409, "its name is taken");
      hooks_.acted({OutageAct::Kind::kPaused, pause.name, pause.reason});
    });
  }
  for (const Pause& pause : over) {
    attempt_("the Pause for " + pause.group, [&] {
      mark_healthy(api_, pause, stop_);
      hooks_.acted({OutageAct::Kind::kHealthy, pause.name, "its group is below the threshold"});
    });
  }
  if (missing.empty()) return;
  // A new one must be known at once, or whoever deletes it would see it come back.
  lock.lock();
  outages_.review(census_->count(policy_), stored_, now);
}

}  // namespace reprieve
