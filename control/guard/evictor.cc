#include "control/guard/evictor.h"

#include <algorithm>
#include <utility>

#include "control/guard/guard_health.h"
#include "control/guard/pauses.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// They share one reading of the pauses, and are all under way at once.
constexpr size_t kEvictionsInOneBatch = 16;

}  // namespace

Evictor::Evictor(Api& api, ClusterCache& cache, std::mutex& mutex, const Selector& namespaces,
                 const EvictorHooks& hooks, std::stop_token stop, EvictAll evict_all)
    : api_(api),
      cache_(cache),
      mutex_(mutex),
      hooks_(hooks),
      stop_(std::move(stop)),
      evict_all_(std::move(evict_all)) {
  const std::lock_guard lock(mutex_);
  core_ = std::make_unique<EvictorCore>(cache, namespaces, hooks);
}

Evictor::~Evictor() {
  const std::lock_guard lock(mutex_);
  core_.reset();
}

bool Evictor::step(Clock::time_point now) {
  const std::chrono::duration<double> elapsed = now - last_step_.value_or(now);
  const bool routine = !last_step_ || now >= next_routine_;
  last_step_ = now;
  if (routine) {
    next_routine_ = now + 1s;
    records_are_due_ = true;
    read_lease();
    read_pauses();
  }
  std::unique_lock lock(mutex_);
  if (!pauses_read_ || !view_is_current()) return false;
  const bool more_to_look_at = core_->look(api_.now());
  // A slow batch is made up for, but idleness earns no burst.
  const double rate = core_->policy().guard.evictions_per_second;
  allowance_ = std::min(allowance_ + elapsed.count() * rate,
                        core_->has_eviction(true) ? std::max(rate, 2.0) : 1);
  if (more_to_look_at) return true;  // The oldest deadline may be among them.
  const bool evicts = core_->has_eviction(allowance_ >= 1);
  lock.unlock();
  if (std::exchange(records_are_due_, false)) keep_records();
  if (!evicts) return false;
  read_pauses();
  evict_batch();
  return pauses_read_.has_value();
}

bool Evictor::view_is_current() const { return cache_.complete() && !cache_.may_be_stale(); }

void Evictor::read_lease() {
  bool away = true;
  attempt_("the controller manager's Lease",
           [&] { away = controller_manager_is_away(api_, stop_); });
  const std::lock_guard lock(mutex_);
  core_->set_manager_is_away(away);
}

void Evictor::read_pauses() {
  pauses_read_.reset();
  attempt_("pauses", [&] {
    const Time asked = api_.now();
    auto pauses = list_pauses(api_, {.timeout = 5s, .attempts = 1, .stop = stop_});
    const std::lock_guard lock(mutex_);
    core_->take_pauses(std::move(pauses).value_or(Pauses{}), asked);
    pauses_read_ = asked;
  });
}

void Evictor::keep_records() {
  const Time now = api_.now();
  std::unique_lock lock(mutex_);
  hooks_.counted(core_->overdue(), core_->ledger().current(now));
  const Pauses to_write = core_->ledger().to_write(now);
  const Pauses to_delete = core_->ledger().to_delete(core_->policy().guard, now);
  lock.unlock();
  for (const Pause& pause : to_write)
    attempt_("Pause " + pause.name, [&] { write_pause_status(api_, pause, stop_); });
  for (const Pause& pause : to_delete)
    attempt_("Pause " + pause.name, [&] { delete_pause(api_, pause, stop_); });
}

std::vector<Eviction> Evictor::take_batch() {
  std::vector<Eviction> batch;
  const std::lock_guard lock(mutex_);
  if (!pauses_read_ || !view_is_current()) return batch;
  const Pauses owed = hooks_.owed(core_->ledger().pauses(), api_.now());
  for (size_t i = 0; i < kEvictionsInOneBatch && core_->has_eviction(allowance_ >= 1); ++i) {
    auto eviction = core_->next_eviction(api_.now());
    if (!eviction) continue;
    if (!eviction->fate.fenced()) {
      if (pause_over(eviction->pod, eviction->node.get(), owed, *pauses_read_) != nullptr) continue;
      --allowance_;
    }
    eviction->decided = *pauses_read_;
    batch.push_back(*std::move(eviction));
  }
  return batch;
}

void Evictor::evict_batch() {
  std::vector<Eviction> batch = take_batch();
  if (evict_all_) {
    evict_all_(batch);
  } else {
    for (Eviction& each : batch) evict(api_, each, stop_);
  }
  for (const Eviction& each : batch) {
    if (each.result == Eviction::Result::kOutdated) continue;
    if (each.result == Eviction::Result::kWaits) {
      const std::lock_guard lock(mutex_);
      if (!core_->is_first_wait(each)) continue;
    }
    hooks_.finished(each);
  }
}

void run_evictor(Api& api, WatchedCluster& cluster, const Selector& namespaces,
                 const EvictorHooks& hooks, const std::stop_token& stop) {
  const auto all_at_once = [&](std::span<Eviction> batch) {
    std::vector<std::jthread> threads;
    for (Eviction& each : batch) threads.emplace_back([&] { evict(api, each, stop); });
  };
  Evictor evictor(api, cluster.cache(), cluster.mutex(), namespaces, hooks, stop, all_at_once);
  // Even when busy it pauses, or the watches would never get the lock.
  while (sleep_for(evictor.step(Clock::now()) ? 1ms : 50ms, stop)) {
  }
}

}  // namespace reprieve
