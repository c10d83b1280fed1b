#include "policy/time/taint_run.h"

#include <algorithm>

#include "policy/time/recorded_deadline.h"

namespace reprieve {
namespace {

bool is_last_write(const Taint& taint, const Node& node) {
  return taint.added && std::abs(node.taints_written - *taint.added) <= kSameMoment;
}

// Whether not-ready or unreachable may have been on the node until `oldest` came.
bool may_follow_builtin(const LivePod& pod, const Node& node, const Taint& oldest, Interval start) {
  if (is_builtin(oldest.key)) return may_be_swapped_in(oldest, pod, node);
  // The node controller takes its taints off within a few seconds of the node's return.
  constexpr Time kLingering = 2 * kClockSkew;
  return node.ready != Node::Ready::kNotReported &&
         (node.ready != Node::Ready::kTrue || node.ready_changed + kLingering >= start.earliest);
}

}  // namespace

Interval arrival_of(const Taint& taint, const Situation& situation) {
  const Node& node = *situation.node;
  Time by = std::min(node.taints_written != 0 ? node.taints_written : kUnknownTime, situation.now);
  if (situation.record) {
    const TaintPeriod& came = arrival_period(taint, *situation.record);
    if (came.seen) return {came.since, came.since};
    by = std::min(by, came.since);
  }
  if (is_last_write(taint, node)) return {*taint.added, *taint.added};
  if (!taint.added) return {0, by};
  return {std::min(*taint.added - kClockSkew, by), std::min(*taint.added + kClockSkew, by)};
}

bool may_be_swapped_in(const Taint& builtin, const LivePod& pod, const Node& node) {
  // The node controller marks a node's pods as not Ready only if the node was Ready until it went
  // silent. So a pod that became unready at that moment rules out an earlier not-ready.
  return builtin.key != kUnreachable || node.ready != Node::Ready::kUnknown ||
         pod.status.unready_since + kSameMoment < node.ready_changed;
}

Time not_before(const LivePod& pod, Time now) {
  const Time released = pod.settings.state->released.value_or(0);
  return std::max(pod.status.scheduled, released <= now + kClockSkew ? released : 0);
}

std::optional<TaintRun> taint_run_of(const LivePod& pod, std::span<const Toleration> tolerations,
                                     const Situation& situation) {
  const auto taints = situation.taints();
  std::optional<TaintRun> run;
  std::vector<bool> in_use(tolerations.size());
  for (size_t i = 0; i < taints.size(); ++i) {
    if (!countdown(tolerations, taints[i]).runs()) continue;
    const size_t match = *first_match(tolerations, taints[i]);
    in_use[match] = !tolerations[match].is_wildcard();
    const Interval came = arrival_of(taints[i], situation);
    if (!run) run = TaintRun{came, i};
    if (came.latest < run->start.latest) run->oldest = i;
    run->start = {std::min(run->start.earliest, came.earliest),
                  std::min(run->start.latest, came.latest)};
    run->undated = run->undated || !taints[i].added;
  }
  if (!run) return run;

  const Taint& oldest = taints[run->oldest];
  const bool builtin_gone = may_follow_builtin(pod, *situation.node, oldest, run->start);
  // The node controller's write takes off no taint but its own, but a swap hides earlier writes.
  const bool custom_gone =
      builtin_gone || !is_builtin(oldest.key) || !is_last_write(oldest, *situation.node);
  // A custom taint that has gone may have kept the timer of an earlier failure running.
  const auto may_have_bridged = [&](const Toleration& entry) {
    return !is_builtin(entry.key) && entry.seconds && !in_use[&entry - tolerations.data()];
  };
  const bool bridged = custom_gone && situation.node->ready_changed >= pod.status.scheduled &&
                       std::ranges::any_of(tolerations, may_have_bridged);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    const Toleration& entry = tolerations[i];
    const EvictAfter time = effective_time(entry.seconds);
    const bool possible = is_builtin(entry.key) ? builtin_gone || bridged : custom_gone;
    // A node can swap twice, or recover and fail again while another taint stays.
    const bool again = is_builtin(entry.key);
    if (possible && (!in_use[i] || again) && !time.is_never()) run->gone.push_back(time);
  }
  return run;
}

std::optional<Time> seen_start(const LivePod& pod, const Situation& situation) {
  if (!situation.record) return std::nullopt;
  const auto run = recorded_run(resting_tolerations(pod.settings), 0, *situation.record);
  return run && run->exact ? std::optional(run->began) : std::nullopt;
}

}  // namespace reprieve
