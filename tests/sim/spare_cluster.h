// A second, simpler simulated cluster, for spares: one Deployment, with the controllers, the
// scheduler and the kubelets that act on it. None of the product's functions decides anything here.
#pragma once

#include <functional>
#include <list>

#include "policy/model/toleration.h"
#include "tests/sim/scene.h"

namespace reprieve::sim::spares {

inline constexpr size_t kNodes = 6;
inline constexpr Time kGracePeriod = 50;
inline constexpr Time kEvictedAfter = 300;
inline constexpr Time kProgressDeadline = 120;

struct Machine {
  std::string name;
  int version = 1;
  bool silent = false;
  bool reports_ready = true;
  Time renewed = kStart;
  std::string_view ready = "True";
  Time ready_changed = kStart - 100'000;
  Taints taints;

  bool works() const { return !silent && reports_ready; }
};

struct Replica {
  int uid = 0;
  int version = 0;
  size_t set = 0;  // The ReplicaSet that made it.
  std::string hash;
  std::string owner_kind;
  std::string owner_name;
  std::map<std::string, std::string> annotations;
  Time created = 0;
  std::optional<size_t> node;
  Time scheduled = 0;
  bool started = false;
  bool ready = false;
  Time ready_changed = 0;
  bool broken = false;  // Its readiness probe fails.
  bool deleted = false;

  std::string name() const { return "p" + std::to_string(uid); }
  bool is_aside() const { return owner_kind == "Deployment"; }
  bool is_marked() const { return annotations.contains("reprieve/spare"); }
};

struct Revision {
  std::string hash;
  int64_t replicas = 0;

  std::string name() const { return "web-" + hash; }
};

class Cluster {
 public:
  Cluster(Scene& scene, int64_t size, uint64_t seed);

  std::array<Machine, kNodes> machines;
  std::list<Replica> pods;
  std::vector<Revision> sets;  // The newest is last.
  int64_t replicas;
  bool exists = true;  // The Deployment.
  bool quota_is_full = false;
  bool has_room = true;
  Time starts_in = 20;
  Time sets_stall_until = 0;  // The ReplicaSet controller has a backlog.

  std::function<void(const Replica&, bool gone)> pod_changed = [](auto&, bool) {};
  std::function<void(const Machine&)> node_changed = [](auto&) {};
  std::function<void(const Machine&)> lease_renewed = [](auto&) {};
  // Just before a ReplicaSet removes a pod.
  std::function<void(const Replica&)> removing = [](auto&) {};

  // All that Kubernetes does in one second.
  void run();
  void store(Replica& pod);
  void store(Machine& machine);
  void remove(Replica& pod, std::string_view by);
  // Those that are not being deleted.
  int64_t count(size_t set, const std::function<bool(const Replica&)>& counts) const;
  int version() const { return version_; }

 private:
  void run_node(size_t index);
  void run_pod(Replica& pod);
  void run_deployment();
  void run_set(size_t index);
  void set_ready(Replica& pod, bool ready);

  Scene& scene_;
  Dice dice_;
  int version_ = 1;
  int last_uid_ = 0;
};

std::string to_json(const Replica& pod, const Cluster& cluster);
std::string to_json(const Machine& machine);
std::string lease_json(const Machine& machine);

}  // namespace reprieve::sim::spares
