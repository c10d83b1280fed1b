// The command that `schedule` suggests.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/schedule_report.h"

namespace reprieve {
namespace {

// The silent nodes on which pods are in the way of their replacements, as far as fit on a line.
std::string nodes_to_fence(const ScheduleReport& report, const std::string& first) {
  constexpr size_t kLongestList = 90;
  std::set<std::string> named{first};
  std::string list = shell_word(first);
  for (const AffectedWorkload& each : report.workloads) {
    const auto blocked = each.held_up_by.find("stays-terminating");
    if (blocked == each.held_up_by.end()) continue;
    const std::string& name = report.selection.pods().node(blocked->second);
    if (report.view().node(name)->ready != Node::Ready::kFalse &&
        list.size() + name.size() < kLongestList && named.insert(name).second)
      list += ' ' + shell_word(name);
  }
  return list;
}

std::optional<NextStep> step_for(const ScheduleReport& report, const AffectedWorkload& each) {
  // A tenant can give an owner any name, and quotes may not survive when a long command is broken
  // into lines.
  if (shell_word(each.workload) != each.workload) return std::nullopt;
  const auto has = [&](std::string_view code) { return each.held_up_by.contains(code); };
  const std::string ns = "-n " + shell_word(each.ns);
  const std::string workload = ns + ' ' + each.workload;
  const auto pod_with = [&](std::string_view code) {
    return report.selection.pods().get(each.held_up_by.at(code));
  };
  if (has("stays-terminating")) {
    const std::string node = pod_with("stays-terminating").node;
    if (report.view().node(node)->ready == Node::Ready::kFalse)
      return NextStep{"To see why the node is NotReady",
                      "kubectl describe node " + shell_word(node)};
    return NextStep{"Only if you know that the machines are powered off, free their pods",
                    "kubectl reprieve fence " + nodes_to_fence(report, node), Right::kPatchNodes};
  }
  if (has(kNotReadyYet)) {
    return NextStep{"To see why a replacement is not Ready",
                    fmt::format("kubectl describe pod {} {}", ns,
                                shell_word(each.replicas.value().first_starting))};
  }
  if (has(kSpareNotCreated))
    return NextStep{"To see why no spare is created",
                    "kubectl get events " + ns + " --field-selector reason=FailedCreate"};
  if (has("unfinished"))
    return NextStep{"To finish the retime", "kubectl reprieve sync " + workload, Right::kPatchPods};
  if (has("overdue") || has(name_of(Obstacle::kNotTried)))
    return NextStep{"To see whether evictions can work", "kubectl reprieve status"};
  // Someone has chosen to keep these pods, which is worth questioning only if the service is down.
  if (!each.has_none_left()) return std::nullopt;
  const std::string purpose = "To let the worst workload fail over";
  if (has("pause"))
    return NextStep{purpose, "kubectl reprieve resume --all --only " + workload,
                    Right::kPatchPauses};
  if (!has("hold") && !has("never-leaves")) return std::nullopt;
  const LivePod pod = pod_with(has("hold") ? "hold" : "never-leaves");
  return NextStep{purpose,
                  fmt::format("kubectl reprieve set {} {} --evict-after 0s --release", ns,
                              shell_word(pod.name)),
                  Right::kPatchPods};
}

NextStep stop_evictions(const ScheduleReport& report, std::string purpose) {
  const std::string scope = report.selection.scope_flag();
  if (report.view().guard == GuardState::kOn)
    return {std::move(purpose), "kubectl reprieve pause " + scope + " --for 2h",
            Right::kCreatePauses};
  return {std::move(purpose), "kubectl reprieve hold " + scope, Right::kPatchPods};
}

}  // namespace

std::optional<NextStep> ScheduleReport::next_step() const {
  if (what_if) return std::nullopt;
  if (nodes.blames_control_plane || view().manager.away) {
    if (nodes.blames_control_plane && !pending.empty())
      return stop_evictions(*this, "The pods are probably still running, so stop the evictions");
    return NextStep{"To see what the API server reports", "kubectl get --raw '/readyz?verbose'"};
  }
  const auto is_for_a_live_nodes_taint = [&](const Due& due) {
    const NodeRef node = view().node(selection.pods().node(due.id));
    return !node->is_down() &&
           view().pause_at(now(), selection.pods().get(due.id), node.get()) == nullptr;
  };
  if (std::ranges::any_of(pending, is_for_a_live_nodes_taint))
    return stop_evictions(*this, "If the taint is a mistake, stop the evictions");
  for (const AffectedWorkload& each : workloads) {
    if (auto step = step_for(*this, each)) return step;
  }
  return std::nullopt;
}

}  // namespace reprieve
