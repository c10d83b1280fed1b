// What spares read from Kubernetes' objects, and write on pods.

#include <nlohmann/json.hpp>
#include <set>

#include "kube/objects/objects.h"

namespace reprieve {
namespace {

constexpr std::string_view kSetAsideAnnotation = "reprieve/set-aside";
constexpr std::string_view kSpareAnnotation = "reprieve/spare";
constexpr std::string_view kCostAnnotation = "controller.kubernetes.io/pod-deletion-cost";

int64_t revision_of(Json object) {
  const Json revision = object["metadata"]["annotations"]["deployment.kubernetes.io/revision"];
  return canonical_integer(revision.text()).value_or(0);
}

void add_if_by_hash(Selector selector, Neighbours& neighbours) {
  if (contains(selector, kHashLabel, &Requirement::key))
    neighbours.hash_selectors.push_back(std::move(selector));
}

// The terms are alternatives, so each must name one node.
bool names_one_node(Json affinity) {
  const Json required = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  std::set<std::string_view> names;
  bool has_open_term = false;
  required["nodeSelectorTerms"].each([&](Json term) {
    const Json fields = term["matchFields"];
    has_open_term = has_open_term || !fields;
    fields.each([&](Json field) {
      has_open_term = has_open_term || field["operator"].text() != "In";
      field["values"].each([&](Json name) { names.insert(name.text()); });
    });
  });
  return !has_open_term && names.size() == 1;
}

// Returns the name of the ReplicaSet. What a tenant has damaged is left at its default.
std::string read_record(Json text, SetAside& aside) {
  return if_readable([&] {
           const JsonDocument record(text.string());
           aside.since = record["since"].time().value_or(0);
           aside.flapping = record["flapping"].flag();
           return record["replicaSet"].string();
         })
      .value_or("");
}

void replace_controller(const LivePod& pod, std::string_view kind, const std::string& name,
                        const std::string& uid, nlohmann::json& metadata) {
  nlohmann::json& owners = metadata["ownerReferences"];
  if (!pod.controller_uid.empty())
    owners.push_back({{"$patch", "delete"}, {"uid", pod.controller_uid}});
  owners.push_back({{"apiVersion", "apps/v1"},
                    {"kind", kind},
                    {"name", name},
                    {"uid", uid},
                    {"controller", true},
                    {"blockOwnerDeletion", true}});
}

void mark_as_spare(const LivePod& pod, nlohmann::json& annotations) {
  if (pod.deletion_cost != kLowestCost || !pod.is_spare())
    annotations[kSpareAnnotation] = pod.deletion_cost.value_or("");
  annotations[kCostAnnotation] = kLowestCost;
}

void unmark(const LivePod& pod, nlohmann::json& annotations) {
  annotations[kSpareAnnotation] = nullptr;
  if (pod.deletion_cost != kLowestCost) return;
  const auto own = canonical_integer(*pod.own_cost);
  const bool is_cost = own && *own == static_cast<int32_t>(*own);
  annotations[kCostAnnotation] = is_cost ? nlohmann::json(*pod.own_cost) : nlohmann::json();
}

}  // namespace

// The label, the owner and the record each show that a pod is set aside, and a tenant can edit any
// of them. Any two are enough to take the pod back.
void read_set_aside(Json metadata, Pod& pod) {
  const bool has_deployment = pod.owner_kind == "Deployment" && pod.facts.owner_in_apps;
  if (!has_deployment && !pod.owner_kind.empty()) return;
  const Json record = metadata["annotations"][kSetAsideAnnotation];
  std::string hash(pod.labels.find(kHashLabel).value_or(""));
  const bool has_label = hash.starts_with(kSetAsidePrefix);
  if (has_label) hash.erase(0, kSetAsidePrefix.size());
  SetAside aside{.has_deployment = has_deployment};
  std::string set = record ? read_record(record, aside) : "";
  if (has_deployment && (has_label || (record && set.empty()))) set = pod.owner_name + '-' + hash;
  if ((!has_deployment && !has_label) || !is_dns_subdomain(set)) return;
  pod.aside = aside;
  pod.labels = with_hash(pod.labels, hash);
  pod.owner_kind = "ReplicaSet";
  pod.owner_name = std::move(set);
  pod.facts.owner_in_apps = pod.facts.of_deployment = true;
}

void read_spare_facts(Json object, LivePod& pod) {
  const Json metadata = object["metadata"];
  const Json spec = object["spec"];
  pod.controller_uid = controller_of(metadata)["uid"].text();
  if (const Json cost = metadata["annotations"][kCostAnnotation]) pod.deletion_cost = cost.text();
  if (const Json cost = metadata["annotations"][kSpareAnnotation]) pod.own_cost = cost.text();
  pod.status.names_node = names_one_node(spec["affinity"]);
  pod.status.may_preempt =
      spec["priority"].integer() > 0 && spec["preemptionPolicy"].text() != "Never";
}

ReplicaSet read_replica_set(Json object) {
  const Json metadata = object["metadata"];
  const Json spec = object["spec"];
  ReplicaSet set{.name = metadata["name"].string(),
                 .uid = metadata["uid"].string(),
                 .selector = read_selector(spec["selector"]),
                 .replicas = spec["replicas"].integer().value_or(1),
                 .revision = revision_of(object),
                 .min_ready = spec["minReadySeconds"].integer().value_or(0)};
  if (metadata["deletionTimestamp"]) set.replicas = 0;
  const Json owner = controller_of(metadata);
  if (owner["kind"].text() == "Deployment" && owner["apiVersion"].text().starts_with("apps/")) {
    set.deployment = owner["name"].text();
    set.deployment_uid = owner["uid"].text();
  }
  return set;
}

Deployment read_deployment(Json object) {
  const Json strategy = object["spec"]["strategy"];
  const Json surge = strategy["rollingUpdate"]["maxSurge"];
  const bool has_no_surge = surge.is_text()
                                ? surge.text().find_first_not_of("0%") == std::string::npos
                                : surge.integer() == 0;
  Deployment deployment{revision_of(object),
                        strategy["type"].text() != "Recreate" && !has_no_surge};
  deployment.progress_deadline =
      object["spec"]["progressDeadlineSeconds"].integer().value_or(deployment.progress_deadline);
  return deployment;
}

void add_service(Json object, Neighbours& neighbours) {
  Selector selector;
  object["spec"]["selector"].each_member([&](std::string_view key, Json value) {
    selector.push_back({std::string(key), Requirement::Operator::kIn, {value.string()}});
  });
  add_if_by_hash(std::move(selector), neighbours);
}

void add_network_policy(Json object, Neighbours& neighbours) {
  const Json spec = object["spec"];
  const auto add = [&](Json part) {
    add_if_by_hash(read_selector(part["podSelector"]), neighbours);
  };
  add(spec);
  spec["ingress"].each([&](Json rule) { rule["from"].each(add); });
  spec["egress"].each([&](Json rule) { rule["to"].each(add); });
}

void add_budget(Json object, Neighbours& neighbours) {
  add_if_by_hash(read_selector(object["spec"]["selector"]), neighbours);
}

void add_claim(Json object, Neighbours& neighbours) {
  const Json metadata = object["metadata"];
  object["spec"]["accessModes"].each([&](Json mode) {
    if (mode.text().ends_with("Many"))
      neighbours.shared_claims.insert(metadata["namespace"].string() + '/' +
                                      metadata["name"].string());
  });
}

std::string spare_patch(const SpareStep& step, const Owners& owners, Time now) {
  using enum SpareStep::Act;
  const LivePod& pod = step.pod;
  const auto& set = owners.set;
  const auto hash = pod.labels.find(kHashLabel);
  nlohmann::json metadata{{"uid", pod.uid}, {"annotations", nlohmann::json::object()}};
  nlohmann::json& annotations = metadata["annotations"];
  // A new spare changes often while it starts, and its mark is right whatever has changed.
  if (step.act != kMark) metadata["resourceVersion"] = pod.resource_version;
  if (step.act == kMark || step.goes) mark_as_spare(pod, annotations);
  if (step.act == kUnmark) unmark(pod, annotations);
  if (step.act == kSetAside) {
    nlohmann::json record{{"version", 1}, {"replicaSet", set->name}, {"since", format_time(now)}};
    if (step.flapping) record["flapping"] = true;
    annotations[kSetAsideAnnotation] = record.dump();
    metadata["labels"][kHashLabel] = std::string(kSetAsidePrefix).append(*hash);
    replace_controller(pod, "Deployment", set->deployment, set->deployment_uid, metadata);
  }
  if (step.act == kTakeBack) {
    annotations[kSetAsideAnnotation] = nullptr;
    if (hash) metadata["labels"][kHashLabel] = *hash;
    if (set) replace_controller(pod, "ReplicaSet", set->name, set->uid, metadata);
  }
  return nlohmann::json{{"metadata", std::move(metadata)}}.dump();
}

}  // namespace reprieve
