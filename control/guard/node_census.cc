#include "control/guard/node_census.h"

#include <algorithm>
#include <utility>

namespace reprieve {

NodeCensus::NodeCensus(ClusterCache& cache, const Api& clock) : cache_(cache), clock_(clock) {
  cache_.add_listener(*this);
  for (const auto& [name, node] : cache_.nodes()) node_changed(name);
}

const NodeGroups& NodeCensus::count(std::shared_ptr<const Policy> policy) {
  if (policy != policy_) {
    policy_ = std::move(policy);
    groups_ = NodeGroups(policy_->guard.auto_pauses);
    for (const auto& [name, notes] : nodes_) {
      if (notes.counted) groups_.add(notes.counted->labels, notes.health);
    }
  }
  for (const std::string& name : std::exchange(changed_, {})) recount(name);
  return groups_;
}

void NodeCensus::pod_deleted(Id id) {
  const auto found = nodes_.find(cache_.pods().node(id));
  if (found != nodes_.end() && found->second.trouble.any()) changed_.insert(found->first);
}

void NodeCensus::node_changed(const std::string& name) {
  const NodeRef node = cache_.node(name);
  nodes_[name].trouble.update(node ? *node : Node(), clock_.now());
  changed_.insert(name);
}

void NodeCensus::recount(const std::string& name) {
  Notes& notes = nodes_.at(name);
  if (notes.counted) groups_.remove(notes.counted->labels, notes.health);
  notes.counted = cache_.node(name);
  if (!notes.counted) {
    nodes_.erase(name);
    return;
  }
  const auto is_evicted = [&](Id id) { return notes.trouble.evicts(cache_.pods().get(id)); };
  notes.health = notes.trouble.health(notes.trouble.any() &&
                                      std::ranges::any_of(cache_.pods_on(name), is_evicted));
  groups_.add(notes.counted->labels, notes.health);
}

}  // namespace reprieve
