#include "report/schedule_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

std::optional<WhatIf> on_chosen_nodes(const std::optional<Taint>& taint,
                                      const Selection& selection) {
  if (!taint) return std::nullopt;
  return WhatIf{*taint, [&](const std::string& node) { return selection.on_chosen_node(node); }};
}

// The first to be added with a code is its example.
void add_cause(std::vector<Cause>& causes, const Cause& cause) {
  Cause* known = first_with(causes, cause.code, &Cause::code);
  if (known == nullptr) return causes.push_back(cause);
  known->pods += cause.pods;
}

}  // namespace

ScheduleReport::ScheduleReport(const CommandView& view, const std::optional<Taint>& supposed,
                               const WholeScope& whole)
    : selection(view.selection()),
      what_if(supposed),
      pauses(pauses_in_force(view)),
      cluster_(view.get(), read_known_nodes(view, supposed.has_value()),
               on_chosen_nodes(supposed, selection)) {
  if (!unless_forbidden([&] { tripped = cluster_.add_automatic_pauses(selection); }))
    selection.caller().warn(
        "automatic pauses are not foreseen: that needs the right to list all pods");
  AffectedWorkloads affected;
  std::set<std::string> evicting;
  selection.pods().for_each([&](Id id) {
    if (selection.on_chosen_node(selection.pods().node(id))) add_pod(id, affected, evicting);
  });
  std::ranges::stable_sort(pending, {}, &Due::deadline);
  std::ranges::stable_sort(paused, {}, &Due::deadline);
  if (!pending.empty() || !affected.empty()) count_replicas(whole(), affected);
  workloads = worst_first(std::move(affected), now());
  order_causes();
  nodes = find_troubled_nodes(cluster_, evicting);

  note(held.size(), tripped.size(), view.get().manager.away, nodes.down.nodes.size(),
       nodes.tainted.nodes.size(), nodes.unmarked);
  for (const auto& [outlook, names] : nodes_by_outlook) note(outlook.text);
  for (const Cause& cause : causes) note(cause.code, cause.pods);
  for (const Pause& pause : scheduled_pauses(view.get())) note(pause.uid, pause.generation);
  for (const AffectedWorkload& each : workloads)
    note(each.workload, each.set_aside, each.replicas ? each.replicas->ready_left : 0);
  for (const auto& [pause, behind] : pauses)
    note(pause.uid, pause.generation, behind.due, behind.pending);
}

PodOutlook ScheduleReport::outlook(Id id) const {
  PodOutlook one = outlook_of(selection.pods().get(id), cluster_, surroundings_);
  const bool waits_for_budget = contains(one.concerns, "budget-delays", &Concern::code);
  if (auto breach = one.will_be_evicted() && !waits_for_budget ? breach_by(one.pod) : std::nullopt)
    one.concerns.push_back(*std::move(breach));
  return one;
}

// Taint evictions ask no budget, so together they may break one.
std::optional<Concern> ScheduleReport::breach_by(const LivePod& pod) const {
  if (!counts_budgets_) return std::nullopt;
  for (const DisruptionBudget* budget : surroundings_.budgets_of(pod)) {
    if (budget->healthy >= budget->needed) continue;
    return Concern{
        "breaks-budget",
        fmt::format("PodDisruptionBudget {} needs {} Ready, and these evictions leave {}",
                    budget->name, budget->needed, budget->healthy)};
  }
  return std::nullopt;
}

