#include "tests/sim/spare_cluster.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace reprieve::sim::spares {
namespace {

bool has_effect(const Machine& machine, std::string_view effect) {
  return std::ranges::count(machine.taints, effect, &Taint::effect) > 0;
}

int64_t cost_of(const Replica& pod) {
  const auto found = pod.annotations.find("controller.kubernetes.io/pod-deletion-cost");
  return found == pod.annotations.end() ? 0 : std::stoll(found->second);
}

nlohmann::json condition_json(std::string_view type, std::string_view status, Time since) {
  return {{"type", type}, {"status", status}, {"lastTransitionTime", format_time(since)}};
}

}  // namespace

Cluster::Cluster(Scene& scene, int64_t size, uint64_t seed)
    : sets{{"h0", size}}, replicas(size), scene_(scene), dice_(seed) {
  for (size_t i = 0; i < kNodes; ++i) machines.at(i).name = "n" + std::to_string(i);
}

void Cluster::store(Replica& pod) {
  pod.version = ++version_;
  pod_changed(pod, false);
}

void Cluster::store(Machine& machine) {
  machine.version = ++version_;
  node_changed(machine);
}

void Cluster::remove(Replica& pod, std::string_view by) {
  scene_.say("    {} deletes {}", by, pod.name());
  pod.deleted = true;
  store(pod);
}

int64_t Cluster::count(size_t set, const std::function<bool(const Replica&)>& counts) const {
  return std::ranges::count_if(
      pods, [&](const Replica& pod) { return pod.set == set && !pod.deleted && counts(pod); });
}

void Cluster::set_ready(Replica& pod, bool ready) {
  if (pod.ready == ready) return;
  scene_.say("    {} is {}", pod.name(), ready ? "Ready" : "not Ready");
  pod.ready = ready;
  pod.started = true;
  pod.ready_changed = scene_.now;
  store(pod);
}

// The kubelet's reports, and the node controller.
void Cluster::run_node(size_t index) {
  Machine& machine = machines.at(index);
  if (!machine.silent && (scene_.now + index) % 10 == 0) {
    machine.renewed = scene_.now;
    lease_renewed(machine);
  }
  std::string_view ready = machine.ready;
  if (machine.renewed == scene_.now) ready = machine.reports_ready ? "True" : "False";
  if (scene_.now > machine.renewed + kGracePeriod) ready = "Unknown";
  if (ready == machine.ready) return;
  scene_.say("    {} has Ready={}", machine.name, ready);
  const bool was_ready = std::exchange(machine.ready, ready) == "True";
  machine.ready_changed = scene_.now;
  const auto first = std::ranges::find(machine.taints, kNoExecute, &Taint::effect);
  const Time added = first != machine.taints.end() ? *first->added : scene_.now;
  std::erase_if(machine.taints, [](const Taint& taint) { return is_builtin(taint.key); });
  const std::string key(ready == "False" ? kNotReady : kUnreachable);
  if (ready != "True") {
    machine.taints.push_back({key, "", "NoSchedule"});
    machine.taints.push_back({key, "", "NoExecute", added});
  }
  store(machine);
  for (Replica& pod : pods) {
    if (pod.node == index && was_ready && ready == "Unknown") set_ready(pod, false);
  }
}

// The scheduler, the eviction controller and the kubelet.
void Cluster::run_pod(Replica& pod) {
  if (pod.deleted) return;
  if (!pod.node) {
    const size_t node = dice_.below(kNodes);
    if (!has_room || has_effect(machines.at(node), "NoSchedule")) return;
    scene_.say("    {} is bound to n{}", pod.name(), node);
    pod.node = node;
    pod.scheduled = scene_.now;
    return store(pod);
  }
  const Machine& machine = machines.at(*pod.node);
  for (const Taint& taint : machine.taints) {
    if (taint.evicts() && scene_.now >= *taint.added + kEvictedAfter)
      return remove(pod, "the eviction controller");
  }
  if (machine.works() && machine.ready == "True" && scene_.now >= pod.scheduled + starts_in)
    set_ready(pod, !pod.broken);
}

// A rolling update with a surge of one, and one pod unavailable.
void Cluster::run_deployment() {
  int64_t old = 0;
  int64_t ready = 0;
  for (size_t i = 0; i < sets.size(); ++i) {
    old += i + 1 < sets.size() ? sets[i].replicas : 0;
    ready += count(i, [](const Replica& pod) { return pod.ready && !pod.is_aside(); });
  }
  int64_t& newest = sets.back().replicas;
  newest = std::min(replicas, std::max(newest, replicas + 1 - old));
  const auto shrinks = std::ranges::find_if(sets, [](auto& each) { return each.replicas > 0; });
  if (old > 0 && ready >= replicas - 1) --shrinks->replicas;
}

