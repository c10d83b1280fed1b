// What waits behind the pauses, and what ending some of them would do.

#include <algorithm>
#include <functional>

#include "report/command_view.h"
#include "report/forecast.h"

namespace reprieve {
namespace {

bool is_due(const Verdict& found, Time now) {
  const auto& deadline = found.deadline;
  return deadline && (found.proof != 0 ? deadline->guarded_until : deadline->nominal) <= now;
}

void add(BehindPause& behind, const Verdict& found, Time now) {
  if (!found.deadline) {
    ++behind.recovered;
  } else if (is_due(found, now)) {
    ++behind.due;
  } else {
    ++behind.pending;
    behind.first_pending =
        std::min(behind.first_pending.value_or(kUnknownTime), found.deadline->nominal);
  }
}

// Visits the selected pods that a pause could be keeping from an eviction, or has kept from one.
void visit_pausable(const CommandView& view,
                    const std::function<void(const LivePod&, const Verdict&)>& visit) {
  view.selection().pods().for_each([&](PodStore::Id, const LivePod& pod) {
    if (pod.facts.terminating || !view.get().guards(pod.ns)) return;
    const Verdict found = verdict(pod, view.get());
    if (found.node && !found.fenced && !is_deleted_by_daemon_set(pod, found.taints()) &&
        (found.deadline || pod.status.mark != LivePod::Status::Mark::kNone))
      visit(pod, found);
  });
}

}  // namespace

std::vector<PauseInForce> pauses_in_force(const CommandView& view) {
  const Time now = view.get().now;
  std::vector<PauseInForce> all;
  for (const Pause& pause : *view.get().pauses) {
    if (pause.in_force(now)) all.push_back({pause});
  }
  if (all.empty()) return all;
  visit_pausable(view, [&](const LivePod& pod, const Verdict& found) {
    for (auto& [pause, behind] : all) {
      if (pause.scope.covers(pod, found.node.get())) add(behind, found, now);
    }
  });
  return all;
}

Pauses scheduled_pauses(const ClusterView& view) {
  Pauses all = filtered(*view.pauses, [&](auto& pause) { return pause.is_scheduled(view.now); });
  std::ranges::stable_sort(all, {}, &Pause::start);
  return all;
}

EffectOfResume effect_of_resume(const CommandView& view, const Pauses& ending,
                                const PauseSelection& only) {
  const Time now = view.get().now;
  const Pauses remaining = filtered(*view.get().pauses, [&](const Pause& pause) {
    return pause.in_force(now) && !contains(ending, pause.name, &Pause::name);
  });
  EffectOfResume effect;
  visit_pausable(view, [&](const LivePod& pod, const Verdict& found) {
    const auto covers = [&](const Pause& pause) {
      return pause.has_begun(now) && pause.scope.covers(pod, found.node.get());
    };
    if (!only.selects(pod, found.node.get()) || std::ranges::none_of(ending, covers)) return;
    if (std::ranges::none_of(remaining, covers)) return add(effect.freed, found, now);
    if (is_due(found, now)) ++effect.kept;
  });
  return effect;
}

}  // namespace reprieve
