// The objects of one cluster-scoped kind, by name, as a list or a watch brings them.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <utility>

#include "base/json.h"
#include "kube/objects/objects.h"

namespace reprieve {

// It has no lock and no thread: its owner feeds it, from `list` or from a Follower.
template <typename Value, Value (*Read)(Json)>
class NamedCache {
 public:
  using Entries = std::map<std::string, std::shared_ptr<const Value>, std::less<>>;

  // Is told each name whose value comes, goes or differs, with the value that it had, or null.
  using Changed = std::function<void(const std::string&, const std::shared_ptr<const Value>&)>;
  explicit NamedCache(Changed changed = [](auto&, auto&) {}) : changed_(std::move(changed)) {}

  // Null if there is none.
  std::shared_ptr<const Value> find(std::string_view name) const {
    return value_in(entries_, name);
  }
  const Entries& entries() const { return entries_; }

  // Throws InputError.
  void put(Json object) {
    const std::string name = object["metadata"]["name"].string();
    Value value = Read(object);
    unlisted_.erase(name);
    auto& stored = entries_[name];
    if (stored && *stored == value) return;  // As for most of a node's heartbeats.
    changed_(name, std::exchange(stored, std::make_shared<const Value>(std::move(value))));
  }
  void erase(Json object) { drop(object["metadata"]["name"].string()); }
  void drop(const std::string& name) {
    if (const auto old = entries_.extract(name)) changed_(name, old.mapped());
  }

  // What is not put between these two is dropped by the second, and can be found until then.
  void begin_list() {
    for (const auto& entry : entries_) unlisted_.insert(entry.first);
  }
  void end_list() {
    for (const std::string& name : std::exchange(unlisted_, {})) drop(name);
  }

 private:
  Changed changed_;
  Entries entries_;
  std::set<std::string> unlisted_;
};

// What the webhook, the leader and the plugin keep of each namespace.
using NamespaceCache = NamedCache<Namespace, read_namespace>;

}  // namespace reprieve
