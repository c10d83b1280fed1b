// Reprieve's own resources, Pause and Outage, to and from JSON.
#include "kube/objects/resources.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/json_writing.h"
#include "kube/objects/objects.h"
#include "policy/guard/taints.h"

namespace reprieve {
namespace {

constexpr const char* kManagedByLabel = "app.kubernetes.io/managed-by";
constexpr const char* kPausedByAnnotation = "reprieve/paused-by";
constexpr const char* kGroupAnnotation = "reprieve/auto-pause";

std::vector<std::string> sorted_names(Json list) {
  std::vector<std::string> names = list.strings();
  std::ranges::sort(names);
  return names;
}

Selector selector_or_flaw(Json selector, std::string& flaw) {
  try {
    return read_selector(selector);
  } catch (const InputError& error) {
    flaw = error.what();
    return {};
  }
}

PauseSelection read_selection(Json spec, std::string& flaw) {
  return {sorted_names(spec["nodes"]), selector_or_flaw(spec["nodeSelector"], flaw),
          sorted_names(spec["namespaces"]), selector_or_flaw(spec["podSelector"], flaw),
          sorted_names(spec["nodeTaints"])};
}

// An entry that is empty or partly unreadable would except more than was meant.
void read_except(Json list, Pause& pause) {
  size_t index = 0;
  list.each([&](Json object) {
    std::string flaw;
    PauseSelection entry = read_selection(object, flaw);
    for (std::string& key : entry.node_taints) key = std::string(full_taint_key(key));
    if (flaw.empty() && entry == PauseSelection())
      flaw = fmt::format("spec.except[{}] is empty, and excepts nothing", index);
    ++index;
    if (flaw.empty()) {
      pause.scope.except.push_back(std::move(entry));
    } else {
      pause.flaw = flaw;
    }
  });
}

// A new object, labelled as Reprieve's.
nlohmann::json new_resource(std::string_view kind, const std::string& name) {
  nlohmann::json object{{"apiVersion", kGuardResources}, {"kind", kind}};
  object["metadata"]["name"] = name;
  object["metadata"]["labels"][kManagedByLabel] = "reprieve";
  return object;
}

nlohmann::json selector_object(const Selector& selector) {
  nlohmann::json object;
  for (const Requirement& each : selector) {
    const bool plain = each.op == Requirement::Operator::kIn && each.values.size() == 1;
    if (plain && !(object.contains("matchLabels") && object["matchLabels"].contains(each.key))) {
      object["matchLabels"][each.key] = each.values[0];
      continue;
    }
    nlohmann::json term{{"key", each.key},
                        {"operator", Requirement::kOperatorNames.at(static_cast<size_t>(each.op))}};
    if (!each.values.empty()) term["values"] = each.values;
    object["matchExpressions"].push_back(std::move(term));
  }
  return object;
}

nlohmann::json selection_object(const PauseSelection& selection) {
  auto object = nlohmann::json::object();
  const auto& [nodes, node_selector, namespaces, pod_selector, node_taints] = selection;
  if (!nodes.empty()) object["nodes"] = nodes;
  if (!node_selector.empty()) object["nodeSelector"] = selector_object(node_selector);
  if (!namespaces.empty()) object["namespaces"] = namespaces;
  if (!pod_selector.empty()) object["podSelector"] = selector_object(pod_selector);
  if (!node_taints.empty()) object["nodeTaints"] = node_taints;
  return object;
}

constexpr std::array<std::pair<const char*, int64_t EvictionCounts::*>, 5> kCountFields{
    {{"evictedByKubernetes", &EvictionCounts::by_kubernetes},
     {"evictedByReprieve", &EvictionCounts::by_reprieve},
     {"kept", &EvictionCounts::kept},
     {"lost", &EvictionCounts::lost},
     {"setAside", &EvictionCounts::set_aside}}};

void put_time(nlohmann::json& object, const char* key, Time time) {
  if (time != 0) object[key] = format_time(time);
}

nlohmann::json taint_object(const Taint& taint) {
  nlohmann::json object{{"key", taint.key}};
  if (!taint.value.empty()) object["value"] = taint.value;
  if (taint.added) object["timeAdded"] = format_time(*taint.added);
  return object;
}

Taint read_evicting_taint(Json taint) {
  return {.key = taint["key"].string(),
          .value = taint["value"].string(),
          .added = taint["timeAdded"].time()};
}

nlohmann::json status_object(const Outage& outage) {
  nlohmann::json status{{"nodeUID", outage.node_uid}};
  if (!outage.zone.empty()) status["zone"] = outage.zone;
  if (outage.ended) {
    status["ended"] = format_time(*outage.ended);
    status["howEnded"] = Outage::kEndNames.at(static_cast<size_t>(outage.how_ended));
  }
  put_time(status, "readyChanged", outage.ready_changed);
  put_time(status, "taintsWritten", outage.taints_written);
  for (const auto& [since, seen, taints] : outage.periods) {
    status["periods"].push_back({{"since", format_time(since)}, {"seen", seen}});
    if (!taints.empty()) status["periods"].back()["taints"] = mapped(taints, taint_object);
  }
  for (const auto& [name, counts] : outage.workloads) {
    nlohmann::json& entry = status["workloads"].emplace_back();
    entry["name"] = name;
    for (const auto& [field, count] : kCountFields) {
      if (counts.*count != 0) entry[field] = counts.*count;
    }
    put_time(entry, "first", counts.first);
    put_time(entry, "last", counts.last);
  }
  if (!outage.pauses.empty()) status["pauses"] = outage.pauses;
  const EvictionCounts all = outage.total();
  status["evicted"] = all.evicted();
  status["kept"] = all.kept;
  return status;
}

}  // namespace

Pause read_pause(Json object) {
  const Json metadata = object["metadata"];
  const Json spec = object["spec"];
  const Json status = object["status"];
  Pause pause{
      .name = metadata["name"].string(),
      .uid = metadata["uid"].string(),
      .resource_version = metadata["resourceVersion"].string(),
      .generation = metadata["generation"].integer().value_or(0),
      .created = metadata["creationTimestamp"].time().value_or(0),
      .paused_by = metadata["annotations"][kPausedByAnnotation].string(),
      .made_by_reprieve = metadata["labels"][kManagedByLabel].text() == "reprieve",
      .group = metadata["annotations"][kGroupAnnotation].string(),
      .reason = spec["reason"].string(),
      .from = spec["from"].time(),
      .until = spec["until"].time(),
      .begun = static_cast<bool>(status["begun"]),
      .ended = status["ended"].time(),
      .ended_by = status["endedBy"].string(),
      .counts = {status["waiting"].integer().value_or(0), status["spared"].integer().value_or(0),
                 status["evictedAfterwards"].integer().value_or(0),
                 status["lost"].integer().value_or(0)},
      .healthy = status["healthy"].time(),
      .nodes_deleted = status["nodesDeleted"].time()};
  if (const Json down = status["down"]) {
    pause.down = {sorted_names(down["nodes"]), sorted_names(down["taints"]),
                  down["threshold"].integer().value_or(0)};
  }
  if (const Json label = metadata["labels"][kEndedPauseLabel])
    pause.labelled_ended = canonical_integer(label.text()).value_or(0);
  pause.scope = {read_selection(spec, pause.flaw)};
  read_except(spec["except"], pause);
  pause.generation_at_end =
      canonical_integer(metadata["annotations"][kEndedGenerationAnnotation].text());
  if (pause.generation > 1) pause.except_edited = last_written(object, "f:except");
  return pause;
}

std::string exception_patch(const Pause& pause, bool has_list, const PauseSelection& entry) {
  const auto step = [](const char* op, const char* path, const nlohmann::json& value) {
    return nlohmann::json{{"op", op}, {"path", path}, {"value", value}};
  };
  const nlohmann::json object = selection_object(entry);
  const auto steps = nlohmann::json::array(
      {step("test", "/metadata/uid", pause.uid),
       step("test", "/metadata/generation", pause.generation),
       has_list ? step("add", "/spec/except/-", object)
                : step("add", "/spec/except", nlohmann::json::array({object}))});
  return dump_json(steps);
}

std::string pause_object(const Pause& pause) {
  nlohmann::json object = new_resource("Pause", pause.name);
  nlohmann::json& spec = object["spec"] = selection_object(pause.scope);
  if (!pause.reason.empty()) spec["reason"] = pause.reason;
  if (pause.from) spec["from"] = format_time(*pause.from);
  if (pause.until) spec["until"] = format_time(*pause.until);
  if (!pause.scope.except.empty()) spec["except"] = mapped(pause.scope.except, selection_object);
  nlohmann::json& metadata = object["metadata"];
  if (!pause.paused_by.empty()) metadata["annotations"][kPausedByAnnotation] = pause.paused_by;
  if (!pause.group.empty()) metadata["annotations"][kGroupAnnotation] = pause.group;

  return dump_json(object);
}

Outage read_outage(Json object) {
  const Json status = object["status"];
  Outage outage{.name = object["metadata"]["name"].string(),
                .node = object["spec"]["node"].string(),
                .node_uid = status["nodeUID"].string(),
                .zone = status["zone"].string(),
                .began = object["spec"]["began"].time().value_or(0),
                .ended = status["ended"].time(),
                .ready_changed = status["readyChanged"].time().value_or(0),
                .taints_written = status["taintsWritten"].time().value_or(0)};
  if (const auto* how = std::ranges::find(Outage::kEndNames, status["howEnded"].text());
      how != Outage::kEndNames.end()) {
    outage.how_ended = static_cast<Outage::End>(how - Outage::kEndNames.begin());
  }
  status["periods"].each([&](Json period) {
    outage.periods.push_back({period["since"].time().value_or(0), period["seen"].flag(),
                              period["taints"].map(read_evicting_taint)});
  });
  if (outage.periods.empty()) object.fail("has no status.periods");
  status["workloads"].each([&](Json entry) {
    EvictionCounts& counts = outage.workloads[entry["name"].string()];
    for (const auto& [field, count] : kCountFields)
      counts.*count = entry[field].integer().value_or(0);
    counts.first = entry["first"].time().value_or(0);
    counts.last = entry["last"].time().value_or(0);
  });
  outage.pauses = status["pauses"].strings();
  return outage;
}

std::string outage_object(const Outage& outage) {
  nlohmann::json object = new_resource("Outage", outage.name);
  if (!outage.ended) object["metadata"]["labels"][kOpenOutageLabel] = outage.node_uid;
  object["spec"] = {{"node", outage.node}, {"began", format_time(outage.began)}};
  object["status"] = status_object(outage);
  return dump_json(object);
}

std::string taints_patch(const Node& node, const std::string& resource_version) {
  nlohmann::json patch{{"metadata", {{"resourceVersion", resource_version}}}};
  if (early_taint_of(node) != nullptr)
    patch["metadata"]["annotations"][kTaintedAnnotation] = format_time(node.tainted_by_guard);
  nlohmann::json& taints = patch["spec"]["taints"] = nlohmann::json::array();
  for (const Taint& taint : node.taints)
    taints.emplace_back(taint_object(taint))["effect"] = taint.effect;
  return patch.dump();
}

}  // namespace reprieve
