#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "control/cache/stored_nodes.h"
#include "control/guard/gate.h"
#include "control/guard/pod_eviction.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

// The node controller writes to a node that has just failed.
constexpr int kTriesOnConflict = 10;

// Throws InputError if there is none of that name.
Node existing_node(Api& api, const std::string& name) {
  const NodeRef node = is_dns_subdomain(name) ? get_node(api, name, {}) : nullptr;
  if (!node) throw InputError("there is no node " + excerpt(name));
  return *node;
}

// Why its machine may be running. Empty if nothing shows that. Unless Kubernetes has seen the
// node go silent, it watches the Lease, for its whole duration at most.
std::string sign_of_life(Api& api, const Node& node) {
  if (node.ready == Node::Ready::kTrue) return "it is Ready";
  NodeView view;
  view.set_watching(true, api.now());
  std::string first_version;
  while (const auto object = api.find({lease_path({kNodeLeaseNamespace, node.name})})) {
    const KubeletLease lease = read_kubelet_lease(object);
    const Time now = api.now();
    view.lease_changed(node.name, &lease, now);
    if (first_version.empty()) first_version = lease.version;
    // The node controller has watched the Lease of a node that it marks as Unknown.
    const bool was_watched = node.ready == Node::Ready::kUnknown && lease.written != 0;
    if (was_watched && now > lease.written + lease.duration) break;
    if (lease.version != first_version ||
        now <= object["spec"]["renewTime"].time().value_or(0) + lease.duration) {
      return "its kubelet still renews its Lease";
    }
    if (view.silent_for(node.name, now) > lease.duration) break;
    sleep_for(std::chrono::seconds(1), {});
  }
  return "";
}

// Looks for a sign of life again, and returns it, or else leaves the node fenced.
std::string fence_unless_alive(Api& api, const std::string& name) {
  std::string sign = "it has been deleted";
  const auto edit = [&](Node& node) {
    sign = sign_of_life(api, node);
    if (sign.empty() && fence_of(node) == nullptr)
      node.taints.push_back(fence_taint(kFencedByPerson, api.now()));
  };
  again_on(409, kTriesOnConflict, [&] { edit_taints(api, name, edit); });
  return sign;
}

std::vector<LivePod> pods_of_node(Api& api, const std::string& name,
                                  const OnUnreadable& unreadable) {
  std::vector<LivePod> pods;
  list(
      api, {with_query(core_path("pods"), {{"fieldSelector", "spec.nodeName=" + name}})},
      [&](Json object) { pods.push_back(read_live_pod(object)); }, unreadable);
  return pods;
}

Taint fence_for(const Node& node) {
  const Taint* fence = fence_of(node);
  return fence != nullptr ? *fence : fence_taint(kFencedByPerson, 0);
}

std::string effect_of_fence(const LivePod& pod, const Taint& fence) {
  if (!goes_with_fence(pod, fence)) {
    const EvictAfter after = countdown(pod.settings.tolerations, fence).after;
    return "STAYS: it tolerates the fence" + (after.is_never() ? "" : " for " + after.text());
  }
  if (pod.owner_kind.empty()) return "deleted, and NOT replaced: it has no controller";
  if (pod.owner_kind == "DaemonSet" || pod.facts.mirror || pod.status.finished) return "deleted";
  return pod.settings.state->any_hold() ? "replaced, although it is held" : "replaced";
}

// Returns what becomes of each pod, as JSON.
std::vector<JsonValue> show_fence_plan(Api& api, const std::vector<Node>& nodes) {
  std::vector<JsonValue> pods;
  std::vector<TableRow> rows;
  const auto name_it = [](const UnreadableObject& pod) {
    warn("not listed or waited for: " + pod.text());
  };
  for (const Node& node : nodes) {
    for (const LivePod& pod : pods_of_node(api, node.name, name_it)) {
      const std::string owner = pod.owner_kind + '/' + pod.owner_name;
      rows.push_back({node.name, pod.ns, pod.name, pod.owner_kind.empty() ? "-" : printable(owner),
                      effect_of_fence(pod, fence_for(node))});
      const bool stays = !goes_with_fence(pod, fence_for(node));
      pods.push_back(json_pod(pod, {{"fate", rows.back().back()}, {"stays", stays}}));
    }
  }
  if (rows.empty()) say("No pod is there.");
  print_table({"NODE", "NAMESPACE", "POD", "OWNER", "FATE"}, rows);
  return pods;
}

bool swears_machines_are_off(size_t nodes) {
  say("Replacements will start, and volumes be detached, without a word from the kubelet. If a "
      "machine is only cut off, two copies will write the same data.");
  return ask(nodes == 1 ? "Is the machine powered off?"
                        : fmt::format("Are all {} machines powered off?", nodes),
             "if you know that it is off");
}

// Says so if there is a sign of life.
bool is_refused(const std::string& node, const std::string& sign) {
  if (!sign.empty()) say("Node {} is not fenced: {}.", node, sign);
  return !sign.empty();
}

