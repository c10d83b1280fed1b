// `schedule -o json`, written a pod at a time. docs/reference/json.md gives the format.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>

#include "cli/print/schedule.h"

namespace reprieve {
namespace {

JsonValue eviction(const PodOutlook& one, Time now) {
  const Deadline& deadline = *one.deadline;
  JsonValue out = json_pod(one.pod);
  out["evictAt"] = format_time(deadline.nominal);
  out["secondsLeft"] = std::max<Time>(deadline.nominal - now, 0);
  out["certainty"] = "exact";
  out["reason"] = nullptr;
  if (!deadline.exact()) {
    out["certainty"] = deadline.why == Doubt::kNoTimeAdded ? "unknown" : "estimate";
    out["reason"] = explain(deadline.why);
    out["earliest"] = format_time(deadline.earliest);
    out["latest"] = json_time(deadline.latest);
  }
  if (one.pod.aside) out["setAside"] = true;
  if (one.awaits_taint) out["awaitsTaint"] = true;
  out["taint"] = taint_text(one.evicting_taint());
  out["toleration"] = json_if(deadline.toleration);
  out["tolerationSeconds"] = json_if(deadline.toleration, [&](size_t index) {
    return json_if(one.pod.settings.tolerations[index].seconds);
  });
  out["rule"] = text_or_null(one.state().rule);
  return out;
}

JsonValue node_set_json(const NodeSet& set) {
  return {{"names", mapped(set.nodes, &Node::name)},
          {"since", json_time(set.first)},
          {"sharedLabel", text_or_null(set.label)}};
}

JsonValue affected_json(const AffectedWorkload& each) {
  using Replicas = AffectedWorkload::Replicas;
  return {{"namespace", each.ns},
          {"workload", each.workload},
          {"podsHit", each.hit},
          {"podsSetAside", each.set_aside},
          {"podsAwaitingSpare", each.awaiting_spare},
          {"readyLeft", json_if(each.replicas, &Replicas::ready_left)},
          {"replicas", json_if(each.replicas, &Replicas::all)},
          {"firstReplacementAt", json_time(each.first_replaced)},
          {"lastReplacementAt", json_time(each.last_replaced)},
          {"heldUpBy", mapped(each.held_up_by, [](const auto& cause) { return cause.first; })},
          {"pauses", each.pauses}};
}

// Those that have a pod to be evicted.
std::vector<const AffectedWorkload*> by_first_eviction(std::span<const AffectedWorkload> all) {
  auto found = mapped(all, [](const AffectedWorkload& each) { return &each; });
  std::erase_if(found, [](const AffectedWorkload* each) { return each->evicted == 0; });
  std::ranges::sort(found, {}, [](const AffectedWorkload* each) {
    return std::tie(each->first_evicted, each->ns, each->workload);
  });
  return found;
}

JsonValue evictions_json(const AffectedWorkload* each) {
  return {{"namespace", each->ns},
          {"workload", each->workload},
          {"evicted", each->evicted},
          {"replicas", json_if(each->replicas, [](auto& all) { return all.running + all.aside; })},
          {"losesEveryReplica", each->loses_all()},
          {"first", format_time(each->first_evicted)},
          {"last", format_time(each->last_evicted)}};
}

// `start` is the name of the member that says when it begins.
JsonValue pause_json(const Pause& pause, const char* start) {
  return {{"name", pause.name},
          {"by", pause.paused_by},
          {"reason", pause.reason},
          {start, format_time(pause.start())},
          {"until", json_time(pause.until)},
          {"covers", pause.scope.description()}};
}

}  // namespace

void print_schedule_json(const ScheduleReport& report, JsonOutput& json) {
  json.members(
      {{"now", format_time(report.now())},
       {"whatIf", json_if(report.what_if, taint_text)},
       {"controllerManagerAway", json_if(report.selection.manager(), &ControllerManager::away)},
       {"downNodes", node_set_json(report.nodes.down)},
       {"taintedNodes", node_set_json(report.nodes.tainted)},
       {"controlPlaneSuspected", report.nodes.blames_control_plane},
       {"nextCommand", json_if(report.next_step(), &NextStep::command)},
       {"untaintedNodes", report.untainted_nodes},
       {"unread", text_or_null(report.view().unread.text())}});
  json.list("evictions", report.pending,
            [&](const auto& due) { return eviction(report.outlook(due.id), report.now()); });
  json.list("affected", report.workloads, affected_json);
  json.list("workloads", by_first_eviction(report.workloads), evictions_json);
  json.list("taintOutlook", report.nodes_by_outlook, [](const auto& each) -> JsonValue {
    const auto& [outlook, nodes] = each;
    return {
        {"nodes", nodes}, {"taintComes", outlook.comes}, {"message", text_or_null(outlook.text)}};
  });
  json.list("held", report.held,
            [&](auto id) { return json_pod(report.selection.pods().get(id)); });
  json.list("pauses", report.pauses, [](const PauseInForce& each) {
    JsonValue out = pause_json(each.pause, "since");
    out.update({{"waiting", each.behind.due}, {"notYetDue", each.behind.pending}});
    return out;
  });
  json.list("scheduledPauses", scheduled_pauses(report.view()),
            [](const Pause& pause) { return pause_json(pause, "from"); });
  json.list("autoPauses", report.tripped, [](const TrippedPause& each) -> JsonValue {
    constexpr std::array kOutcomes{"begins", "in-force", "spent", "audited"};
    return {{"group", each.pause.group},
            {"reason", each.pause.reason},
            {"outcome", kOutcomes.at(static_cast<size_t>(each.outcome))}};
  });
  json.list("paused", report.paused, [&](const auto& due) {
    const PodOutlook one = report.outlook(due.id);
    return json_pod(one.pod, {{"dueAt", format_time(due.deadline)}, {"pause", one.pause->name}});
  });
  json.list("concerns", [&](const auto& add) {
    for (const PodStore::Id id : report.with_concerns) {
      const PodOutlook one = report.outlook(id);
      for (const Concern& concern : one.concerns)
        add(json_pod(one.pod, {{"code", concern.code}, {"message", concern.text}}));
    }
  });
  json.end();
}

}  // namespace reprieve
