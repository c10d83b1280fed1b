// Written without a tree, since a million runs spend most of their time here.
#include "base/json.h"
#include "tests/sim/objects.h"
#include "tests/sim/scene.h"

namespace reprieve::sim {
namespace {

// Each member and item is followed by a comma, which `close` takes back.
class Writer {
 public:
  Writer() { out_.reserve(2048); }

  Writer& raw(std::string_view json) {
    out_ += json;
    return *this;
  }
  // For the simulator's own words, which need no escaping. An empty one is left out.
  Writer& word(std::string_view key, std::string_view value) {
    return value.empty() ? *this : name(key).raw("\"").raw(value).raw("\",");
  }
  Writer& text(std::string_view key, const std::optional<std::string>& value) {
    if (value) name(key).raw(json_string(*value));
    return raw(value ? "," : "");
  }
  Writer& time(std::string_view key, std::optional<Time> value) {
    return value ? word(key, format_time(*value)) : *this;
  }
  Writer& name(std::string_view key) { return raw("\"").raw(key).raw("\":"); }
  Writer& close(std::string_view brackets) {
    if (out_.back() == ',') out_.pop_back();
    return raw(brackets).raw(",");
  }
  Writer& condition(std::string_view type, std::string_view status, Time changed,
                    std::string_view reason = {}, std::optional<Time> probed = {}) {
    raw("{").word("type", type).word("status", status).word("reason", reason);
    return time("lastProbeTime", probed).time("lastTransitionTime", changed).close("}");
  }
  Writer& manager(const Manager& entry) {
    raw("{").word("manager", entry.name).time("time", entry.time);
    return raw(R"("operation":"Update","fieldsType":"FieldsV1","fieldsV1":{)");
  }
  Writer& tolerations(const Tolerations& list) {
    raw("[");
    for (const Toleration& entry : list) {
      raw("{").word("key", entry.key).word("operator", entry.op).word("value", entry.value);
      word("effect", entry.effect);
      if (entry.seconds) name("tolerationSeconds").raw(std::to_string(*entry.seconds));
      close("}");
    }
    return close("]");
  }
  std::string finish() && {
    out_.pop_back();
    return std::move(out_);
  }

