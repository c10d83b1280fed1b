#include "policy/timing/taint_run.h"

#include <algorithm>

namespace reprieve {
namespace {

void mix(size_t& hash, size_t value) { hash = (hash ^ value) * 0x100000001b3 + (hash >> 29U); }
void mix(size_t& hash, std::string_view text) { mix(hash, std::hash<std::string_view>()(text)); }

bool is_last_write(const Taint& taint, const Node& node) {
  return taint.added && std::abs(node.taints_written - *taint.added) <= kSameMoment;
}

// Whether not-ready or unreachable may have been on the node until `oldest` came.
bool may_follow_builtin(const LivePod& pod, const Node& node, const Taint& oldest, Interval start) {
  if (oldest.key == kUnreachable) {
    // The node controller marks the pods only of a node that was Ready until it went silent.
    return node.ready != Node::Ready::kUnknown ||
           pod.status.unready_since + kSameMoment < node.ready_changed;
  }
  if (oldest.key == kNotReady) return true;
  // It takes its taints off within a few seconds of the node's return.
  constexpr Time kLingering = 2 * kClockSkew;
  return node.ready != Node::Ready::kNotReported &&
         (node.ready != Node::Ready::kTrue || node.ready_changed + kLingering >= start.earliest);
}

}  // namespace

Interval arrival_of(const Taint& taint, const Situation& situation) {
  const Node& node = *situation.node;
  if (is_last_write(taint, node)) return {*taint.added, *taint.added};
  const Time by =
      std::min(node.taints_written != 0 ? node.taints_written : kUnknownTime, situation.now);
  if (!taint.added) return {0, by};
  return {std::min(*taint.added - kClockSkew, by), std::min(*taint.added + kClockSkew, by)};
}

Time not_before(const LivePod& pod, Time now) {
  const Time released = pod.settings.state->released.value_or(0);
  return std::max(pod.status.scheduled, released <= now + kClockSkew ? released : 0);
}

std::optional<TaintRun> taint_run_of(const LivePod& pod, std::span<const Toleration> tolerations,
                                     const Situation& situation) {
  const auto taints = situation.taints();
  std::optional<TaintRun> outage;
  std::vector<bool> in_use(tolerations.size());
  for (size_t i = 0; i < taints.size(); ++i) {
    if (!countdown(tolerations, taints[i]).runs()) continue;
    const size_t match = *first_match(tolerations, taints[i]);
    in_use[match] = !tolerations[match].is_wildcard();
    const Interval came = arrival_of(taints[i], situation);
    if (!outage) outage = TaintRun{came, i};
    if (came.latest < outage->start.latest) outage->oldest = i;
    outage->start = {std::min(outage->start.earliest, came.earliest),
                     std::min(outage->start.latest, came.latest)};
    outage->undated = outage->undated || !taints[i].added;
  }
  if (!outage) return outage;

  const Taint& oldest = taints[outage->oldest];
  const bool builtin_gone = may_follow_builtin(pod, *situation.node, oldest, outage->start);
  // The node controller's write takes off no taint but its own, but a swap hides earlier writes.
  const bool custom_gone =
      builtin_gone || !is_builtin(oldest.key) || !is_last_write(oldest, *situation.node);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    const Toleration& entry = tolerations[i];
    const EvictAfter time = effective_time(entry.seconds);
    const bool possible = is_builtin(entry.key) ? builtin_gone : custom_gone;
    // A node can swap twice, or recover and fail again while another taint stays.
    const bool again = is_builtin(entry.key);
    if (possible && (!in_use[i] || again) && !time.is_never()) outage->gone.push_back(time);
  }
  return outage;
}

size_t node_hash(const LivePod& pod, const Situation& situation) {
  size_t hash = situation.node != nullptr ? static_cast<size_t>(situation.node->taints_written) : 0;
  mix(hash, pod.uid);
  for (const Taint& taint : situation.taints()) {
    for (const std::string* text : {&taint.key, &taint.value, &taint.effect}) mix(hash, *text);
    mix(hash, static_cast<size_t>(taint.added.value_or(0)));
  }
  return hash;
}

size_t pod_hash(const LivePod& pod) {
  auto hash = static_cast<size_t>(pod.settings.state->released.value_or(0));
  for (const Toleration& entry : pod.settings.tolerations) {
    for (const std::string* text : {&entry.key, &entry.op, &entry.value, &entry.effect})
      mix(hash, *text);
    mix(hash, static_cast<size_t>(entry.seconds.value_or(kUnknownTime)));
  }
  return hash;
}

std::optional<Interval> seen_start(const LivePod& pod, const Situation& situation) {
  const auto& seen = situation.seen;
  return seen && seen->node_hash == node_hash(pod, situation) ? seen->outage : std::nullopt;
}

}  // namespace reprieve
