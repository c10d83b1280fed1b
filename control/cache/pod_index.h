// Pods by the name of something that each has one of, such as its node.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "control/cache/pod_store.h"

namespace reprieve {

// Each call takes constant time, and a pod costs eight bytes.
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
