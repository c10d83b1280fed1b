// `schedule -o json`, written a pod at a time. docs/reference/json.md gives the format.
#include <nlohmann/json.hpp>

#include "cli/print/pause_report.h"
#include "cli/print/schedule.h"

namespace reprieve {
namespace {

using Object = JsonValue;

template <typename Value>
Object or_null(const std::optional<Value>& value) {
  return value ? Object(*value) : Object();
}

Object eviction(const ScheduleEntry& one, Time now) {
  const Deadline& deadline = *one.deadline;
  const bool exact = deadline.exact();
  Object out = json_pod(one.pod);
  out["evictAt"] = format_time(deadline.nominal);
  out["secondsLeft"] = std::max<Time>(deadline.nominal - now, 0);
  out["certainty"] = exact ? "exact" : deadline.why == Doubt::kNoTimeAdded ? "unknown" : "estimate";
  out["reason"] = exact ? Object() : Object(explain(deadline.why));
  if (!exact) {
    out["earliest"] = format_time(deadline.earliest);
    out["latest"] = json_time(deadline.latest);
  }
  if (one.pod.aside) out["setAside"] = true;
  if (one.awaits_taint) out["awaitsTaint"] = true;
  out["taint"] = taint_text(one.evicting_taint());
  out["toleration"] = or_null(deadline.toleration);
  out["tolerationSeconds"] =
      deadline.toleration ? or_null(one.pod.settings.tolerations[*deadline.toleration].seconds)
                          : Object();
  out["rule"] = one.state().rule.empty() ? Object() : Object(one.state().rule);
  return out;
}

Object affected_json(const AffectedWorkload& each) {
  const auto& all = each.replicas;
  return {{"namespace", each.ns},
          {"workload", each.workload},
          {"podsHit", each.hit},
          {"podsSetAside", each.set_aside},
          {"podsAwaitingSpare", each.awaiting_spare},
          {"readyLeft", all ? Object(all->ready_left) : Object()},
          {"replicas", all ? Object(all->all()) : Object()},
          {"firstReplacementAt", json_time(each.first_replaced)},
          {"lastReplacementAt", json_time(each.last_replaced)},
          {"heldUpBy", each.held_up_by},
          {"pauses", each.pauses}};
}

// Those that have a pod to be evicted.
std::vector<const AffectedWorkload*> by_first_eviction(std::span<const AffectedWorkload> all) {
  std::vector<const AffectedWorkload*> found;
  for (const AffectedWorkload& each : all) {
    if (each.evicted > 0) found.push_back(&each);
  }
  std::ranges::sort(found, {}, [](const AffectedWorkload* each) {
    return std::tie(each->first_evicted, each->ns, each->workload);
  });
  return found;
}

}  // namespace

void print_schedule_json(const ScheduleReport& report, JsonOutput& json) {
  const auto& what_if = report.what_if();
  json.members({{"now", format_time(report.now())},
                {"whatIf", json_text(what_if ? taint_text(*what_if) : "")},
                {"controllerManagerAway", or_null(report.manager_is_away())},
                {"untaintedNodes", report.untainted_nodes()},
                {"unread", json_text(report.unread().text())}});
  json.list("evictions", [&](const auto& add) {
    for (const auto& pending : report.pending())
      add(eviction(report.entry(pending.id), report.now()));
  });
  json.list("affected", [&](const auto& add) {
    for (const AffectedWorkload& each : report.workloads()) add(affected_json(each));
  });
  json.list("workloads", [&](const auto& add) {
    for (const AffectedWorkload* each : by_first_eviction(report.workloads())) {
      add({{"namespace", each->ns},
           {"workload", each->workload},
           {"evicted", each->evicted},
           {"replicas",
            each->replicas ? Object(each->replicas->running + each->replicas->aside) : Object()},
           {"losesEveryReplica", each->loses_all()},
           {"first", format_time(each->first_evicted)},
           {"last", format_time(each->last_evicted)}});
    }
  });
  json.list("taintOutlook", [&](const auto& add) {
    for (const auto& [outlook, nodes] : report.nodes_by_outlook())
      add({{"nodes", nodes}, {"taintComes", outlook.comes}, {"message", json_text(outlook.text)}});
  });
  json.list("held", [&](const auto& add) {
    for (const PodStore::Id id : report.held()) add(json_pod(report.entry(id).pod));
  });
  json.members({{"pauses", pauses_json(report.pauses())},
                {"scheduledPauses", scheduled_pauses_json(report.scheduled())}});
  json.list("autoPauses", [&](const auto& add) {
    constexpr std::array kOutcomes{"begins", "in-force", "spent", "audited"};
    for (const auto& [pause, outcome] : report.tripped()) {
      add({{"group", pause.group},
           {"reason", pause.reason},
           {"outcome", kOutcomes.at(static_cast<size_t>(outcome))}});
    }
  });
  json.list("paused", [&](const auto& add) {
    for (const auto& paused : report.paused()) {
      const ScheduleEntry one = report.entry(paused.id);
      Object out = json_pod(one.pod);
      out["dueAt"] = format_time(paused.deadline);
      out["pause"] = one.pause->name;
      add(out);
    }
  });
  json.list("concerns", [&](const auto& add) {
    for (const PodStore::Id id : report.with_concerns()) {
      const ScheduleEntry one = report.entry(id);
      for (const Concern& concern : report.concerns(one)) {
        Object out = json_pod(one.pod);
        out["code"] = concern.code;
        out["message"] = concern.text;
        add(out);
      }
    }
  });
  json.end();
}

}  // namespace reprieve
