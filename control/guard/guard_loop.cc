#include "control/guard/guard_loop.h"

#include <utility>

namespace reprieve {

bool GuardLoop::step(Clock::time_point now) {
  shared_.is_behind = false;
  for (const auto& task : tasks_) task->step(now);
  if (shared_.has_judged_all) count();
  pauses_.step();
  return shared_.is_behind;
}

void GuardLoop::count() {
  constexpr Time kLongestBreak = 60;
  LeaderView& leader = shared_.leader;
  const Time now = leader.api.now();
  if (std::exchange(last_counted_, now) == now) return;
  GuardCounts& counts = counts_.emplace(GuardCounts{.pauses = pauses_.ledger().current(now)});
  for (const auto& task : tasks_) task->amend(counts);
  pauses_.write(counts.pauses);
  std::erase_if(counts.pauses, [&](const Pause& pause) { return !pause.in_force(now); });

  const NodeView& nodes = leader.cache.node_view();
  const ApiError unwatched(0, "they cannot be watched, so no node is fenced or tainted");
  const bool is_blind = !nodes.is_watching() && nodes.unbroken_for(now) > kLongestBreak;
  leader.troubles.note(LeaderTask::kWatchLeases, "the nodes' Leases",
                       is_blind ? &unwatched : nullptr);
}

}  // namespace reprieve
