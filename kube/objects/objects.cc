#include "kube/objects/objects.h"

#include <algorithm>
#include <array>
#include <map>

#include "policy/model/near_miss.h"
#include "policy/rules/match_text.h"

namespace reprieve {
namespace {

Labels read_labels(Json labels) {
  Labels out;
  labels.each_member([&](std::string_view key, Json value) { out.add(key, value.text()); });
  return out;
}

void read_annotations(Json annotations, Pod& pod) {
  pod.facts.has_annotations = static_cast<bool>(annotations);
  annotations.each_member([&](std::string_view key, Json json) {
    const std::string_view value = json.text();
    if (key == kEvictAnnotation) {
      pod.settings.evict = value;
    } else if (key == kEvictAfterAnnotation) {
      pod.settings.evict_after = value;
    } else if (key == kStateAnnotation) {
      // Mutation comes before the API server's own check of this.
      if (value.size() > (size_t{256} << 10U))
        json.fail("is larger than the 256 KiB that Kubernetes allows");
      pod.settings.state = StateAnnotation(std::string(value));
    } else {
      pod.facts.other_annotation_bytes += key.size() + value.size();
      if (key == kDeschedulerAnnotation) pod.descheduler_evict = value;
      if (key == kReplaceAfterAnnotation) pod.replace_after = value;
      if (key == kProbeAnnotation) pod.facts.probe = true;
      if (key == "kubernetes.io/config.mirror") pod.facts.mirror = true;
    }
  });
}

// Nothing if there are too many.
std::optional<Tolerations> read_tolerations(Json list) {
  size_t count = 0;
  list.each([&](Json) { ++count; });
  if (count > kMaxTolerations) return std::nullopt;
  Tolerations tolerations;
  tolerations.reserve(count + 2);
  list.each([&](Json item) {
    if (!item) list.fail("has an empty item");
    Toleration& entry = tolerations.emplace_back();
    item.each_member([&](std::string_view key, Json value) {
      if (key == "key") entry.key = value.text();
      if (key == "operator") entry.op = value.text();
      if (key == "value") entry.value = value.text();
      if (key == "effect") entry.effect = value.text();
      if (key == "tolerationSeconds") entry.seconds = value.integer();
    });
  });
  return tolerations;
}

// The terms are alternatives, so a label is pinned only if all of them ask for the same one value.
void add_pinned_by_affinity(Json affinity, Labels& pinned) {
  using Pins = std::map<std::string_view, std::string_view>;
  std::optional<Pins> common;
  const Json required = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  required["nodeSelectorTerms"].each([&](Json term) {
    Pins pins;
    term["matchExpressions"].each([&](Json expression) {
      const auto values = expression["values"].map(&Json::text);
      if (expression["operator"].text() != "In" || values.size() != 1) return;
      const std::string_view key = expression["key"].text();
      if (!common || (common->contains(key) && common->at(key) == values[0])) pins[key] = values[0];
    });
    common = std::move(pins);
  });
  for (const auto& [key, value] : common.value_or(Pins{})) pinned.add(key, value);
}

bool asks_for_resources(Json resources) {
  return std::ranges::any_of(std::array{"requests", "limits"}, [&](const char* kind) {
    return resources[kind]["cpu"] || resources[kind]["memory"];
  });
}

// The API server stores any JSON as a manager's fields.
bool manages_field(Json manager, std::string_view field) {
  const Json fields = manager["fieldsV1"];
  return fields.is_object() && fields["f:spec"].is_object() && fields["f:spec"][field];
}

void read_volumes(Json volumes, LivePod& pod) {
  constexpr std::array<std::string_view, 8> kDisks{
      "awsElasticBlockStore", "azureDisk", "cinder", "fc",
      "gcePersistentDisk",    "iscsi",     "rbd",    "vsphereVolume"};
  volumes.each([&](Json volume) {
    volume.each_member([&](std::string_view kind, Json source) {
      if (kind == "persistentVolumeClaim") pod.claims.push_back(source["claimName"].string());
      if (contains(kDisks, kind) && !source["readOnly"].flag()) pod.status.has_disk = true;
    });
  });
}

// Converts a selector for the policy's reader of selectors. It holds only maps, lists and strings.
Yaml::Ptr selector_tree(Json json) {
  auto node = std::make_shared<Yaml>();
  if (json.is_text()) {
    *node = {.kind = Yaml::Kind::kScalar, .text = json.string()};
  } else if (json.is_object()) {
    node->kind = Yaml::Kind::kMap;
    json.each_member([&](std::string_view key, Json value) {
      node->entries.push_back({std::string(key), 0, selector_tree(value)});
    });
  } else if (json) {
    node->kind = Yaml::Kind::kList;
    json.each([&](Json item) { node->entries.push_back({"", 0, selector_tree(item)}); });
  }
  return node;
}

}  // namespace

Json controller_of(Json metadata) {
  Json controller;
  metadata["ownerReferences"].each([&](Json owner) {
    if (owner["controller"].flag()) controller = owner;
  });
  return controller;
}

Time last_written(Json object, std::string_view field) {
  Time last = 0;
  object["metadata"]["managedFields"].each([&](Json manager) {
    if (field.empty() || manages_field(manager, field))
      last = std::max(last, manager["time"].time().value_or(0));
  });
  return last;
}

void read_tolerations_into(Json list, Pod& pod) {
  auto tolerations = read_tolerations(list);
  pod.facts.too_many_tolerations = !tolerations;
  if (tolerations) pod.settings.tolerations = *std::move(tolerations);
}

Pod read_pod_body(Json object) {
  Pod pod;
  const Json metadata = object["metadata"];
  const Json spec = object["spec"];
  pod.facts.has_metadata = static_cast<bool>(metadata);
  pod.facts.has_spec = static_cast<bool>(spec);
  pod.labels = read_labels(metadata["labels"]);
  read_annotations(metadata["annotations"], pod);
  Json affinity;
  spec.each_member([&](std::string_view key, Json value) {
    if (key == "tolerations") read_tolerations_into(value, pod);
    if (key == "resources" && asks_for_resources(value)) pod.facts.best_effort = false;
    if ((key == "containers" || key == "initContainers") && pod.facts.best_effort) {
      value.each([&](Json container) {
        if (asks_for_resources(container["resources"])) pod.facts.best_effort = false;
      });
    }
    if (key == "nodeName") pod.node = value.text();
    if (key == "priorityClassName") pod.priority_class = value.text();
    if (key == "nodeSelector") pod.pinned_node_labels = read_labels(value);
    if (key == "affinity") affinity = value;
  });
  if (affinity) add_pinned_by_affinity(affinity, pod.pinned_node_labels);
  return pod;
}

void set_workload_kind(Pod& pod, std::string_view kind) {
  pod.facts.of_deployment = kind == "Deployment";
  pod.facts.of_rollout = kind == "Rollout";
  pod.owner_kind = kind == "CronJob" ? "Job" : kind;
  if (pod.facts.of_deployment || pod.facts.of_rollout) pod.owner_kind = "ReplicaSet";
  pod.owner_name = pod.name;
}

bool is_subject_kind(std::string_view group, std::string_view kind) {
  if (group == "apps") return is_one_of(kind, {"Deployment", "ReplicaSet", "StatefulSet"});
  if (group == "batch") return is_one_of(kind, {"Job", "CronJob"});
  return group.empty() && is_one_of(kind, {"Pod", "ReplicationController"});
}

Subject read_subject(std::string_view kind, Json object, std::string_view ns) {
  Field template_path;
  if (kind == "CronJob") template_path = {"spec", "jobTemplate"};
  if (kind != "Pod") template_path.insert(template_path.end(), {"spec", "template"});
  Json body = object;
  for (const std::string& step : template_path) body = body[step];

  Subject subject{read_pod_body(body), std::move(template_path)};
  Pod& pod = subject.pod;
  const Json metadata = object["metadata"];
  const Json controller = controller_of(metadata);
  subject.controlled = static_cast<bool>(controller);
  pod.ns = metadata["namespace"].text();
  if (pod.ns.empty()) pod.ns = ns;
  pod.name = metadata["name"].text();
  if (pod.name.empty()) pod.name = metadata["generateName"].text();
  pod.facts.terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  pod.owner_kind = controller["kind"].text();
  pod.owner_name = controller["name"].text();
  pod.facts.owner_in_apps = controller["apiVersion"].text().starts_with("apps/");
  if (subject.is_template()) {
    set_workload_kind(pod, kind);
  } else {
    read_set_aside(metadata, pod);
  }
  if (pod.owner_kind == "ReplicaSet") {
    // A pod does not name its ReplicaSet's owner, but has a label from it.
    pod.facts.of_deployment = pod.facts.of_deployment || pod.labels.find(kHashLabel);
    pod.facts.of_rollout = pod.labels.find(kRolloutHashLabel).has_value();
  }
  if (subject.is_template()) add_stray_keys(object, {}, subject);
  if (kind == "CronJob")
    add_stray_keys(object["spec"]["jobTemplate"], {"spec", "jobTemplate"}, subject);
  add_stray_keys(body, subject.template_path, subject);
  return subject;
}

LivePod read_live_pod(Json object) {
  const Json metadata = object["metadata"];
  LivePod pod{read_subject("Pod", object, "").pod, metadata["uid"].string(),
              metadata["resourceVersion"].string()};
  LivePod::Status& status = pod.status;
  const std::string_view phase = object["status"]["phase"].text();
  status.finished = phase == "Succeeded" || phase == "Failed";
  status.started = phase == "Running";
  status.scheduled = status.created = metadata["creationTimestamp"].time().value_or(0);
  object["status"]["conditions"].each([&](Json condition) {
    const std::string_view type = condition["type"].text();
    const bool holds = condition["status"].text() == "True";
    const auto since = [&] { return condition["lastTransitionTime"].time().value_or(0); };
    if (type == "PodScheduled") status.scheduled = std::max(status.scheduled, since());
    if (type == "Ready") status.ready = holds;
    if (type == "Ready") (holds ? status.ready_since : status.unready_since) = since();
    if (type == kProofCondition && holds) status.proof = since();
    if (type != "DisruptionTarget") return;
    const std::string_view reason = condition["reason"].text();
    if (!holds && reason == kRefusedReason) status.mark = LivePod::Status::Mark::kTakenOff;
    if (!holds || reason != "DeletionByTaintManager") return;
    status.mark = LivePod::Status::Mark::kSet;
    // Only the evictor sets lastProbeTime. Its own mark is no sign that Kubernetes has tried.
    if (!condition["lastProbeTime"].time()) status.eviction_tried = since();
  });
  status.job_waits = pod.facts.terminating && !status.finished &&
                     contains(metadata["finalizers"].strings(), "batch.kubernetes.io/job-tracking");
  const auto grace_given = metadata["deletionGracePeriodSeconds"].integer();
  if (grace_given > 0) status.grace_ends = metadata["deletionTimestamp"].time().value_or(0);
  const auto grace_wanted = object["spec"]["terminationGracePeriodSeconds"].integer();
  status.grace_period =
      std::clamp<Time>(grace_given.value_or(grace_wanted.value_or(30)), 0, kMaxSeconds);
  status.tolerations_written = last_written(object, "f:tolerations");
  status.edits_tracked = static_cast<bool>(metadata["managedFields"]);
  // The scheduler's binding leaves no manager for nodeName, so a manager means that the creator set
  // it.
  metadata["managedFields"].each([&](Json manager) {
    status.pins_node = status.pins_node || manages_field(manager, "f:nodeName");
  });
  read_volumes(object["spec"]["volumes"], pod);
  if (pod.facts.of_deployment) read_spare_facts(object, pod);
  return pod;
}

Node read_node(Json object) {
  const Json metadata = object["metadata"];
  Node node{metadata["name"].string(), read_labels(metadata["labels"])};
  node.uid = metadata["uid"].text();
  node.created = metadata["creationTimestamp"].time().value_or(0);
  node.tainted_by_guard = metadata["annotations"][kTaintedAnnotation].time().value_or(0);
  const Json taints = object["spec"]["taints"];
  taints.each([&](Json taint) {
    if (node.taints.size() == kMaxTolerations) {
      taints.fail("has more than " + std::to_string(kMaxTolerations) + " items");
    }
    node.taints.push_back({taint["key"].string(), taint["value"].string(), taint["effect"].string(),
                           taint["timeAdded"].time()});
  });
  if (!node.taints.empty()) node.taints_written = last_written(object, "f:taints");
  object["status"]["conditions"].each([&](Json condition) {
    if (condition["type"].text() != "Ready") return;
    const std::string_view status = condition["status"].text();
    node.ready = status == "True"    ? Node::Ready::kTrue
                 : status == "False" ? Node::Ready::kFalse
                                     : Node::Ready::kUnknown;
    node.ready_changed = condition["lastTransitionTime"].time().value_or(0);
  });
  return node;
}

Namespace read_namespace(Json object) {
  const Json metadata = object["metadata"];
  Namespace ns{read_labels(metadata["labels"])};
  const Json whitelist =
      metadata["annotations"]["scheduler.alpha.kubernetes.io/tolerationsWhitelist"];
  // If it cannot be read, the plugin refuses every pod, or is not on.
  const auto read = [&] {
    return read_tolerations(JsonDocument(whitelist.string())).value_or(Tolerations());
  };
  if (whitelist) ns.whitelist = if_readable(read).value_or(Tolerations());
  return ns;
}

void add_stray_keys(Json object, const Field& path, Subject& subject) {
  constexpr size_t kMostStrayKeys = 16;
  const Json metadata = object["metadata"];
  if (!metadata.is_object()) return;
  for (const std::string_view map : {"labels", "annotations"}) {
    const Json keys = metadata[map];
    if (!keys.is_object()) continue;
    const bool read_there = map == "annotations" && path == subject.template_path;
    keys.each_member([&](std::string_view key, Json /*value*/) {
      if (key == kStateAnnotation || subject.stray_keys.size() == kMostStrayKeys) return;
      const std::string_view meant = annotation_meant_by(key);
      if (meant.empty() || (read_there && key == meant)) return;
      Field& field = subject.stray_keys.emplace_back(path);
      field.insert(field.end(), {"metadata", std::string(map), std::string(key)});
    });
  }
}

Selector read_selector(Json selector) {
  const Yaml::Entry entry{"the selector", 0, selector_tree(selector)};
  try {
    return policy_text::selector_of(entry);
  } catch (const InputError& error) {
    selector.fail(error.what());
  }
}

Selector parse_selector(const std::string& json) { return read_selector(JsonDocument(json)); }

KubeletLease read_kubelet_lease(Json lease) {
  constexpr int64_t kKubeletsDefault = 40;
  return {.version = lease["metadata"]["resourceVersion"].string(),
          .duration = lease["spec"]["leaseDurationSeconds"].integer().value_or(kKubeletsDefault),
          .written = last_written(lease, "")};
}

NodeReport read_node_report(Json leaders_lease) {
  const Json notes = leaders_lease["metadata"]["annotations"];
  const auto number = [&](const char* key) {
    return canonical_integer(notes[key].text()).value_or(0);
  };
  return {{number(kNodesDownAnnotation), number(kNodesCountedAnnotation)},
          notes[kHoldsBackAnnotation].time().value_or(0)};
}

}  // namespace reprieve
