#include "policy/guard/force_delete.h"

#include <algorithm>

namespace reprieve {
namespace {

// The node controller takes its taint off when the whole cluster is silent, and so the fault is
// probably the control plane's.
bool is_written_off(const Node& node) {
  return node.ready == Node::Ready::kUnknown &&
         std::ranges::any_of(node.taints, [](const Taint& taint) {
           return taint.key == kUnreachable && taint.evicts();
         });
}

}  // namespace

Fate fate_when_terminating(const GuardCase& known, EvictorKnows also) {
  const EvictAfter after = known.rule->force_delete_after;
  const Time grace_ends = known.pod.status.grace_ends;
  if (!known.governed || after.is_never() || grace_ends == 0) return {};
  if (known.node == nullptr || !is_written_off(*known.node)) return {};
  // A pod that is slow to stop on a live node must not go at that node's first missed heartbeats.
  const Time due = std::max(grace_ends, known.node->ready_changed) + after.seconds();
  if (known.now <= due) return {.next_look = due + 1};
  Fate fate{.kind = also.manager_is_away ? Fate::Kind::kStalled : Fate::Kind::kGoes,
            .pause = pause_over(known.pod, known.node, known.pauses, known.now),
            .deadline = due,
            .taint = std::string(kUnreachable),
            .way = Fate::Way::kByForce};
  if (fate.pause != nullptr) fate.kind = Fate::Kind::kPaused;
  return fate;
}

}  // namespace reprieve
