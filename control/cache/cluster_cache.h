// The cluster's pods, nodes, namespaces and kubelets' Leases, as watches have told of them, with
// the Outage records that follow from those changes.
#pragma once

#include <algorithm>
#include <array>
#include <thread>
#include <unordered_map>

#include "control/cache/namespace_cache.h"
#include "control/cache/pod_store.h"
#include "control/cache/stored_nodes.h"
#include "control/runtime/workers.h"
#include "kube/objects/objects.h"
#include "policy/guard/cluster_view.h"
#include "policy/guard/outage_book.h"

namespace reprieve {

// It has no thread or lock of its own, and only asks `api` the time. watch_cluster feeds it.
class ClusterCache {
 public:
  using Id = PodStore::Id;
  // Only the guard watches the Leases, and the cache is complete and current without them.
  enum class Resource : uint8_t { kPods, kNodes, kNamespaces, kLeases };

  // Is told of each change once the cache has it, and may read the cache. Make it while the cache
  // is empty, since it is not told of what was there before.
  class Listener {
   public:
    explicit Listener(ClusterCache& cache) : cache_(cache) { cache.listeners_.push_back(this); }
    Listener(const Listener&) = delete;
    virtual ~Listener() { std::erase(cache_.listeners_, this); }

    virtual void pod_changed(Id, const LivePod&) {}
    // The pod can still be read.
    virtual void pod_deleted(Id) {}
    // Its node has been deleted while the pod was waiting for its eviction. The node's record is
    // still open.
    virtual void pod_orphaned(Id, const Node&) {}
    // Its node, that node's record or its namespace has changed.
    virtual void pod_affected(Id) {}
    // It has come, gone or changed. Comes before `pod_affected` for its pods.
    virtual void node_changed(const std::string& /*name*/) {}
    // As OutageBook::Changed.
    virtual void outage_changed(const OutageRef&, bool /*urgent*/) {}

   protected:
    ClusterCache& cache() const { return cache_; }

   private:
    ClusterCache& cache_;
  };

  explicit ClusterCache(const Api& api) : api_(api) { node_view_.set_watching(false, api.now()); }
  ClusterCache(const ClusterCache&) = delete;

  // One call for each of a Follower's. `changed` and `deleted` throw InputError.
  void listing(Resource resource);
  void changed(Resource resource, Json object);
  void drop(Resource resource, const ObjectName& object);
  void deleted(Resource resource, Json object) {
    const Json metadata = object["metadata"];
    drop(resource, {metadata["namespace"].string(), metadata["name"].string()});
  }
  void listed(Resource resource);
  void set_current(Resource resource, bool current);

  // No list is under way, so nothing is missing for not having been read yet.
  bool complete() const { return std::ranges::none_of(main_feeds(), &Feed::in_list); }
  // Some watch is not running, so changes may have been missed.
  bool may_be_stale() const { return !std::ranges::all_of(main_feeds(), &Feed::current); }
  bool is_current() const { return complete() && !may_be_stale(); }

  const PodStore& pods() const { return pods_; }
  // These views last until the next change.
  std::span<const Id> pods_on(const std::string& node) const { return by_node_.of(node); }
  std::span<const Id> pods_in(const std::string& ns) const { return by_namespace_.of(ns); }
  std::span<const Id> pods_of(const std::string& set) const { return by_replica_set_.of(set); }
  NodeRef node(const std::string& name) const { return nodes_.find(name); }
  const auto& nodes() const { return nodes_.entries(); }
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) const {
    return namespaces_.find(name);
  }

  NodeView& node_view() { return node_view_; }
  const NodeView& node_view() const { return node_view_; }

  OutageBook& outages() { return outages_; }
  const OutageBook& outages() const { return outages_; }
  std::vector<LivePod> unpack(std::span<const Id> ids) const {
    return mapped(ids, [this](Id id) { return pods_.get(id); });
  }
  NodeRef node_of(Id pod) const { return node(pods_.node(pod)); }
  // Takes over an open record that an earlier leader stored. The cache must be complete.
  void adopt(Outage stored);

 private:
  struct Feed {
    bool in_list = true;
    bool current = false;
  };
  Feed& feed(Resource resource) { return feeds_.at(static_cast<size_t>(resource)); }

  std::span<const Feed> main_feeds() const { return std::span(feeds_).first<3>(); }
  void put_pod(const LivePod& pod);
  void erase_pod(Id id);
  void node_changed(const std::string& name, const NodeRef& before);
  void set_at_risk(Id id, bool at_risk);
  void tell_book_of_pods(const std::string& name);
  void affect(std::span<const Id> pods);

  const Api& api_;
  std::vector<Listener*> listeners_;
  std::array<Feed, 4> feeds_;
  PodStore pods_;
  std::vector<bool> pod_is_listed_;
  PodIndex by_node_;
  PodIndex by_namespace_;
  PodIndex by_replica_set_;
  NamedCache<Node, read_node> nodes_{
      [this](const std::string& name, const NodeRef& before) { node_changed(name, before); }};
  NamespaceCache namespaces_{[this](const std::string& name, auto&) { affect(pods_in(name)); }};
  NamedCache<KubeletLease, read_kubelet_lease> leases_{[this](const std::string& name, auto&) {
    node_view_.lease_changed(name, leases_.find(name).get(), api_.now());
  }};
  NodeView node_view_;

  // The pods that their node's taints or its failure evict, and how many each node has.
  std::vector<bool> at_risk_;
  std::unordered_map<std::string, size_t> at_risk_on_;
  OutageBook outages_{[this](const OutageRef& record, bool urgent) {
    for (Listener* listener : listeners_) listener->outage_changed(record, urgent);
  }};
};

// Keeps the cache up to date for as long as the threads last. Call it after making the cache's
// listeners. They are called with `mutex` held, which whoever else uses the cache must hold too.
// `trouble` is called from several threads. With `ns`, the cache has only that namespace's pods.
std::vector<std::jthread> watch_cluster(Api& api, ClusterCache& cache, FairMutex& mutex,
                                        void (*trouble)(std::string_view), const std::string& ns,
                                        bool with_leases = false);

}  // namespace reprieve
