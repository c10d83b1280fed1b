// JSON Patch (RFC 6902) from one pod's settings to the next.

#include "base/json_writing.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

void add_step(JsonValue& patch, std::string_view op, std::string_view path, JsonValue value = {}) {
  JsonValue& step = patch.emplace_back(json_object(3));
  put(step, "op", op);
  put(step, "path", path);
  if (!value.is_null()) put(step, "value", std::move(value));
}

JsonValue toleration_json(const Toleration& entry) {
  JsonValue out = json_object(5);
  put(out, "key", entry.key);
  if (!entry.op.empty()) put(out, "operator", entry.op);
  if (!entry.value.empty()) put(out, "value", entry.value);
  if (!entry.effect.empty()) put(out, "effect", entry.effect);
  if (entry.seconds) put(out, "tolerationSeconds", *entry.seconds);
  return out;
}

void patch_tolerations(JsonValue& patch, const Pod& pod, const Tolerations& after) {
  const Tolerations& before = pod.settings.tolerations;
  // Entries are put in and edited one by one. A list in another order is written whole.
  auto matched = before.begin();
  for (const Toleration& entry : after)
    matched += matched != before.end() && matched->same_entry(entry) ? 1 : 0;
  if ((before.empty() || matched != before.end()) && !after.empty()) {
    if (!pod.facts.has_spec) add_step(patch, "add", "/spec", JsonValue::object());
    add_step(patch, "add", "/spec/tolerations", mapped(after, toleration_json));
    return;
  }
  size_t old = 0;
  for (size_t i = 0; i < after.size(); ++i) {
    const bool existing = old < before.size() && before[old].same_entry(after[i]);
    if (existing && before[old++].seconds == after[i].seconds) continue;
    const std::string path = "/spec/tolerations/" + std::to_string(i);
    if (!existing) {
      add_step(patch, "add", path, toleration_json(after[i]));
    } else if (after[i].seconds) {
      add_step(patch, "add", path + "/tolerationSeconds", *after[i].seconds);
    } else {
      add_step(patch, "remove", path + "/tolerationSeconds");
    }
  }
}

void patch_annotations(JsonValue& patch, const Pod& pod, const EvictionSettings& next) {
  bool has_parent = pod.facts.has_annotations;
  const auto write = [&](std::string_view path, const auto& before, const auto& after) {
    if (before == after) return;
    if (!after) return add_step(patch, "remove", path);
    if (!has_parent) {
      if (!pod.facts.has_metadata) add_step(patch, "add", "/metadata", JsonValue::object());
      add_step(patch, "add", "/metadata/annotations", JsonValue::object());
      has_parent = true;
    }
    add_step(patch, "add", path, *after);
  };
  const EvictionSettings& now = pod.settings;
  write("/metadata/annotations/reprieve~1evict", now.evict, next.evict);
  write("/metadata/annotations/reprieve~1evict-after", now.evict_after, next.evict_after);
  write("/metadata/annotations/reprieve~1state", now.state.text(), next.state.text());
}

std::string finish_patch(JsonValue patch, const Pod& pod, const EvictionSettings& next) {
  patch_tolerations(patch, pod, next.tolerations);
  patch_annotations(patch, pod, next);
  return dump_json(patch);
}

}  // namespace

std::string admission_patch(const Pod& pod, const EvictionSettings& next) {
  return finish_patch(JsonValue::array(), pod, next);
}

std::string conditional_patch(const LivePod& pod, const EvictionSettings& next) {
  JsonValue patch = JsonValue::array();
  add_step(patch, "test", "/metadata/uid", pod.uid);
  add_step(patch, "replace", "/metadata/resourceVersion", pod.resource_version);
  return finish_patch(std::move(patch), pod, next);
}

}  // namespace reprieve
