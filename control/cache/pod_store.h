// Every pod of a large cluster, in a few hundred bytes each.
#pragma once

#include <deque>
#include <unordered_map>

#include "policy/model/pod.h"

namespace reprieve {

// What replicas have in common is kept once. For one writer, or any number of readers.
class PodStore {
 public:
  // Small and dense, so that callers can keep their own notes in a vector. Reused after an erase.
  using Id = uint32_t;

  PodStore() = default;
  PodStore(PodStore&&) = default;
  PodStore& operator=(PodStore&&) = default;

  // Replaces the pod of that name, which keeps its id.
  Id put(const LivePod& pod);
  void erase(Id id);

  std::optional<Id> find(const std::string& key) const;
  LivePod get(Id id) const;
  const std::string& key(Id id) const { return *records_[id].key; }
  const std::string& node(Id id) const { return records_[id].node->first; }
  // As replica_set_of.
  const std::string& replica_set(Id id) const { return records_[id].replica_set->first; }
  std::string uid(Id id) const;
  // Whether `id` is still that pod's.
  bool has(Id id, const LivePod& pod) const { return find(pod.key()) == id && uid(id) == pod.uid; }
  size_t size() const { return ids_.size(); }

  // Calls `visit(id)` for each pod, which may erase that pod, or else `visit(id, pod)`.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (Id id = 0; id < records_.size(); ++id) {
      if (records_[id].key == nullptr) continue;
      if constexpr (std::is_invocable_v<Visit, Id>) {
        visit(id);
      } else {
        visit(id, get(id));
      }
    }
  }

 private:
  using UseCounts = std::unordered_map<std::string, uint32_t>;
  using Shared = UseCounts::value_type*;
  struct Record {
    const std::string* key = nullptr;
    std::string own;
    Shared node = nullptr;
    Shared replica_set = nullptr;
    Shared workload = nullptr;
    Shared settings = nullptr;
  };

  Shared share(const std::string& text);
  void unshare(const Record& record);

  std::unordered_map<std::string, Id> ids_;
  std::deque<Record> records_;
  std::vector<Id> free_;
  UseCounts shared_;
};

// Pods by the name of something that each has one of, such as its node. Each call takes constant
// time, and a pod costs eight bytes.
class PodIndex {
 public:
  using Id = PodStore::Id;

  void add(const std::string& name, Id id) {
    std::vector<Id>& pods = pods_[name];
    if (id >= places_.size()) places_.resize(id + 1);
    places_[id] = static_cast<uint32_t>(pods.size());
    pods.push_back(id);
  }

  // `name` is the one that the pod was added under.
  void remove(const std::string& name, Id id) {
    std::vector<Id>& pods = pods_.at(name);
    pods[places_[id]] = pods.back();
    places_[pods.back()] = places_[id];
    pods.pop_back();
    if (pods.empty()) pods_.erase(name);
  }

  // In no order. The view lasts until the next change.
  std::span<const Id> of(const std::string& name) const {
    const auto found = pods_.find(name);
    return found == pods_.end() ? std::span<const Id>() : found->second;
  }

 private:
  std::unordered_map<std::string, std::vector<Id>> pods_;
  std::vector<uint32_t> places_;
};

}  // namespace reprieve
