// The Pause resources of the simulated API server, and its own reading of what they cover.
#pragma once

#include <functional>
#include <map>

#include "tests/sim/objects.h"
#include "tests/sim/scene.h"

namespace reprieve::sim {

struct StoredPause {
  std::string name;
  std::string json;
  std::optional<Time> until;
  bool ended = false;
  bool automatic = false;
  bool labelled = false;  // As ended, which takes it out of the admission policy.
  // Which nodes, namespaces and values of the label tier=gold it covers.
  std::array<bool, kNodeCount + 1> named_nodes{};  // The last is for a pod with no node.
  std::array<bool, kNodeCount + 1> selected_nodes{};
  std::array<bool, 2> namespaces{};
  std::array<bool, 2> gold{};

  bool covers_by_name(const StoredPod& pod) const;
};

class PauseStore {
 public:
  explicit PauseStore(Scene& scene) : scene_(scene) {}

  std::function<void(const StoredPause&)> made = [](auto&) {};

  std::function<void(const StoredPause&)> found_healthy = [](auto&) {};
  bool unlistable = false;
  Time last_unlistable = 0;
  bool any_deleted = false;

  // Each returns an HTTP status.
  int create(const std::string& object);
  int merge(const std::string& name, const std::string& patch);
  int erase(const std::string& name);

  const std::map<std::string, StoredPause>& all() const { return pauses_; }
  std::string list() const;
  int version() const { return version_; }

  bool in_force_over(const StoredPod& pod) const;
  // The chart's ValidatingAdmissionPolicy, which sees neither the node nor the time.
  bool admission_policy_refuses(const StoredPod& pod) const;
  // Whether any Pause so far has covered it, but for its nodeSelector.
  bool ever_named(const StoredPod& pod) const;

 private:
  Scene& scene_;
  std::map<std::string, StoredPause> pauses_;
  std::vector<StoredPause> ever_;
  int version_ = 0;
};

}  // namespace reprieve::sim
