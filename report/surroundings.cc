#include "report/surroundings.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/guard/spare_calls.h"
#include "kube/objects/objects.h"
#include "policy/guard/replicas.h"

namespace reprieve {

bool Surroundings::read_once(std::string_view what, const std::function<bool()>& read) {
  const auto [known, is_first] = was_read_.try_emplace(what);
  try {
    if (is_first) known->second = read();
  } catch (const std::runtime_error& error) {
    selection_.caller().warn(fmt::format("{} is not known: {}", what, error.what()));
  }
  return known->second;
}

// A user who may not list these is not warned, since most pods need none of them.
bool Surroundings::list_once(std::string_view what, const std::string& path,
                             const std::function<void(Json)>& visit) {
  return read_once(what, [&] { return list_if_allowed(selection_.caller(), path, visit); });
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

std::optional<size_t> Surroundings::read_budgets() {
  const auto keep = [&](Json object) {
    // With no selector it covers no pod, and with an empty one, all.
    if (!object["spec"]["selector"]) return;
    const Json status = object["status"];
    budgets_.push_back(
        {object["metadata"]["namespace"].string(), object["metadata"]["name"].string(),
         read_selector(object["spec"]["selector"]), status["currentHealthy"].integer().value_or(0),
         status["desiredHealthy"].integer().value_or(0)});
    DisruptionBudget& budget = budgets_.back();
    if (const auto* label =
            first_with(budget.selector, Requirement::Operator::kIn, &Requirement::op)) {
      for (const auto value :
           std::set<std::string_view>(label->values.begin(), label->values.end()))
        budgets_by_label_.insert({{budget.ns, label->key, value}, &budget});
    } else {
      budgets_by_label_.insert({{budget.ns, "", ""}, &budget});
    }
  };
  const std::string path = group_path("policy/v1", "poddisruptionbudgets", selection_.ns());
  if (!list_once("what disruption budgets allow", path, keep)) return std::nullopt;
  return budgets_.size();
}

std::vector<DisruptionBudget*> Surroundings::budgets_of(const Pod& pod) {
  std::vector<DisruptionBudget*> found;
  const auto try_label = [&](std::string_view key, std::string_view value) {
    const auto [first, end] = budgets_by_label_.equal_range({pod.ns, key, value});
    for (auto filed = first; filed != end; ++filed) {
      if (selects(filed->second->selector, pod.labels)) found.push_back(filed->second);
    }
  };
  try_label("", "");
  pod.labels.for_each(try_label);
  return found;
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
  const bool is_few = owners_.size() < kFewSets;
  const auto read = [&] {
    if (is_few) return owners_.emplace(set, read_owners(api, set_name(set), {})).second;
    std::set<std::string> wanted;
    const PodStore& pods = selection_.pods();
    pods.for_each([&](PodStore::Id id) { wanted.insert(pods.replica_set(id)); });
    owners_.merge(list_owners(api, selection_.ns(), wanted));
    return true;
  };
  if (owners_.contains(set)) return &owners_[set];
  if (!read_once(kWhat, read)) return nullptr;
  if (is_few) was_read_.erase(kWhat);  // The next set needs a read of its own.
  return &owners_[set];
}

SpareTerms Surroundings::spare_terms_of(const LivePod& pod, const ClusterView& view) {
  SpareTerms terms = spare_terms(pod, view);
  if (terms.refusal) return terms;
  const Owners* owners = owners_of(replica_set_of(pod));
  const auto list_all = [&] {
    neighbours_ = list_neighbours(selection_.caller().api, selection_.ns(), {});
    return true;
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