void ScheduleReport::add_pod(Id id, AffectedWorkloads& affected, std::set<std::string>& evicting) {
  const PodOutlook one = outlook(id);
  const LivePod& pod = one.pod;
  const bool is_hit = one.replacement || (pod.facts.terminating && one.is_on_failed_node()) ||
                      cluster_.fences().led_to(pod);
  if (is_hit && !pod.owner_kind.empty())
    affected.try_emplace(workload_key(pod), pod).first->second.add_hit(id, one);
  const auto held_up_by = one.replacement ? one.replacement->held_up_by : std::vector<Concern>();
  for (const Concern& cause : held_up_by) add_cause(causes, {cause, pod.key(), 1});
  if (!one.concerns.empty()) with_concerns.push_back(id);
  for (const Concern& concern : one.concerns) {
    note(pod.uid, concern.text);
    if (!contains(held_up_by, concern.text, &Concern::text))
      add_cause(causes, {concern, pod.key(), 1});
  }
  if (!one.node || !one.node->is_in_trouble()) return;
  const bool is_held = pod.is_running() && one.state().any_hold() && !one.deadline &&
                       one.node->has_no_execute_taint();
  if (is_held) held.push_back(id);
  if (is_held || one.deadline) evicting.insert(pod.node);
  if (const NodeRef real = selection.node(pod.node); real && !real->awaited_taint().empty())
    untainted_nodes.insert(pod.node);
  if (one.taint_outlook != nullptr) nodes_by_outlook[*one.taint_outlook].insert(pod.node);
  if (!one.deadline) return;
  if (one.deadline->why != Doubt::kNone) ++doubts[one.deadline->why];
  (one.will_be_evicted() ? pending : paused).push_back({one.deadline->nominal, id});
  const bool counts_from_now = one.awaits_taint || what_if;
  note(pod.uid, one.will_be_evicted(), counts_from_now ? 0 : one.deadline->nominal,
       static_cast<int>(one.deadline->why));
}

void ScheduleReport::count_replicas(const Selection* whole, AffectedWorkloads& affected) {
  counts_budgets_ = !pending.empty() && surroundings_.read_budgets().value_or(0) > 0;
  (whole != nullptr ? *whole : selection).pods().for_each([&](Id, const LivePod& pod) {
    const NodeRef node = view().node(pod.node);
    const Forecast found = node && node->is_in_trouble() ? cluster_.forecast(pod) : Forecast();
    const auto workload = whole != nullptr ? affected.find(workload_key(pod)) : affected.end();
    if (workload != affected.end()) workload->second.add_replica(pod, found);
    // A pod that is not Ready is missing from its budgets' counts already.
    if (!counts_budgets_ || !found.will_be_evicted() || !pod.status.ready) return;
    for (DisruptionBudget* budget : surroundings_.budgets_of(pod))
      budget->healthy = std::max<int64_t>(budget->healthy - 1, 0);
  });
  if (!counts_budgets_) return;
  for (const auto& [deadline, id] : pending) {
    if (!breach_by(selection.pods().get(id))) continue;
    const PodOutlook one = outlook(id);
    if (one.concerns.back().code != "breaks-budget") continue;
    if (one.concerns.size() == 1) with_concerns.push_back(id);
    add_cause(causes, {one.concerns.back(), one.pod.key(), 1});
  }
}

void ScheduleReport::order_causes() {
  const std::vector<Cause> counted = std::exchange(causes, {});
  for (const AffectedWorkload& workload : workloads) {
    for (const auto& [code, id] : workload.held_up_by) {
      if (code == kNotReadyYet) {
        add_cause(causes,
                  {{code, "it replaces a pod of a failed node, and is Pending or not Ready"},
                   workload.ns + '/' + workload.replicas.value().first_starting,
                   workload.replicas.value().starting});
      } else if (code == kSpareNotCreated) {
        add_cause(
            causes,
            {{code, "a pod is set aside, and no spare has been created. Usually a quota is full"},
             workload.ns + '/' + workload.workload,
             workload.replicas.value().missing_spares()});
      } else if (!contains(causes, code, &Cause::code)) {
        const PodOutlook one = outlook(id);
        causes.push_back(
            {*first_with(one.replacement.value().held_up_by, code, &Concern::code), one.pod.key()});
      }
    }
  }
  for (const Cause& cause : counted) add_cause(causes, cause);
}

}  // namespace reprieve
