#include "control/cache/cluster_cache.h"

#include <mutex>
#include <utility>

#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/time/deadline.h"

namespace reprieve {
namespace {

bool is_in_trouble(const NodeRef& node) { return node && node->is_in_trouble(); }

bool is_at_risk(const LivePod& pod, const NodeRef& node) {
  if (pod.facts.terminating || !is_in_trouble(node)) return false;
  const std::string_view awaited = node->awaited_taint();
  return is_evicted_by(pod, node->taints) ||
         (!awaited.empty() && is_evicted_by(pod, std::array{typical_taint(awaited)}));
}

}  // namespace

void ClusterCache::listing(Resource resource) {
  set_current(resource, false);
  feed(resource).in_list = true;
  if (resource == Resource::kLeases) return leases_.begin_list();
  if (resource == Resource::kNodes) return nodes_.begin_list();
  if (resource == Resource::kNamespaces) return namespaces_.begin_list();
  pod_is_listed_.assign(pod_is_listed_.size(), false);
}

void ClusterCache::changed(Resource resource, Json object) {
  if (resource == Resource::kLeases) return leases_.put(object);
  if (resource == Resource::kNodes) return nodes_.put(object);
  if (resource == Resource::kNamespaces) return namespaces_.put(object);
  put_pod(read_live_pod(object));
}

void ClusterCache::drop(Resource resource, const ObjectName& object) {
  if (resource == Resource::kLeases) return leases_.drop(object.name);
  if (resource == Resource::kNodes) return nodes_.drop(object.name);
  if (resource == Resource::kNamespaces) return namespaces_.drop(object.name);
  if (const auto id = pods_.find(object.text())) erase_pod(*id);
}

void ClusterCache::listed(Resource resource) {
  if (resource == Resource::kLeases) leases_.end_list();
  if (resource == Resource::kNamespaces) namespaces_.end_list();
  if (resource == Resource::kNodes) {
    nodes_.end_list();
    // Such a node can look the same as before although its taint was taken off and put back.
    for (const auto& [name, node] : nodes()) {
      const OutageRef record = outages_.find(name);
      if (record && !record->is_verifiable()) node_changed(name, node);
    }
  }
  if (resource == Resource::kPods) {
    pods_.for_each([&](Id id) {
      if (!pod_is_listed_[id]) erase_pod(id);
    });
  }
  feed(resource).in_list = false;
}

void ClusterCache::set_current(Resource resource, bool current) {
  if (std::exchange(feed(resource).current, current) != current && resource == Resource::kLeases)
    node_view_.set_watching(current, api_.now());
}

void ClusterCache::adopt(Outage stored) {
  const std::string name = stored.node;
  outages_.adopt(std::move(stored), node(name).get(), api_.now());
  tell_book_of_pods(name);
  for (Listener* listener : listeners_) listener->node_changed(name);
  affect(pods_on(name));
}

void ClusterCache::put_pod(const LivePod& pod) {
  auto known = pods_.find(pod.key());
  if (known && pods_.uid(*known) != pod.uid) erase_pod(*std::exchange(known, std::nullopt));
  const NodeRef its_node = node(pod.node);
  if (known) {
    set_at_risk(*known, false);
    by_node_.remove(pods_.node(*known), *known);
    by_replica_set_.remove(pods_.replica_set(*known), *known);
  }
  const Id id = pods_.put(pod);
  by_node_.add(pod.node, id);
  by_replica_set_.add(pods_.replica_set(id), id);
  if (!known) by_namespace_.add(pod.ns, id);
  if (id >= pod_is_listed_.size()) pod_is_listed_.resize(id + 1);
  at_risk_.resize(pod_is_listed_.size());
  pod_is_listed_[id] = true;
  set_at_risk(id, is_at_risk(pod, its_node));
  // Listeners come first, so that they can count a node's last pod before its Outage ends.
  for (Listener* listener : listeners_) listener->pod_changed(id, pod);
  tell_book_of_pods(pod.node);
}

void ClusterCache::erase_pod(Id id) {
  for (Listener* listener : listeners_) listener->pod_deleted(id);
  const std::string node = pods_.node(id);
  set_at_risk(id, false);
  const std::string& key = pods_.key(id);
  by_namespace_.remove(key.substr(0, key.find('/')), id);
  by_node_.remove(node, id);
  by_replica_set_.remove(pods_.replica_set(id), id);
  pods_.erase(id);
  tell_book_of_pods(node);
}

void ClusterCache::node_changed(const std::string& name, const NodeRef& before) {
  const NodeRef after = node(name);
  const bool watched = !feed(Resource::kNodes).in_list;
  node_view_.node_changed(before.get(), after.get());
  for (const Id id : pods_on(name)) {
    if (!after && at_risk_[id]) {
      for (Listener* listener : listeners_) listener->pod_orphaned(id, *before);
    }
    set_at_risk(id, is_in_trouble(after) && is_at_risk(pods_.get(id), after));
  }
  outages_.node_changed(before, after, watched, at_risk_on_.contains(name), api_.now());
  for (Listener* listener : listeners_) listener->node_changed(name);
  affect(pods_on(name));
}

void ClusterCache::set_at_risk(Id id, bool at_risk) {
  if (at_risk_[id] == at_risk) return;
  at_risk_[id] = at_risk;
  const std::string& node = pods_.node(id);
  if (at_risk) {
    ++at_risk_on_[node];
  } else if (--at_risk_on_[node] == 0) {
    at_risk_on_.erase(node);
  }
}

void ClusterCache::tell_book_of_pods(const std::string& name) {
  if (const NodeRef its_node = node(name);
      its_node && (is_in_trouble(its_node) || outages_.find(name)))
    outages_.pods_changed(*its_node, at_risk_on_.contains(name), api_.now());
}

void ClusterCache::affect(std::span<const Id> pods) {
  for (Listener* listener : listeners_) {
    for (const Id id : pods) listener->pod_affected(id);
  }
}

std::vector<std::jthread> watch_cluster(Api& api, ClusterCache& cache, FairMutex& mutex,
                                        void (*trouble)(std::string_view), const std::string& ns,
                                        bool with_leases) {
  using enum ClusterCache::Resource;
  std::vector<std::jthread> threads;
  const auto start = [&](const std::string& path, ClusterCache::Resource resource) {
    const auto locked = [&](auto tell) {
      return [&cache, resource, &mutex, tell](const auto&... news) {
        const std::lock_guard lock(mutex);
        (cache.*tell)(resource, news...);
      };
    };
    const std::string topic = path.substr(path.rfind('/') + 1) + ": ";
    const auto broken = [trouble, topic](const ApiError& error, bool is_news) {
      if (is_news) trouble(topic + error.what());
    };
    // An object that cannot be read is dropped from the cache, and the watch goes on.
    const auto drop = locked(&ClusterCache::drop);
    const auto unreadable = [trouble, topic, drop](const UnreadableObject& object) {
      trouble(topic + object.text());
      drop(ObjectName{object.ns, object.name});
    };
    threads.push_back(start_following(api, path,
                                      {.listing = locked(&ClusterCache::listing),
                                       .changed = locked(&ClusterCache::changed),
                                       .deleted = locked(&ClusterCache::deleted),
                                       .listed = locked(&ClusterCache::listed),
                                       .broken = broken,
                                       .unreadable = unreadable,
                                       .fresh = locked(&ClusterCache::set_current)}));
  };
  start(core_path("pods", ns), kPods);
  start(core_path("nodes"), kNodes);
  start(core_path("namespaces"), kNamespaces);
  if (with_leases) start(kNodeLeasesPath, kLeases);
  return threads;
}

}  // namespace reprieve