 private:
  std::string out_;
};

void write_managers(Writer& out, const StoredPod& pod) {
  out.raw(R"("managedFields":[)");
  for (const Manager& entry : pod.managers) {
    const auto owns = [&](unsigned field, std::string_view name) {
      if (entry.fields & field) out.name(name).raw("{},");
    };
    out.manager(entry).raw(R"("f:metadata":{"f:annotations":{)");
    owns(Manager::kEvict, "f:reprieve/evict");
    owns(Manager::kEvictAfter, "f:reprieve/evict-after");
    owns(Manager::kState, "f:reprieve/state");
    out.close("}}").raw(R"("f:spec":{)");
    owns(Manager::kTolerations, "f:tolerations");
    owns(Manager::kNodeName, "f:nodeName");
    out.close("}}}");
  }
  if (pod.nesting > 0) {
    out.manager({"deep", pod.created});
    for (int i = 0; i < pod.nesting; ++i) out.raw(R"("f:x":{)");
    out.close(std::string(pod.nesting + 2, '}'));
  }
  out.close("]");
}

void write_status(Writer& out, const StoredPod& pod) {
  const auto* phase = pod.node ? "Running" : "Pending";
  out.raw(R"("status":{)").word("phase", pod.finished ? "Succeeded" : phase);
  out.raw(R"("conditions":[)");
  if (pod.node) {
    out.condition("Ready", pod.ready ? "True" : "False", pod.ready_changed);
    out.condition("PodScheduled", "True", pod.scheduled);
  }
  const auto& [disrupted, probed, taken_off, proof] = pod.conditions;
  if (disrupted) {
    out.condition("DisruptionTarget", "True", *disrupted, "DeletionByTaintManager",
                  probed ? disrupted : std::nullopt);
  }
  if (taken_off) out.condition("DisruptionTarget", "False", *taken_off, "EvictionRefused");
  if (proof) out.condition("reprieve/EvictionRefused", "True", *proof);
  out.close("]}");
}

}  // namespace

std::string to_json(const StoredPod& pod) {
  Writer out;
  out.raw(R"({"metadata":{)").word("name", pod.name()).word("namespace", pod.ns());
  if (pod.version > 0) {
    out.word("uid", std::to_string(pod.uid)).word("resourceVersion", std::to_string(pod.version));
    out.time("creationTimestamp", pod.created).time("deletionTimestamp", pod.deleted);
    if (pod.deleted) out.raw(R"("deletionGracePeriodSeconds":30,)");
  }
  if (pod.gold) out.raw(R"("labels":{"tier":"gold"},)");
  if (pod.evict || pod.evict_after || pod.state || pod.mirror || pod.filler > 0) {
    out.raw(R"("annotations":{)").text("reprieve/evict", pod.evict);
    out.text("reprieve/evict-after", pod.evict_after).text("reprieve/state", pod.state);
    out.word("kubernetes.io/config.mirror", pod.mirror ? "1" : "");
    out.word("filler", std::string(pod.filler, 'x')).close("}");
  }
  if (!pod.owner.empty()) {
    out.raw(R"("ownerReferences":[{"apiVersion":"apps/v1","controller":true,)");
    out.word("name", pod.owner == "Node" ? kNodeNames.at(*pod.node) : "owner");
    out.word("kind", pod.owner).close("}]");
  }
  if (!pod.untracked) write_managers(out, pod);
  out.close("}").raw(R"("spec":{)");
  if (pod.node) out.word("nodeName", kNodeNames.at(*pod.node));
  out.raw(pod.has_requests ? R"("containers":[{"resources":{"requests":{"cpu":"10m"}}}],)"
                           : R"("containers":[{"resources":{}}],)");
  if (!pod.tolerations.empty()) out.name("tolerations").tolerations(pod.tolerations);
  out.close("}");
  if (pod.version > 0) write_status(out, pod);
  out.close("}");
  return std::move(out).finish();
}

std::string to_json(const StoredNode& node) {
  Writer out;
  out.raw(R"({"metadata":{)").word("name", kNodeNames.at(node.index));
  out.word("uid", fmt::format("{}-{}", node.index, node.uid))
      .word("resourceVersion", std::to_string(node.version));
  if (node.tainted_by_guard != 0)
    out.raw(R"("annotations":{)").time("reprieve/tainted", node.tainted_by_guard).close("}");
  out.raw(R"("labels":{)").word("pool", kPools.at(node.index)).close("}");
  out.raw(R"("managedFields":[)");
  for (const Manager& entry : node.managers) {
    const bool owns = entry.fields != 0 && !node.taints.empty() && !node.bare;
    out.manager(entry).raw(owns ? R"("f:spec":{"f:taints":{}})" : "").close("}}");
  }
  out.close("]}").raw(R"("spec":{"taints":[)");
  for (const Taint& taint : node.taints) {
    out.raw("{").word("key", taint.key).word("value", taint.value).word("effect", taint.effect);
    out.time("timeAdded", taint.added).close("}");
  }
  out.close("]}").raw(R"("status":{"conditions":[)");
  out.condition("Ready", node.ready, node.ready_changed).close("]}}");
  return std::move(out).finish();
}

std::string to_json(const Tolerations& tolerations) {
  Writer out;
  out.tolerations(tolerations);
  return std::move(out).finish();
}

std::string namespace_json(size_t index, const Tolerations& whitelist) {
  Writer out;
  out.raw(R"({"metadata":{)").word("name", kNamespaces.at(index)).raw(R"("labels":{)");
  out.word("kubernetes.io/metadata.name", kNamespaces.at(index));
  out.word("env", index == 1 ? "prod" : "").close("}");
  if (index == 1 && !whitelist.empty()) {
    out.raw(R"("annotations":{)");
    out.text("scheduler.alpha.kubernetes.io/tolerationsWhitelist", to_json(whitelist)).close("}");
  }
  out.close("}}");
  return std::move(out).finish();
}

}  // namespace reprieve::sim
