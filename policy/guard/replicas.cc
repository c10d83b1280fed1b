#include "policy/guard/replicas.h"

#include "policy/guard/taints.h"
#include "policy/time/deadline.h"

namespace reprieve {

bool keeps_pods_terminating(const Node* node) {
  return node != nullptr && node->ready != Node::Ready::kTrue && fence_of(*node) == nullptr &&
         (node->has_failed() || node->has_builtin_taint());
}

bool Fences::node_changed(const std::string& name, const Node* node) {
  const auto known = by_node_.extract(name);
  if (known) times_.erase(times_.find(known.mapped()));
  const Taint* fence = node != nullptr ? fence_of(*node) : nullptr;
  if (fence == nullptr) return false;
  times_.insert(by_node_[name] = fence->added.value_or(node->taints_written));
  return !known;
}

bool Fences::led_to(const LivePod& pod) const {
  // Kubernetes' garbage collector looks at fenced nodes every 20 s.
  constexpr Time kReplacedWithin = 120;
  const auto fence = times_.lower_bound(pod.status.created - kReplacedWithin);
  return pod.is_running() && !pod.status.ready && is_replica(pod) && fence != times_.end() &&
         *fence <= pod.status.created + kClockSkew;
}

ReplicaCounts::ReplicaCounts(const LivePod& pod, const Node* node, const Fences& fences) {
  if (!is_replica(pod) || pod.status.finished) return;
  const bool has_failed = node != nullptr && node->has_failed();
  hit = has_failed || fences.led_to(pod) ? 1 : 0;
  wanted = pod.is_running() || (has_failed && controller_waits_for(pod)) ? 1 : 0;
  serving = pod.is_running() && pod.status.ready && !has_failed ? 1 : 0;
}

void ReplicaCounts::add(const ReplicaCounts& more, int32_t times) {
  hit += times * more.hit;
  wanted += times * more.wanted;
  serving += times * more.serving;
}

}  // namespace reprieve
