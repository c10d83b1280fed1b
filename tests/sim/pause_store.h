// The Pause resources of the simulated API server, and its own reading of what they cover.
#pragma once

#include <functional>
#include <map>

#include "tests/sim/objects.h"
#include "tests/sim/scene.h"

namespace reprieve::sim {

// Which nodes, namespaces and values of the label tier=gold a Pause or an entry of `except` takes.
struct StoredSelection {
  std::array<bool, kNodeCount + 1> named_nodes{};  // The last is for a pod with no node.
  std::array<bool, kNodeCount + 1> selected_nodes{};
  std::array<bool, 2> namespaces{};
  std::array<bool, 2> gold{};
  bool only_shut_down = false;  // It has `nodeTaints`.
  bool needs_node = false;

  bool covers_by_name(const StoredPod& pod) const;
};

struct StoredPause : StoredSelection {
  std::string name;
  std::string json;
  std::optional<Time> until;
  std::optional<Time> ended;
  Time from = 0;
  bool awaits_mark = false;  // It was made before its `from`, and no leader has marked it as begun.
  bool automatic = false;
  std::optional<Time> labelled;  // As ended, which takes it out of the admission policy.
  std::vector<StoredSelection> except;
};

class PauseStore {
 public:
  PauseStore(Scene& scene, std::function<bool(size_t node)> is_shut_down)
      : scene_(scene), is_shut_down_(std::move(is_shut_down)) {}

  std::function<void(const StoredPause&)> made = [](auto&) {};

  std::function<void(const StoredPause&)> found_healthy = [](auto&) {};
  bool unlistable = false;
  bool any_deleted = false;

  // Each returns an HTTP status.
  int create(const std::string& object);
  int merge(const std::string& name, const std::string& patch);
  void add_exception(const std::string& name, const std::string& entry);
  int erase(const std::string& name);

  const std::map<std::string, StoredPause>& all() const { return pauses_; }
  // `selector` is empty, `!KEY` or `KEY>TIME`, for the label of an ended Pause.
  std::string list(std::string_view selector) const;
  int version() const { return version_; }

  bool in_force_over(const StoredPod& pod) const;
  // The chart's ValidatingAdmissionPolicy, which sees neither the node nor the time.
  bool admission_policy_refuses(const StoredPod& pod) const;
  // Whether any Pause so far has covered it, but for its nodeSelector and its time.
  bool ever_named(const StoredPod& pod) const;

 private:
  bool covers(const StoredPause& pause, const StoredPod& pod) const;

  Scene& scene_;
  const std::function<bool(size_t)> is_shut_down_;
  std::map<std::string, StoredPause> pauses_;
  std::vector<StoredPause> ever_;
  int version_ = 0;
};

}  // namespace reprieve::sim
