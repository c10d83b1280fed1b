#include "control/cache/cluster_cache.h"

#include <algorithm>

#include "kube/objects/objects.h"
#include "policy/timing/deadline.h"

namespace reprieve {

void ClusterCache::listing(Resource resource) {
  feed(resource) = {};
  if (resource != Resource::kNamespaces) sightings_.assign(sightings_.size(), std::nullopt);
  if (resource == Resource::kNodes) return nodes_.begin_list();
  if (resource == Resource::kNamespaces) return namespaces_.begin_list();
  pod_is_listed_.assign(pod_is_listed_.size(), false);
}

void ClusterCache::changed(Resource resource, Json object) {
  if (resource == Resource::kNodes) return nodes_.put(object);
  if (resource == Resource::kNamespaces) return namespaces_.put(object);
  put_pod(read_live_pod(object));
}

void ClusterCache::deleted(Resource resource, Json object) {
  if (resource == Resource::kNodes) return nodes_.erase(object);
  if (resource == Resource::kNamespaces) return namespaces_.erase(object);
  const Json metadata = object["metadata"];
  const auto id = pods_.find(metadata["namespace"].string() + '/' + metadata["name"].string());
  if (id) erase_pod(*id);
}

void ClusterCache::listed(Resource resource) {
  if (resource == Resource::kNodes) nodes_.end_list();
  if (resource == Resource::kNamespaces) namespaces_.end_list();
  if (resource == Resource::kPods) {
    pods_.for_each([&](Id id) {
      if (!pod_is_listed_[id]) erase_pod(id);
    });
  }
  feed(resource).in_list = false;
  if (resource == Resource::kNamespaces) return;
  pods_.for_each([&](Id id) { sight(id, pods_.get(id), node(pods_.node(id))); });
}

bool ClusterCache::complete() const { return std::ranges::none_of(feeds_, &Feed::in_list); }

bool ClusterCache::may_be_stale() const { return !std::ranges::all_of(feeds_, &Feed::current); }

Situation ClusterCache::situation(const LivePod& pod, const Node* node) const {
  const auto id = pods_.find(pod.key());
  return {.now = api_.now(), .node = node, .seen = id ? sightings_[*id] : std::nullopt};
}

void ClusterCache::put_pod(const LivePod& pod) {
  const auto known = pods_.find(pod.key());
  if (known && pods_.uid(*known) != pod.uid) sightings_[*known].reset();
  if (known) by_node_.remove(pods_.node(*known), *known);
  const Id id = pods_.put(pod);
  by_node_.add(pod.node, id);
  if (!known) by_namespace_.add(pod.ns, id);
  if (id >= pod_is_listed_.size()) pod_is_listed_.resize(id + 1);
  pod_is_listed_[id] = true;
  sightings_.resize(pod_is_listed_.size());
  sight(id, pod, node(pod.node));
  for (Listener* listener : listeners_) listener->pod_changed(id, pod);
}

void ClusterCache::erase_pod(Id id) {
  for (Listener* listener : listeners_) listener->pod_deleted(id);
  const std::string& key = pods_.key(id);
  by_namespace_.remove(key.substr(0, key.find('/')), id);
  by_node_.remove(pods_.node(id), id);
  pods_.erase(id);
  sightings_[id].reset();
}

void ClusterCache::node_changed(const std::string& name) {
  const NodeRef now = node(name);
  for (const Id id : pods_on(name)) sight(id, pods_.get(id), now);
  for (Listener* listener : listeners_) listener->node_changed(name);
  affect(pods_on(name));
}

void ClusterCache::sight(Id id, const LivePod& pod, const NodeRef& node) {
  std::optional<Sighting>& seen = sightings_[id];
  if (!node || feed(Resource::kPods).in_list || feed(Resource::kNodes).in_list) return seen.reset();
  seen = observe(seen, pod, {api_.now(), node.get()});
}

void ClusterCache::affect(std::span<const Id> pods) {
  for (Listener* listener : listeners_) {
    for (const Id id : pods) listener->pod_affected(id);
  }
}

}  // namespace reprieve
