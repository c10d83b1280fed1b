#include "kube/objects/pause_object.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writing.h"
#include "kube/objects/objects.h"
#include "kube/objects/selector.h"

namespace reprieve {
namespace {

constexpr const char* kManagedByLabel = "app.kubernetes.io/managed-by";
constexpr const char* kPausedByAnnotation = "reprieve/paused-by";
constexpr const char* kGroupAnnotation = "reprieve/auto-pause";

std::vector<std::string> sorted_names(Json list) {
  std::vector<std::string> names;
  list.each([&](Json name) { names.push_back(name.string()); });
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

nlohmann::json selector_object(const Selector& selector) {
  // In the order of Requirement::Operator.
  constexpr std::array kOperators{"In", "NotIn", "Exists", "DoesNotExist"};
  nlohmann::json object;
  for (const Requirement& each : selector) {
    const bool plain = each.op == Requirement::Operator::kIn && each.values.size() == 1;
    if (plain && !(object.contains("matchLabels") && object["matchLabels"].contains(each.key))) {
      object["matchLabels"][each.key] = each.values[0];
      continue;
    }
    nlohmann::json term{{"key", each.key},
                        {"operator", kOperators.at(static_cast<size_t>(each.op))}};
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
  nlohmann::json spec = selection_object(pause.scope);
  if (!pause.reason.empty()) spec["reason"] = pause.reason;
  if (pause.from) spec["from"] = format_time(*pause.from);
  if (pause.until) spec["until"] = format_time(*pause.until);
  for (const PauseSelection& entry : pause.scope.except)
    spec["except"].push_back(selection_object(entry));
  nlohmann::json metadata{{"name", pause.name}};
  metadata["labels"][kManagedByLabel] = "reprieve";
  if (!pause.paused_by.empty()) metadata["annotations"][kPausedByAnnotation] = pause.paused_by;
  if (!pause.group.empty()) metadata["annotations"][kGroupAnnotation] = pause.group;
  const nlohmann::json object{{"apiVersion", "eviction.reprieve/v1"},
                              {"kind", "Pause"},
                              {"metadata", std::move(metadata)},
                              {"spec", std::move(spec)}};
  return dump_json(object);
}

}  // namespace reprieve
