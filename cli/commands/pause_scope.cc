#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "cli/commands/connect.h"
#include "kube/client/api.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/model/labels.h"
#include "policy/model/pod.h"

namespace reprieve {
namespace {

Selector selector_flag(std::string_view flag, const std::string& text) {
  return text.empty() ? Selector{} : parse_flag(flag, text, parse_selector_syntax);
}

// It leaves out the labels that tell one revision, run or replica from the next.
Selector lasting_labels_of(const Pod& pod) {
  constexpr std::array<std::string_view, 6> kPassing{
      kHashLabel,       kRolloutHashLabel, "controller-revision-hash",
      "controller-uid", "job-name",        "statefulset.kubernetes.io/pod-name"};
  Selector lasting;
  pod.labels.for_each([&](std::string_view key, std::string_view value) {
    if (contains(kPassing, key) || key.starts_with("batch.kubernetes.io/") ||
        key.starts_with("apps.kubernetes.io/"))
      return;
    lasting.push_back({std::string(key), Requirement::Operator::kIn, {std::string(value)}});
  });
  return lasting;
}

// For any other kind of workload, such as a Rollout: the labels that all its
// pods have. A CronJob whose pods have none of their own is selected by its present Jobs.
Selector selector_from_pods(Client& client, const std::string& ns, const WorkloadName& workload) {
  std::optional<Selector> shared;
  std::set<std::string> jobs;
  std::set<std::string> others;
  list(client, {core_path("pods", ns)}, [&](Json object) {
    const LivePod pod = read_live_pod(object);
    if (!workload.has(pod)) {
      others.insert(pod.labels.packed());
      return;
    }
    if (pod.owner_kind == "Job") jobs.insert(pod.owner_name);
    if (!shared) shared = lasting_labels_of(pod);
    std::erase_if(*shared, [&](const Requirement& each) { return !selects({each}, pod.labels); });
  });
  if (!shared) throw InputError(fmt::format("{} has no pods in namespace {}", workload.text(), ns));
  const auto is_selected = [&](const std::string& labels) {
    return selects(*shared, Labels::unpack(labels));
  };
  if (!jobs.empty() && (shared->empty() || std::ranges::any_of(others, is_selected)))
    return {
        {"batch.kubernetes.io/job-name", Requirement::Operator::kIn, {jobs.begin(), jobs.end()}}};
  if (shared->empty())
    throw InputError("the pods of " + workload.text() +
                     " have no label in common. Use kubectl reprieve hold");
  return *shared;
}

// A Pause goes by labels, so it also covers the workload's later pods.
Selector selector_of_workload(Client& client, const std::string& ns,
                              std::span<const std::string> words) {
  const WorkloadName workload = WorkloadName::parse(words[0]);
  if (workload.is_pod() || words.size() > 1) {
    throw InputError(
        "a pause selects pods by namespace, label, node, or one workload. For pods by name, use "
        "kubectl reprieve hold");
  }
  if (!is_one_of(workload.kind, {"Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "Job"}))
    return selector_from_pods(client, ns, workload);
  const std::string path = group_path(workload.kind == "Job" ? "batch/v1" : "apps/v1",
                                      lower_case(workload.kind) + 's', ns, workload.name);
  return read_selector(client.get({path})["spec"]["selector"]);
}

}  // namespace

PauseSelection pause_selection_of(const SelectOptions& select, Client& client) {
  PauseSelection scope{.nodes = select.nodes,
                       .node_selector = selector_flag("--node-selector", select.node_selector),
                       .pod_selector = selector_flag("--selector", select.selector)};
  std::ranges::sort(scope.nodes);
  if (!select.all_namespaces)
    scope.namespaces = {select.cluster.ns.empty() ? client.config().ns : select.cluster.ns};
  if (!select.names.empty())
    scope.pod_selector = selector_of_workload(client, scope.namespaces.at(0), select.names);
  return scope;
}

std::string flaw_of_exception(Client& client, const SelectOptions& select,
                              const PauseSelection& scope) {
  if (const auto parts = unmatched_parts(client, scope); !parts.empty()) return parts.front();
  if (select.names.empty()) return "";
  const WorkloadName workload = WorkloadName::parse(select.names[0]);
  std::string other;
  const std::string path = with_query(core_path("pods", scope.namespaces.at(0)),
                                      {{"labelSelector", selector_syntax(scope.pod_selector)}});
  list(client, {path}, [&](Json object) {
    const LivePod pod = read_live_pod(object);
    if (!workload.has(pod) && !pod.facts.terminating) other = workload_of(pod);
  });
  if (other.empty()) return "";
  return "the selector of " + select.names[0] + " also matches the pods of " + other +
         ", which would be let out too. Give -l with labels that tell them apart";
}

std::vector<std::string> unmatched_parts(Client& client, const PauseSelection& scope) {
  std::vector<std::string> unmatched;
  const auto is_empty = [&](const std::string& path, const Selector& selector) {
    const auto page = client.get(
        {with_query(path, {{"labelSelector", selector_syntax(selector)}, {"limit", "1"}})});
    return page["items"].map(&Json::is_object).empty() &&
           page["metadata"]["continue"].text().empty();
  };
  if (!scope.nodes.empty()) {
    std::set<std::string> unknown(scope.nodes.begin(), scope.nodes.end());
    const auto keep = [&](Json node) { unknown.erase(node["metadata"]["name"].string()); };
    list(client, {core_path("nodes")}, keep, [&](const auto& node) { unknown.erase(node.name); });
    for (const std::string& name : unknown) unmatched.push_back("there is no node " + name);
  }
  if (!scope.node_selector.empty() && is_empty(core_path("nodes"), scope.node_selector))
    unmatched.push_back("no node matches " + selector_syntax(scope.node_selector));
  std::vector<std::string> namespaces = scope.namespaces;
  if (namespaces.empty() && !scope.pod_selector.empty()) namespaces.emplace_back();
  const auto has_no_pod = [&](const std::string& ns) {
    return ns.find('*') == std::string::npos && is_empty(core_path("pods", ns), scope.pod_selector);
  };
  if (!namespaces.empty() && std::ranges::all_of(namespaces, has_no_pod)) {
    unmatched.push_back("there are no " +
                        PauseSelection{{}, {}, scope.namespaces, scope.pod_selector}.text());
  }
  return unmatched;
}

}  // namespace reprieve
