// The tasks that the guard's leader takes in turn. Each decides from the cache, and hands its calls
// of the API to the workers.
#pragma once

#include <array>
#include <utility>

#include "control/guard/eviction_queue.h"
#include "control/guard/pause_keeper.h"

namespace reprieve {

// For the gauges and the Pauses' status.
struct GuardCounts {
  OverdueCounts pods;
  Pauses pauses;
  std::array<int64_t, kStaysAsideNames.size()> aside{};  // Pods that are set aside, by why.
};

class GuardTask : protected ClusterCache::Listener {
 public:
  // All of it must outlive the task.
  struct Shared {
    LeaderView& leader;
    const Report& report;
    PauseKeeper pauses{leader, report};
    // The tainter keeps it up to date, and writes no taint until the time that it gives.
    NodeReport nodes;
    // The stored Outages have been taken over, or cannot be read. Until then a proof could seem to
    // have lapsed.
    bool has_outages = false;
    bool is_behind = false;       // Some task has left work for the next turn.
    bool has_judged_all = false;  // The evictor's counts are up to date.
  };

  explicit GuardTask(Shared& shared) : Listener(shared.leader.cache), shared_(shared) {}

  // Does what is due. `now` only paces it: deadlines are on the API server's clock.
  virtual void step(Clock::time_point now) = 0;

  // Adds what this task knows.
  virtual void amend(GuardCounts& /*counts*/) const {}

 protected:
  using Id = PodStore::Id;

  std::vector<LivePod> pods_on(const std::string& node) const {
    return cache().unpack(cache().pods_on(node));
  }

  // True if the view has another policy than `policy_`, which is then brought up to date.
  bool take_new_policy(const ClusterView& view) {
    return std::exchange(policy_, view.policy) != view.policy;
  }

  std::shared_ptr<const Policy> policy_;
  Shared& shared_;
  LeaderView& leader_ = shared_.leader;
  PauseKeeper& pauses_ = shared_.pauses;
  const Report& report_ = shared_.report;
};

using MakeGuardTask = std::unique_ptr<GuardTask>(GuardTask::Shared&);
MakeGuardTask make_outage_writer, make_auto_pauser, make_fencer, make_tainter, make_evictor,
    make_spare_keeper;

// The leader's part of the guard. docs/reference/guard.md describes it. It has no thread or timer
// of its own, and the caller holds the cache's lock. Make it while the cache is empty.
class GuardLoop {
 public:
  // The arguments must outlive it.
  GuardLoop(LeaderView& leader, const Report& report) : shared_{leader, report} {}

  // Steps each task. True if there is more to do at once.
  bool step(Clock::time_point now) {
    shared_.is_behind = false;
    for (const auto& task : tasks_) task->step(now);
    if (shared_.has_judged_all) count();
    shared_.pauses.step();
    return shared_.is_behind;
  }

  // Some Pause has changed, so they should be read again. Without such calls they are read twice a
  // minute, and before each eviction or fence.
  void pauses_changed() { shared_.pauses.read_soon(); }

  // With the pauses in force. They are brought up to date once a second, while the view is current.
  const std::optional<GuardCounts>& counts() const { return counts_; }
  const NodeReport& node_report() const { return shared_.nodes; }

  // No early taint is written until then, since an earlier leader said so or none was watching.
  void hold_back_until(Time time) { shared_.nodes.hold_back_until(time); }

 private:
  void count() {
    constexpr Time kLongestBreak = 60;
    LeaderView& leader = shared_.leader;
    const Time now = leader.api.now();
    if (std::exchange(last_counted_, now) == now) return;
    GuardCounts& counts =
        counts_.emplace(GuardCounts{.pauses = shared_.pauses.ledger().current(now)});
    for (const auto& task : tasks_) task->amend(counts);
    shared_.pauses.write(counts.pauses);
    std::erase_if(counts.pauses, [&](const Pause& pause) { return !pause.in_force(now); });

    const NodeView& nodes = leader.cache.node_view();
    const ApiError unwatched(0, "they cannot be watched, so no node is fenced or tainted");
    const bool is_blind = !nodes.is_watching() && nodes.unbroken_for(now) > kLongestBreak;
    leader.troubles.note(LeaderTask::kWatchLeases, "the nodes' Leases",
                         is_blind ? &unwatched : nullptr);
  }

  GuardTask::Shared shared_;
  // In this order, so that a node that has just tripped a pause is not fenced or tainted.
  const std::array<std::unique_ptr<GuardTask>, 6> tasks_{
      make_outage_writer(shared_), make_auto_pauser(shared_), make_fencer(shared_),
      make_tainter(shared_),       make_evictor(shared_),     make_spare_keeper(shared_)};
  std::optional<GuardCounts> counts_;
  Time last_counted_ = 0;
};

}  // namespace reprieve
