// What a Selection says of the pods that it has read.
#include <algorithm>

#include "control/inspect/selection.h"
#include "policy/model/selector_syntax.h"

namespace reprieve {

bool list_if_allowed(const Caller& caller, const std::string& path,
                     const std::function<void(Json)>& visit) {
  try {
    list(caller.api, path, visit, {},
         [&](const UnreadableObject& object) { caller.warn(object.text()); });
    return true;
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    return false;
  }
}

bool Selection::is_empty() const {
  bool empty = true;
  pods_.for_each([&](PodStore::Id id) { empty = empty && !on_chosen_node(pods_.node(id)); });
  return empty;
}

bool Selection::is_asked_for(const Pod& pod) const {
  return names(pod) ||
         std::ranges::any_of(named_, [&](const WorkloadName& each) { return each.has(pod); });
}

OutageRef Selection::seen_outage(const std::string& node) const {
  const auto found = seen_outages_.find(node);
  return found == seen_outages_.end() ? nullptr : found->second;
}

void Selection::refresh(const ClusterCache& cache) {
  const auto parsed = [](const std::string& text) {
    return text.empty() ? Selector() : parse_selector_syntax(text);
  };
  const Selector of_pods = parsed(options_.selector);
  const Selector of_nodes = parsed(options_.node_selector);
  nodes_ = {cache.nodes().begin(), cache.nodes().end()};
  if (!of_nodes.empty()) {
    chosen_nodes_.emplace();
    for (const auto& [name, node] : nodes_) {
      const bool listed = options_.nodes.empty() || std::ranges::count(options_.nodes, name) > 0;
      if (listed && selects(of_nodes, node->labels)) chosen_nodes_->insert(name);
    }
  }
  pods_ = {};
  seen_outages_.clear();
  for (const auto& [name, node] : nodes_) {
    if (OutageRef record = cache.outages().find(name)) seen_outages_[name] = std::move(record);
  }
  const auto keep = [&](PodStore::Id id) {
    if (!needs_.every_node && !on_chosen_node(cache.pods().node(id))) return;
    const LivePod pod = cache.pods().get(id);
    if (!selects(of_pods, pod.labels) || (!named_.empty() && !is_asked_for(pod))) return;
    pods_.put(pod);
  };
  if (ns_.empty()) return cache.pods().for_each(keep);
  for (const PodStore::Id id : cache.pods_in(ns_)) keep(id);
}

}  // namespace reprieve
