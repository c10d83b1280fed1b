// The cluster's pods, nodes and namespaces, as three watches have told of them.
#pragma once

#include <array>

#include "control/cache/namespace_cache.h"
#include "control/cache/pod_index.h"
#include "control/cache/recent_nodes.h"
#include "policy/timing/situation.h"

namespace reprieve {

// It has no thread or lock of its own, and only asks `api` the time. WatchedCluster feeds it.
class ClusterCache {
 public:
  using Id = PodStore::Id;
  enum class Resource : uint8_t { kPods, kNodes, kNamespaces };

  // Is told of each change once the cache has it, and may read the cache. It is not told of what
  // was there before it began to listen.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void pod_changed(Id, const LivePod&) {}
    // The pod can still be read.
    virtual void pod_deleted(Id) {}
    // Its node or its namespace has changed.
    virtual void pod_affected(Id) {}
    // It has come, gone or changed. Comes before `pod_affected` for its pods.
    virtual void node_changed(const std::string& /*name*/) {}
  };

  explicit ClusterCache(const Api& api) : api_(api) {}
  ClusterCache(const ClusterCache&) = delete;

  void add_listener(Listener& listener) { listeners_.push_back(&listener); }
  void remove_listener(Listener& listener) { std::erase(listeners_, &listener); }

  // One call for each of a Follower's. `changed` and `deleted` throw InputError.
  void listing(Resource resource);
  void changed(Resource resource, Json object);
  void deleted(Resource resource, Json object);
  void listed(Resource resource);
  void current(Resource resource) { feed(resource).current = true; }
  void broken(Resource resource) { feed(resource).current = false; }

  // No list is under way, so nothing is missing for not having been read yet.
  bool complete() const;
  // Some watch is not running, so changes may have been missed.
  bool may_be_stale() const;

  const PodStore& pods() const { return pods_; }
  // These views last until the next change.
  std::span<const Id> pods_on(const std::string& node) const { return by_node_.of(node); }
  std::span<const Id> pods_in(const std::string& ns) const { return by_namespace_.of(ns); }
  NodeRef node(const std::string& name) const { return nodes_.find(name); }
  const auto& nodes() const { return nodes_.entries(); }
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) const {
    return namespaces_.find(name);
  }
  // Now, with what has been seen of the pod. `pod` and `node` may be newer than the cache's.
  Situation situation(const LivePod& pod, const Node* node) const;

 private:
  struct Feed {
    bool in_list = true;
    bool current = false;
  };
  Feed& feed(Resource resource) { return feeds_.at(static_cast<size_t>(resource)); }

  void put_pod(const LivePod& pod);
  void erase_pod(Id id);
  void node_changed(const std::string& name);
  void sight(Id id, const LivePod& pod, const NodeRef& node);
  void affect(std::span<const Id> pods);

  const Api& api_;
  std::vector<Listener*> listeners_;
  std::array<Feed, 3> feeds_;
  PodStore pods_;
  std::vector<bool> pod_is_listed_;
  std::deque<std::optional<Sighting>> sightings_;  // None while a list is under way.
  PodIndex by_node_;
  PodIndex by_namespace_;
  NamedCache<Node, read_node> nodes_{[this](const std::string& name) { node_changed(name); }};
  NamespaceCache namespaces_{[this](const std::string& name) { affect(pods_in(name)); }};
};

}  // namespace reprieve
