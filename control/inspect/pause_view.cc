#include "control/inspect/pause_view.h"

#include <algorithm>

#include "control/guard/guard_health.h"
#include "kube/client/watch.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

// As far as the caller may know.
std::set<std::string> unguarded_namespaces(Api& api, const std::string& collection) {
  std::set<std::string> names{std::string(kUnguardedNamespace)};
  try {
    const auto gate = find_gate(api);
    if (!gate) return names;
    const auto visit = [&](Json ns) {
      if (!selects(gate->namespaces, read_labels(ns["metadata"]["labels"])))
        names.insert(ns["metadata"]["name"].string());
    };
    // No pod is called safe on a guess.
    list(api, collection, visit, {}, [&](const UnreadableObject& ns) { names.insert(ns.name); });
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
  }
  return names;
}

}  // namespace

void BehindPause::add(Unpaused what) {
  if (what == Unpaused::kDue) ++due;
  if (what == Unpaused::kPending) ++pending;
  if (what == Unpaused::kRecovered) ++recovered;
}

PauseView::PauseView(Api& api, Pauses pauses) : now_(api.now()), pauses_(std::move(pauses)) {
  std::erase_if(pauses_, [&](const Pause& pause) { return !pause.in_force(now_); });
  if (pauses_.empty()) return;
  may_hold_ = gate_may_work(api);
  unguarded_ = unguarded_namespaces(api, core_path("namespaces"));
}

bool PauseView::guards(Api& api, const std::string& ns) {
  return !unguarded_namespaces(api, only_named(core_path("namespaces"), ns)).contains(ns);
}

const Pause* PauseView::over(const LivePod& pod, const Node* node) const {
  const auto found =
      std::ranges::find_if(pauses_, [&](const Pause& pause) { return keeps(pause, pod, node); });
  return found == pauses_.end() ? nullptr : &*found;
}

bool PauseView::keeps(const Pause& pause, const LivePod& pod, const Node* node) const {
  return node != nullptr && pause.scope.covers(pod, node) && !unguarded_.contains(pod.ns) &&
         !is_fenced_off(guard_case(policy_, pod, node, nullptr, {}, now_));
}

Unpaused PauseView::without_pause(const LivePod& pod, const Node* node) const {
  return if_unpaused(guard_case(policy_, pod, node, nullptr, {}, now_));
}

}  // namespace reprieve