void Cluster::run_set(size_t index) {
  const Revision& set = sets[index];
  std::vector<Replica*> own;
  for (Replica& pod : pods) {
    if (!pod.deleted && pod.owner_name == set.name() && pod.hash == set.hash) own.push_back(&pod);
  }
  for (auto missing = set.replicas - std::ssize(own); missing > 0 && !quota_is_full; --missing) {
    Replica& pod =
        pods.emplace_back(Replica{++last_uid_, 0, index, set.hash, "ReplicaSet", set.name()});
    pod.created = scene_.now;
    scene_.say("    {} creates {}", set.name(), pod.name());
    store(pod);
  }
  // Past the cost, it goes by how many pods share a node, and so may take any pod.
  const uint64_t salt = dice_.roll();
  std::ranges::sort(own, {}, [&](const Replica* pod) {
    return std::tuple(pod->node.has_value(), pod->started, pod->ready, cost_of(*pod),
                      Dice(salt + pod->uid).roll());
  });
  for (int64_t i = 0; i < std::ssize(own) - set.replicas; ++i) {
    removing(*own[i]);
    remove(*own[i], set.name());
  }
}

void Cluster::run() {
  for (size_t i = 0; i < kNodes; ++i) run_node(i);
  if (exists) run_deployment();
  for (size_t i = 0; exists && scene_.now >= sets_stall_until && i < sets.size(); ++i) run_set(i);
  for (Replica& pod : pods) {
    if (!exists && !pod.deleted) remove(pod, "the garbage collector");
    run_pod(pod);
  }
  pods.remove_if([&](Replica& pod) {
    if (!pod.deleted || (pod.node && !machines.at(*pod.node).works())) return false;
    pod.version = ++version_;
    pod_changed(pod, true);
    return true;
  });
}

std::string to_json(const Replica& pod, const Cluster& cluster) {
  nlohmann::json out;
  nlohmann::json& metadata =
      out["metadata"] = {{"namespace", "shop"},
                         {"name", pod.name()},
                         {"uid", pod.name()},
                         {"resourceVersion", std::to_string(pod.version)},
                         {"creationTimestamp", format_time(pod.created)},
                         {"labels", {{"app", "web"}, {"pod-template-hash", pod.hash}}},
                         {"annotations", pod.annotations}};
  metadata["ownerReferences"].push_back({{"apiVersion", "apps/v1"},
                                         {"kind", pod.owner_kind},
                                         {"name", pod.owner_name},
                                         {"uid", pod.owner_name},
                                         {"controller", true}});
  if (pod.deleted) metadata["deletionTimestamp"] = format_time(pod.created);
  for (const auto key : kBuiltinTaints) {
    out["spec"]["tolerations"].push_back({{"key", key},
                                          {"operator", "Exists"},
                                          {"effect", "NoExecute"},
                                          {"tolerationSeconds", kEvictedAfter}});
  }
  out["status"]["phase"] = pod.started ? "Running" : "Pending";
  if (!pod.node) return out.dump();
  out["spec"]["nodeName"] = cluster.machines.at(*pod.node).name;
  out["status"]["conditions"] = {condition_json("PodScheduled", "True", pod.scheduled),
                                 condition_json("Ready", pod.ready ? "True" : "False",
                                                std::max(pod.ready_changed, pod.scheduled))};
  return out.dump();
}

std::string to_json(const Machine& machine) {
  nlohmann::json out;
  out["metadata"] = {{"name", machine.name},
                     {"uid", machine.name},
                     {"resourceVersion", std::to_string(machine.version)},
                     {"creationTimestamp", format_time(kStart - 100'000)}};
  for (const Taint& taint : machine.taints) {
    nlohmann::json& entry = out["spec"]["taints"].emplace_back();
    entry = {{"key", taint.key}, {"effect", taint.effect}};
    if (taint.added) entry["timeAdded"] = format_time(*taint.added);
  }
  out["status"]["conditions"].push_back(
      condition_json("Ready", machine.ready, machine.ready_changed));
  return out.dump();
}

std::string lease_json(const Machine& machine) {
  return fmt::format(
      R"({{"metadata":{{"name":"{}","resourceVersion":"{}","managedFields":[{{"time":"{}"}}]}},)"
      R"("spec":{{"leaseDurationSeconds":40}}}})",
      machine.name, machine.renewed, format_time(machine.renewed));
}

}  // namespace reprieve::sim::spares
