#include "control/inspect/spare_outlook.h"

#include "control/guard/spare_calls.h"

namespace reprieve {

// Spares only add to what is shown, so no failure may stop a command in an outage.
bool SpareOutlook::try_to_read(const std::function<void()>& read) {
  try {
    if (!has_failed_) read();
  } catch (const std::runtime_error& error) {
    has_failed_ = true;
    selection_.caller().warn(std::string("what spares will do is not known: ") + error.what());
  }
  return !has_failed_;
}

const Owners* SpareOutlook::owners_of(const std::string& set) {
  // Up to this many, two requests for each are cheaper than two lists.
  constexpr size_t kFewSets = 8;
  Api& api = selection_.caller().api;
  const auto read = [&] {
    if (owners_.size() < kFewSets) {
      owners_[set] = read_owners(api, set_name(set), {});
      return;
    }
    std::set<std::string> wanted;
    const PodStore& pods = selection_.pods();
    pods.for_each([&](PodStore::Id id) { wanted.insert(pods.replica_set(id)); });
    owners_.merge(list_owners(api, selection_.ns(), wanted, {}));
    has_all_owners_ = true;
  };
  return owners_.contains(set) || has_all_owners_ || try_to_read(read) ? &owners_[set] : nullptr;
}

const Neighbours* SpareOutlook::neighbours_in(const std::string& ns) {
  const auto read = [&] {
    neighbours_ = list_neighbours(selection_.caller().api, selection_.ns(), {});
  };
  return neighbours_ || try_to_read(read) ? &(*neighbours_)[ns] : nullptr;
}

SpareTerms SpareOutlook::terms_for(const LivePod& pod) {
  SpareTerms terms = spare_terms(pod, view_);
  if (terms.refusal) return terms;
  const Owners* owners = owners_of(replica_set_of(pod));
  const Neighbours* neighbours = neighbours_in(pod.ns);
  terms.refusal = owners == nullptr || neighbours == nullptr
                      ? NoSpare::kUnread
                      : objection_to_spare(pod, *owners, *neighbours);
  const NodeRef node = view_.node(pod.node);
  if (!terms.refusal && node && node->is_down() &&
      was_bound_late(pod, course_of(*node, view_.now).since)) {
    terms.refusal = NoSpare::kBoundLate;
  }
  return terms;
}

std::map<std::string, std::optional<StaysAside>> SpareOutlook::pods_aside(Time time) {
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
  ClusterView then = view_;
  then.now = time;
  for (const auto& [set, members] : sets) {
    const Owners* owners = owners_of(set);
    if (owners == nullptr || view_.unread.nodes) break;
    for (const auto& [name, why] : plan_spares(members, scene_without_leader(then, *owners)).aside)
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
