#include "control/guard/spare_calls.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/model/pod.h"

namespace reprieve {
namespace {

constexpr std::string_view kApps = "apps/v1";

}  // namespace

Owners read_owners(Api& api, const ObjectName& set, const Call& terms) {
  const auto stored = api.find(terms.at(group_path(kApps, "replicasets", set.ns, set.name)));
  if (!stored) return {};
  Owners owners{read_replica_set(stored)};
  if (owners.set->deployment.empty()) return owners;
  const auto owner =
      api.find(terms.at(group_path(kApps, "deployments", set.ns, owners.set->deployment)));
  if (owner && owner["metadata"]["uid"].text() == owners.set->deployment_uid)
    owners.deployment = read_deployment(owner);
  return owners;
}

std::map<std::string, Owners> list_owners(Api& api, const std::string& ns,
                                          const std::set<std::string>& wanted) {
  std::map<std::string, std::optional<Deployment>> by_uid;
  list(api, {group_path(kApps, "deployments", ns)},
       [&](Json object) { by_uid[object["metadata"]["uid"].string()] = read_deployment(object); });
  std::map<std::string, Owners> all;
  list(api, {group_path(kApps, "replicasets", ns)}, [&](Json object) {
    if (!wanted.contains(key_in(object["metadata"]))) return;
    const ReplicaSet set = read_replica_set(object);
    all[key_in(object["metadata"])] = {set, value_in(by_uid, set.deployment_uid)};
  });
  return all;
}

std::map<std::string, Neighbours> list_neighbours(Api& api, const std::string& ns,
                                                  const Call& terms) {
  std::map<std::string, Neighbours> all;
  const auto add_all = [&](const std::string& path, void (*add)(Json, Neighbours&)) {
    list(api, terms.at(path),
         [&](Json each) { add(each, all[each["metadata"]["namespace"].string()]); });
  };
  add_all(core_path("services", ns), add_service);
  add_all(core_path("persistentvolumeclaims", ns), add_claim);
  add_all(group_path("networking.k8s.io/v1", "networkpolicies", ns), add_network_policy);
  add_all(group_path("policy/v1", "poddisruptionbudgets", ns), add_budget);
  return all;
}

std::vector<LivePod> list_pods_of(Api& api, const ObjectName& set,
                                  std::span<const std::string> known, const Call& terms) {
  std::map<std::string, LivePod> by_name;  // A list can bring a pod twice.
  const auto keep = [&](Json object) {
    LivePod pod = read_live_pod(object);
    if (replica_set_of(pod) == set.text()) by_name[pod.name] = pod;
  };
  const std::string hash = set.name.substr(set.name.rfind('-') + 1);
  const std::string selector =
      fmt::format("{0} in ({1},{2}{1})", kHashLabel, hash, kSetAsidePrefix);
  list(api, terms.at(with_query(core_path("pods", set.ns), {{"labelSelector", selector}})), keep,
       skip_unreadable);
  for (const std::string& name : known) {
    if (by_name.contains(name)) continue;
    if (const auto object = api.find(terms.at(core_path("pods", set.ns, name)))) keep(object);
  }
  return mapped(by_name, [](const auto& each) { return each.second; });
}

std::string take_step(Api& api, const SpareStep& step, const Owners& owners, bool dry_run,
                      Call terms) {
  const LivePod& pod = step.pod;
  const std::string path = core_path("pods", pod.ns, pod.name);
  terms.attempts = 1;
  terms.waits_if_busy = false;
  if (step.act == SpareStep::Act::kRemove) {
    nlohmann::json options{
        {"preconditions", {{"uid", pod.uid}, {"resourceVersion", pod.resource_version}}}};
    if (dry_run) options["dryRun"] = {"All"};
    terms = terms.write("DELETE", path, options.dump());
  } else {
    // Under the manager `reprieve`, managedFields would date this as an edit of the tolerations.
    const std::string target =
        with_query(path, {{"fieldManager", "reprieve-spares"}, {"dryRun", dry_run ? "All" : ""}});
    terms =
        terms.write("PATCH", target, spare_patch(step, owners, api.now()), kStrategicMergePatch);
  }
  return api.get(terms)["metadata"]["resourceVersion"].string();
}

}  // namespace reprieve
