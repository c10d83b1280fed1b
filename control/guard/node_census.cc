#include "control/guard/node_census.h"

#include <utility>

namespace reprieve {

bool NodeCensus::count(std::shared_ptr<const Policy> policy, Time now) {
  const bool new_policy = policy != policy_;
  if (new_policy) {
    policy_ = std::move(policy);
    groups_ = NodeGroups(policy_->guard.auto_pauses);
    counted_.clear();
    for (const auto& [name, node] : cache().nodes()) changed_.insert(name);
  }
  while (!to_recount_after_.empty() && to_recount_after_.begin()->first < now)
    changed_.insert(to_recount_after_.extract(to_recount_after_.begin()).value().second);
  const auto changed = std::exchange(changed_, {});
  if (policy_->guard.auto_pauses.empty()) return new_policy;
  for (const std::string& name : changed) recount(name, now, new_policy);
  return new_policy || !changed.empty();
}

void NodeCensus::pod_deleted(Id id) {
  const std::string& name = cache().pods().node(id);
  const NodeRef node = cache().node(name);
  if (node && (node->has_failed() || cache().outages().find(name))) changed_.insert(name);
}

void NodeCensus::recount(const std::string& name, Time now, bool is_first_count) {
  const auto old = counted_.extract(name);
  if (old) groups_.remove(*old.mapped().node, old.mapped().trouble.health());
  const NodeRef node = cache().node(name);
  if (!node) return;
  NodeTrouble trouble(*node, cache().outages().find(name), now);
  for (const Id id : cache().pods_on(name)) {
    if (trouble.needs_pods()) trouble.add(cache().pods().get(id));
  }
  if (old) trouble.follow(old.mapped().trouble);
  if (is_first_count) trouble.assume_emptied();
  if (const auto until = trouble.down_until()) to_recount_after_.emplace(*until, name);
  groups_.add(*node, trouble);
  counted_.emplace(name, Counted{node, std::move(trouble)});
}

}  // namespace reprieve
