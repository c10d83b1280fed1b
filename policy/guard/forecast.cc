#include "policy/guard/forecast.h"

#include <algorithm>

namespace reprieve {

bool has_evicting_taint(std::span<const Taint> taints, std::string_view key) {
  return std::ranges::any_of(
      taints, [&](const Taint& taint) { return taint.key == key && taint.evicts(); });
}

bool has_builtin_taint(std::span<const Taint> taints) {
  return has_evicting_taint(taints, kNotReady) || has_evicting_taint(taints, kUnreachable);
}

std::string_view awaited_taint(const Node& node) {
  if (has_builtin_taint(node.taints)) return "";
  if (node.ready == Node::Ready::kFalse) return kNotReady;
  return node.ready == Node::Ready::kUnknown ? kUnreachable : "";
}

Forecast forecast(const LivePod& pod, std::shared_ptr<const Node> node, Situation situation,
                  const Taint* what_if) {
  Forecast result{std::move(node)};
  situation.node = result.node.get();
  const size_t real_taints = result.taints().size();
  Taints supposed;
  if (result.node && what_if != nullptr && !has_evicting_taint(result.taints(), what_if->key))
    supposed.push_back(*what_if);
  const bool awaits =
      result.node && !awaited_taint(*result.node).empty() && !has_builtin_taint(supposed);
  if (awaits) supposed.push_back(typical_taint(awaited_taint(*result.node)));

  if (!supposed.empty()) {
    if (!situation.seen) situation.seen = observe(std::nullopt, pod, situation);
    const auto tainted = std::make_shared<Node>(*result.node);
    for (Taint& taint : supposed) {
      taint.added = tainted->taints_written = situation.now;
      tainted->taints.push_back(std::move(taint));
    }
    result.node = tainted;
    situation.node = tainted.get();
    situation.seen = observe(situation.seen, pod, situation);
  }
  if (pod.is_running()) result.deadline = deadline_of(pod, situation);
  auto& deadline = result.deadline;
  if (!deadline || deadline->taint < real_taints ||
      !is_builtin(result.taints()[deadline->taint].key)) {
    return result;
  }
  deadline->why = Doubt::kHypothetical;
  result.awaits_taint = awaits;
  if (awaits) deadline->latest = kUnknownTime;
  return result;
}

}  // namespace reprieve
