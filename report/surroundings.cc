#include "report/surroundings.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/guard/spare_calls.h"
#include "kube/objects/objects.h"
#include "policy/guard/replicas.h"

namespace reprieve {

void BudgetTally::add_budget(const std::string& ns, DisruptionBudget budget) {
  const size_t index = budgets_.size();
  const Selector& selector = budgets_.emplace_back(std::move(budget)).selector;
  const auto label = std::ranges::find(selector, Requirement::Operator::kIn, &Requirement::op);
  Shelves& shelves = by_namespace_[ns];
  if (label == selector.end()) {
    shelves.emplace(Shelves::key_type(), index);
    return;
  }
  for (const std::string& value : std::set(label->values.begin(), label->values.end()))
    shelves.emplace(std::pair(label->key, value), index);
}

std::vector<size_t> BudgetTally::covering(const Pod& pod) const {
  std::vector<size_t> found;
  const auto shelves = by_namespace_.find(pod.ns);
  if (shelves == by_namespace_.end()) return found;
  const auto try_shelf = [&](std::string_view key, std::string_view value) {
    const auto [first, end] = shelves->second.equal_range({std::string(key), std::string(value)});
    for (auto filed = first; filed != end; ++filed) {
      if (selects(budgets_[filed->second].selector, pod.labels)) found.push_back(filed->second);
    }
  };
  try_shelf("", "");
  pod.labels.for_each(try_shelf);
  return found;
}

std::string BudgetTally::budget_of(const Pod& pod) const {
  const std::vector<size_t> found = covering(pod);
  return found.empty() ? "" : budgets_[found[0]].name;
}

void BudgetTally::add_eviction(const LivePod& pod) {
  // A pod that is not Ready is missing from the budget's count already.
  if (!pod.status.ready) return;
  for (const size_t index : covering(pod)) {
    budgets_[index].healthy = std::max<int64_t>(budgets_[index].healthy - 1, 0);
  }
}

std::string BudgetTally::breach(const Pod& pod) const {
  for (const size_t index : covering(pod)) {
    const DisruptionBudget& budget = budgets_[index];
    if (budget.healthy >= budget.needed) continue;
    return fmt::format("PodDisruptionBudget {} needs {} Ready, and these evictions leave {}",
                       budget.name, budget.needed, budget.healthy);
  }
  return "";
}

bool Surroundings::attempt(std::string_view what, const std::function<void()>& read) {
  try {
    if (!failed_.contains(what)) read();
  } catch (const std::runtime_error& error) {
    failed_.insert(what);
    selection_.caller().warn(fmt::format("{} is not known: {}", what, error.what()));
  }
  return !failed_.contains(what);
}

bool Surroundings::read_once(std::string_view what, const std::function<void()>& read) {
  return tried_.insert(what).second ? attempt(what, read) : !failed_.contains(what);
}

// A user who may not list these is not warned, since most pods need none of them.
bool Surroundings::list_once(std::string_view what, const std::string& path,
                             const std::function<void(Json)>& visit) {
  return read_once(what, [&] {
    if (!list_if_allowed(selection_.caller(), path, visit)) failed_.insert(what);
  });
}

Succession Surroundings::succession_of(const LivePod& pod) {
  if (pod.owner_kind.empty()) return Succession::kNone;
  if (controller_waits_for(pod)) return Succession::kControllerWaits;
  if (pod.owner_kind == "Job" && pod.is_running()) {
    list_once("which Jobs wait for their pods", group_path("batch/v1", "jobs", selection_.ns()),
              [&](Json job) {
                if (job["spec"]["podReplacementPolicy"].text() == "Failed")
                  waiting_jobs_.insert(key_in(job["metadata"]));
              });
    if (waiting_jobs_.contains(pod.ns + '/' + pod.owner_name)) return Succession::kControllerWaits;
  }
  const auto listed = neighbours_.find(pod.ns);
  if (!pod.claims.empty() && listed == neighbours_.end()) {
    list_once("which volumes can be shared", core_path("persistentvolumeclaims", selection_.ns()),
              [&](Json claim) { add_claim(claim, claims_); });
  }
  const Neighbours& claims = listed == neighbours_.end() ? claims_ : listed->second;
  return pod.has_single_attach(claims.shared_claims) ? Succession::kVolumeWaits
                                                     : Succession::kAtOnce;
}

bool Surroundings::is_stuck(const LivePod& pod, const Node* node) {
  return pod.facts.terminating && keeps_pods_terminating(node) && waits(succession_of(pod));
}

BudgetTally* Surroundings::budgets() {
  const auto keep = [&](Json budget) {
    // With no selector it covers no pod, and with an empty one, all.
    if (!budget["spec"]["selector"]) return;
    const Json status = budget["status"];
    budgets_.add_budget(
        budget["metadata"]["namespace"].string(),
        {budget["metadata"]["name"].string(), read_selector(budget["spec"]["selector"]),
         status["currentHealthy"].integer().value_or(0),
         status["desiredHealthy"].integer().value_or(0)});
  };
  const std::string path = group_path("policy/v1", "poddisruptionbudgets", selection_.ns());
  return list_once("what disruption budgets allow", path, keep) ? &budgets_ : nullptr;
}

std::string Surroundings::evictors_complaint(const LivePod& pod, Time time) {
  const auto keep = [&](Json event) {
    auto& latest = complaints_[event["involvedObject"]["uid"].string()];
    latest =
        std::max(latest, {event["lastTimestamp"].time().value_or(0), event["message"].string()});
  };
  list_once("why overdue pods stay",
            with_query(core_path("events", selection_.ns()),
                       {{"fieldSelector", "reason=EvictionBlocked"}}),
            keep);
  const auto found = complaints_.find(pod.uid);
  return found != complaints_.end() && found->second.first > time ? found->second.second : "";
}

const Owners* Surroundings::owners_of(const std::string& set) {
  // Up to this many, two requests for each are cheaper than two lists.
  constexpr size_t kFewSets = 8;
  constexpr std::string_view kWhat = "what spares will do";
  Api& api = selection_.caller().api;
  const auto read_one = [&] { owners_[set] = read_owners(api, set_name(set), {}); };
  const auto list_all = [&] {
    std::set<std::string> wanted;
    const PodStore& pods = selection_.pods();
    pods.for_each([&](PodStore::Id id) { wanted.insert(pods.replica_set(id)); });
    owners_.merge(list_owners(api, selection_.ns(), wanted));
  };
  const bool is_known =
      owners_.contains(set) ||
      (owners_.size() < kFewSets ? attempt(kWhat, read_one) : read_once(kWhat, list_all));
  return is_known ? &owners_[set] : nullptr;
}

SpareTerms Surroundings::spare_terms_of(const LivePod& pod, const ClusterView& view) {
  SpareTerms terms = spare_terms(pod, view);
  if (terms.refusal) return terms;
  const Owners* owners = owners_of(replica_set_of(pod));
  const auto list_all = [&] {
    neighbours_ = list_neighbours(selection_.caller().api, selection_.ns(), {});
  };
  terms.refusal =
      owners != nullptr && read_once("what selects the pods that may get spares", list_all)
          ? objection_to_spare(pod, *owners, neighbours_[pod.ns])
          : kSpareUnread;
  const NodeRef node = view.node(pod.node);
  if (!terms.refusal && node && node->is_down() &&
      was_bound_late(pod, course_of(*node, view.now).since)) {
    terms.refusal = kBoundLate;
  }
  return terms;
}

std::map<std::string, std::optional<StaysAside>> Surroundings::pods_aside(const ClusterView& view) {
  const PodStore& pods = selection_.pods();
  std::map<std::string, std::optional<StaysAside>> found;
  std::map<std::string, std::vector<LivePod>> sets;
  pods.for_each([&](PodStore::Id id) {
    if (pods.replica_set(id).empty()) return;
    const LivePod pod = pods.get(id);
    if (!pod.aside || pod.facts.terminating) return;
    found[pod.key()];
    sets[pods.replica_set(id)];
  });
  pods.for_each([&](PodStore::Id id) {
    if (const auto set = sets.find(pods.replica_set(id)); set != sets.end())
      set->second.push_back(pods.get(id));
  });
  for (const auto& [set, members] : sets) {
    const Owners* owners = owners_of(set);
    if (owners == nullptr || view.unread.nodes) break;
    for (const auto& [name, why] : plan_spares(members, scene_without_leader(view, *owners)).aside)
      found[members.front().ns + '/' + name] = why;
  }
  return found;
}

SpareScene scene_without_leader(const ClusterView& view, const Owners& owners) {
  const auto course = [&view](const std::string& name) {
    const NodeRef node = view.node(name);
    return node ? course_of(*node, view.now) : NodeCourse();
  };
  return {view, course, &owners};
}

}  // namespace reprieve
