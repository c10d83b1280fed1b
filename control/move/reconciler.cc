#include "control/move/reconciler.h"

#include <utility>

#include "control/move/mover.h"
#include "control/move/pod_event.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// ReconcilerCore with threads, a clock and a mover.
class Reconciler {
 public:
  Reconciler(Api& api, WatchedCluster& cluster, const ReconcilerOptions& options,
             const ReconcilerHooks& hooks, std::stop_token stop)
      : api_(api), mutex_(cluster.mutex()), hooks_(hooks), stop_(std::move(stop)) {
    mover_.emplace(api, MoverOptions{.events_in = "",
                                     .yields = true,
                                     .finished = [this](const Outcome& each) { finished(each); }});
    const std::lock_guard lock(mutex_);
    core_.emplace(api, cluster.cache(), options, hooks, Clock::now());
  }

  ~Reconciler() {
    mover_.reset();  // Its threads use the core.
    const std::lock_guard lock(mutex_);
    core_.reset();
  }

  void run() {
    const std::jthread controller([this](const std::stop_token& stop) {
      do {
        const Time started = controller_started(api_, stop);
        const std::lock_guard lock(mutex_);
        core_->set_controller_started(started);
      } while (sleep_for(30s, stop));
    });
    // Even when busy it pauses, or the watches would never get the lock.
    while (sleep_for(take_turn() ? 1ms : 50ms, stop_)) {
    }
  }

 private:
  // True if there is more to do.
  bool take_turn() {
    const std::lock_guard lock(mutex_);
    const bool more = core_->look(Clock::now());
    while (mover_->has_room()) {
      auto change = core_->next_change(Clock::now());
      if (!change) return more;
      const auto plan = [this, unlocked = std::move(change->plan)](const LivePod& pod,
                                                                   const NodeRef& node) {
        const std::lock_guard planning(mutex_);
        return unlocked(pod, node);
      };
      mover_->add(std::move(change->pod), std::move(change->node), plan, change->urgent);
    }
    return true;
  }

  void finished(const Outcome& outcome) {
    using enum Outcome::Result;
    try {
      if (outcome.first_written != 0) leave_event(api_, outcome, stop_);
    } catch (const ApiError& error) {
      hooks_.trouble("no Event for " + outcome.pod.key() + ": " + error.what());
    }
    if (outcome.result != kAlready && outcome.result != kLeftAlone) hooks_.finished(outcome);
    const std::lock_guard lock(mutex_);
    core_->done(outcome.pod.key(), Clock::now());
  }

  Api& api_;
  std::mutex& mutex_;
  const ReconcilerHooks& hooks_;
  const std::stop_token stop_;
  std::optional<ReconcilerCore> core_;
  std::optional<Mover> mover_;
};

}  // namespace

void reconcile(Api& api, WatchedCluster& cluster, const ReconcilerOptions& options,
               const ReconcilerHooks& hooks, const std::stop_token& stop) {
  Reconciler(api, cluster, options, hooks, stop).run();
}

}  // namespace reprieve