// What is left of the pods that the fences take. If `evicts`, it evicts those that still run, as
// the guard would. After a failure it leaves the pods of the other nodes to Kubernetes.
std::vector<LivePod> pods_left(Api& api, const std::set<std::string>& names, bool& evicts) {
  std::vector<LivePod> left;
  for (const std::string& name : names) {
    const NodeRef node = get_node(api, name, {});
    const auto goes = [fence = fence_for(node ? *node : Node())](const LivePod& pod) {
      return goes_with_fence(pod, fence);
    };
    std::string error;
    for (const LivePod& pod : filtered(pods_of_node(api, name, skip_unreadable), goes)) {
      left.push_back(pod);
      if (!evicts || !node || fence_of(*node) == nullptr || pod.facts.terminating) continue;
      const Eviction tried = evict(api, {pod, {.node = node}, goes, api.now()}, {});
      if (error.empty() && tried.result == Eviction::Result::kFailed) error = tried.error;
    }
    if (error.empty()) continue;
    warn("the pods are left to Kubernetes: " + error);
    evicts = false;
  }
  return left;
}

// Returns whether they have all gone in time.
bool follow_fenced_pods(Api& api, const std::set<std::string>& nodes, EvictAfter timeout) {
  const Time began = api.now();
  Progress progress;
  size_t most = 0;
  bool has_stepped_in = false;
  bool evicts = false;
  for (;; sleep_for(std::chrono::seconds(1), {})) {
    const std::vector<LivePod> left = pods_left(api, nodes, evicts);
    most = std::max(most, left.size());
    progress.show("gone", most - left.size(), most);
    const EvictAfter waited(api.now() - began);
    if (left.empty() || waited >= timeout) {
      progress.clear();
      for (const LivePod& pod : left) {
        say("Pod {} is still there: {}.", pod.key(),
            pod.facts.terminating
                ? "it has a finalizer, or Kubernetes' pod garbage collector has not run"
                : "it has not been evicted");
      }
      if (left.empty()) say("The pods have gone. Run unfence when a machine is back.");
      return left.empty();
    }
    // A pause refuses the controller's deletes, and it takes a leader to make up for that.
    if (waited.seconds() >= kControllersTurn &&
        std::ranges::any_of(left, [](const LivePod& pod) { return !pod.facts.terminating; }) &&
        !has_stepped_in) {
      evicts = has_stepped_in = read_guard_health(api).has_leader != true;
    }
  }
}

}  // namespace

int run_fence(const FenceOptions& options) {
  const EvictAfter timeout = flag_duration("--timeout", options.timeout);
  JsonOutput json(options.output);
  Client client(load_cluster(options.select.cluster));
  const std::set<std::string> names(options.nodes.begin(), options.nodes.end());
  std::vector<Node> nodes;
  bool ok = true;
  for (const std::string& name : names) {
    nodes.push_back(existing_node(client, name));
    if (is_refused(name, sign_of_life(client, nodes.back()))) ok = false;
  }
  const auto pods = ok ? show_fence_plan(client, nodes) : std::vector<JsonValue>();
  std::set<std::string> fenced;
  if (ok && !options.dry_run && (options.yes || swears_machines_are_off(nodes.size()))) {
    for (const std::string& name : names) {
      if (is_refused(name, fence_unless_alive(client, name))) continue;
      fenced.insert(name);
      say("Node {} is fenced.", name);
    }
    std::fflush(stdout);
    ok = !fenced.empty() && follow_fenced_pods(client, fenced, timeout) && fenced == names;
  } else {
    say("Nothing was changed.");
    ok = ok && options.dry_run;
  }
  json.end({{"ok", ok}, {"fenced", fenced}, {"pods", pods}});
  return ok ? kExitFine : kExitFindings;
}

int run_unfence(const FenceOptions& options) {
  JsonOutput json(options.output);
  std::vector<std::string> unfenced;
  Client client(load_cluster(options.select.cluster));
  std::map<std::string, Node> nodes;
  for (const std::string& name : options.nodes) nodes[name] = existing_node(client, name);
  for (const auto& [name, node] : nodes) {
    // Whoever put the taint on, and whatever its effect.
    const auto edit = [](Node& stored) { stored.remove_taints(kOutOfService); };
    bool removed = false;
    again_on(409, kTriesOnConflict, [&, &key = name] { removed = edit_taints(client, key, edit); });
    if (removed) unfenced.push_back(name);
    say("Node {} {} fenced.", name, removed ? "is no longer" : "was not");
    const Taint* fence = fence_of(node);
    if (fence != nullptr && fence->value == kFencedByGuard && node.ready == Node::Ready::kUnknown)
      warn("guard.fenceOn fences " + name + " again for as long as it has one of those taints");
  }
  json.end({{"unfenced", unfenced}});
  return kExitFine;
}

}  // namespace reprieve
