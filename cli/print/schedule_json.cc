// `schedule -o json`, written a pod at a time. docs/plugin.md gives the format.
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
  if (one.awaits_taint) out["awaitsTaint"] = true;
  out["taint"] = taint_text(one.evicting_taint());
  out["toleration"] = or_null(deadline.toleration);
  out["tolerationSeconds"] =
      deadline.toleration ? or_null(one.pod.settings.tolerations[*deadline.toleration].seconds)
                          : Object();
  out["rule"] = one.state().rule.empty() ? Object() : Object(one.state().rule);
  return out;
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
  json.list("workloads", [&](const auto& add) {
    for (const WorkloadTotal& total : report.workloads()) {
      add({{"namespace", total.ns},
           {"workload", total.workload},
           {"evicted", total.evicted},
           {"replicas", or_null(total.replicas)},
           {"losesEveryReplica", total.loses_all()},
           {"first", format_time(total.first)},
           {"last", format_time(total.last)}});
    }
  });
  json.list("taintOutlook", [&](const auto& add) {
    for (const auto& [outlook, nodes] : report.nodes_by_outlook())
      add({{"nodes", nodes}, {"taintComes", outlook.comes}, {"message", json_text(outlook.text)}});
  });
  json.list("held", [&](const auto& add) {
    for (const PodStore::Id id : report.held()) add(json_pod(report.entry(id).pod));
  });
  json.members({{"pauses", pauses_json(report.pauses())}});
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
