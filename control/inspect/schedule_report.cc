#include "control/inspect/schedule_report.h"

#include <fmt/format.h>

#include <algorithm>

namespace reprieve {

ScheduleReport::ScheduleReport(const CommandView& view, std::optional<Taint> what_if,
                               const WholeScope& whole)
    : selection_(view.selection()),
      view_(view.get()),
      pauses_(pauses_in_force(view)),
      what_if_(std::move(what_if)),
      volumes_(selection_) {
  const Selection& selection = selection_;
  foresee_outage();
  const PodStore& pods = selection.pods();
  AffectedWorkloads affected;
  pods.for_each([&](PodStore::Id id) {
    if (!selection.on_chosen_node(pods.node(id))) return;
    const ScheduleEntry one = entry(id);
    if (one.deadline)
      (one.will_be_evicted() ? pending_ : paused_).push_back({one.deadline->nominal, id});
    if (one.will_be_evicted() && pending_.size() == 1) budgets_ = read_budgets(selection);
    find_replacement(one, affected);
    if (one.pod.is_running() && one.state().any_hold() && !one.deadline &&
        std::ranges::any_of(one.taints(), &Taint::evicts)) {
      held_.push_back(id);
    }
    if (one.node && !awaited_taint(*selection.node(one.pod.node)).empty())
      untainted_nodes_.insert(one.pod.node);
    if (const auto found = outlooks_.find(one.pod.node); found != outlooks_.end())
      nodes_by_outlook_[found->second].insert(one.pod.node);
  });
  std::ranges::stable_sort(pending_, {}, &Pending::deadline);
  std::ranges::stable_sort(paused_, {}, &Pending::deadline);
  if (!pending_.empty() || !affected.empty()) count_replicas(whole(), affected);
  workloads_ = std::move(affected).worst_first(now());
  find_concerns();
}

std::optional<bool> ScheduleReport::manager_is_away() const {
  const auto& manager = selection_.manager();
  return manager ? std::optional(manager->away) : std::nullopt;
}

void ScheduleReport::foresee_outage() {
  const Caller& caller = selection_.caller();
  const auto strikes = [&](const std::string& node) { return selection_.on_chosen_node(node); };
  const auto supposed =
      what_if_ ? std::optional(SupposedFailure{*what_if_, strikes}) : std::nullopt;
  outlooks_ = forecast_taints(selection_, view_, supposed);
  try {
    tripped_ = forecast_pauses(caller.api, view_, supposed);
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    caller.warn(std::string("automatic pauses are not foreseen: ") + error.what());
  }
  Pauses all = *view_.pauses;
  for (const auto& [pause, outcome] : tripped_) {
    if (outcome == TrippedPause::Outcome::kBegins) all.push_back(pause);
  }
  view_.pauses = std::make_shared<const Pauses>(std::move(all));
}

ScheduleEntry ScheduleReport::entry_in(const Selection& selection, const ClusterView& view,
                                       PodStore::Id id) const {
  LivePod pod = selection.pods().get(id);
  const bool supposed = what_if_ && selection_.on_chosen_node(pod.node) && view.node(pod.node);
  Forecast found = forecast(pod, view, supposed ? &*what_if_ : nullptr, outlooks_);
  return {std::move(found), std::move(pod)};
}

std::vector<Concern> ScheduleReport::concerns(const ScheduleEntry& one) const {
  auto found = concerns_of(one.pod, one, [&] { return volumes_.has_single_attach(one.pod); });
  if (auto concern = budget_concern(one)) found.push_back(*std::move(concern));
  return found;
}

std::optional<Concern> ScheduleReport::budget_concern(const ScheduleEntry& one) const {
  if (!one.will_be_evicted()) return std::nullopt;
  const std::string name = budgets_ ? budgets_->budget_of(one.pod) : "";
  if (budgets_ && name.empty()) return std::nullopt;
  // The node controller marks the pods of a node that fails as not Ready, and then they do not
  // wait.
  if (const Time until = one.budgets_until; until > now() && !has_builtin_taint(one.taints())) {
    return Concern{
        "budget-delays",
        (budgets_ ? "it waits for PodDisruptionBudget " + name
                  : "it waits for any PodDisruptionBudget that it has") +
            (until == kUnknownTime ? "" : ", until " + format_time(until) + " at the latest")};
  }
  std::string breach = budgets_ ? budgets_->breach(one.pod) : "";
  return breach.empty() ? std::nullopt : std::optional(Concern{"breaks-budget", std::move(breach)});
}

// Nothing if the pod has no spare, and gets none.
std::optional<Time> ScheduleReport::spare_starts(const ScheduleEntry& one) {
  if (!one.pod.is_running()) return std::nullopt;
  if (one.pod.aside) return one.pod.aside->since;
  const auto outlook = outlooks_.find(one.pod.node);
  if (!one.node->is_down() || (outlook != outlooks_.end() && outlook->second.all_are_down))
    return std::nullopt;
  const SpareTerms terms = spares_.terms_for(one.pod);
  if (terms.refusal || terms.audited) return std::nullopt;
  // A failure that is only supposed is marked now, as its taint lands now.
  Node node = *selection_.node(one.pod.node);
  if (what_if_ && !node.is_down()) {
    node.ready = what_if_->key == kNotReady ? Node::Ready::kFalse : Node::Ready::kUnknown;
    node.ready_changed = now();
  }
  const Time starts = std::max(course_of(node, now()).since + terms.after.seconds(), now());
  const bool goes_first = one.will_be_evicted() && one.deadline->nominal <= starts;
  return goes_first ? std::nullopt : std::optional(starts);
}

void ScheduleReport::find_replacement(const ScheduleEntry& one, AffectedWorkloads& affected) {
  if (!one.node || !one.node->is_in_trouble()) return;
  if (const auto starts = spare_starts(one))
    return affected.add_hit(one.pod, one, {.starts = *starts, .by_spare = true});
  const bool blocks = (one.deadline || one.pod.facts.terminating) &&
                      blocks_replacement(one.pod, one.node.get(),
                                         [&] { return volumes_.has_single_attach(one.pod); });
  if (const auto replacement = replacement_of(one.pod, one, concerns(one), blocks)) {
    affected.add_hit(one.pod, one, *replacement);
  } else if (one.pod.facts.terminating && one.node->has_failed()) {
    affected.add_replaced(one.pod);
  }
}

void ScheduleReport::count_replicas(const Selection* whole, AffectedWorkloads& affected) {
  if (whole == nullptr) {
    for (const auto& [deadline, id] : pending_) {
      if (budgets_) budgets_->add_eviction(selection_.pods().get(id));
    }
    return;
  }
  ClusterView of_whole = view_;
  of_whole.node = [&](const std::string& name) { return whole->node(name); };
  Volumes volumes_of_whole(*whole);
  Volumes& volumes = whole == &selection_ ? volumes_ : volumes_of_whole;
  whole->pods().for_each([&](PodStore::Id id) {
    const ScheduleEntry one = entry_in(*whole, of_whole, id);
    if (one.will_be_evicted() && budgets_) budgets_->add_eviction(one.pod);
    affected.add_replica(one.pod, one, is_stuck(one.pod, one.node.get(), [&] {
                           return volumes.has_single_attach(one.pod);
                         }));
  });
}

void ScheduleReport::find_concerns() {
  const std::hash<std::string> hash;
  fingerprint_ = held_.size() + 31 * tripped().size() + hash(view_.manager.away ? "away" : "");
  for (const auto& [outlook, nodes] : nodes_by_outlook_) fingerprint_ += hash(outlook.text);
  for (const Pause& pause : scheduled()) fingerprint_ += hash(pause.uid) + pause.generation;
  for (const AffectedWorkload& each : workloads_)
    fingerprint_ += hash(each.workload) *
                    (1 + 1009 * each.set_aside + (each.replicas ? each.replicas->ready_left : 0));
  for (const auto& [pause, behind] : pauses_)
    fingerprint_ +=
        hash(fmt::format("{} {} {} {}", pause.uid, pause.generation, behind.due, behind.pending));
  selection_.pods().for_each([&](PodStore::Id id) {
    if (!selection_.on_chosen_node(selection_.pods().node(id))) return;
    const ScheduleEntry one = entry(id);
    const std::vector<Concern> found = concerns(one);
    if (!found.empty()) with_concerns_.push_back(id);
    for (const Concern& concern : found) fingerprint_ += hash(one.pod.uid + concern.text);
    if (!one.deadline) return;
    fingerprint_ +=
        hash(fmt::format("{} {} {} {}", one.pod.uid, one.will_be_evicted(),
                         one.awaits_taint ? 0 : one.deadline->nominal, explain(one.deadline->why)));
  });
}

}  // namespace reprieve
