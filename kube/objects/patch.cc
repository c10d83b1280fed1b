#include "kube/objects/patch.h"

#include "base/json_writing.h"

namespace reprieve {
namespace {

class PatchWriter {
 public:
  void add(std::string_view op, std::string_view path, JsonValue value = {}) {
    JsonValue& step = steps_.emplace_back(json_object(3));
    put(step, "op", op);
    put(step, "path", path);
    if (!value.is_null()) put(step, "value", std::move(value));
  }

  void tolerations(const Pod& pod, const Tolerations& after) {
    const Tolerations& before = pod.settings.tolerations;
    // Entries are put in and edited one by one. A list in another order is written whole.
    auto kept = before.begin();
    for (const Toleration& entry : after)
      kept += kept != before.end() && kept->same_entry(entry) ? 1 : 0;
    if ((before.empty() || kept != before.end()) && !after.empty()) {
      if (!pod.facts.has_spec) add("add", "/spec", JsonValue::object());
      JsonValue list = JsonValue::array();
      for (const Toleration& entry : after) list.push_back(toleration_json(entry));
      add("add", "/spec/tolerations", std::move(list));
      return;
    }
    size_t old = 0;
    for (size_t i = 0; i < after.size(); ++i) {
      const bool existing = old < before.size() && before[old].same_entry(after[i]);
      if (existing && before[old++].seconds == after[i].seconds) continue;
      const std::string path = "/spec/tolerations/" + std::to_string(i);
      if (!existing) {
        add("add", path, toleration_json(after[i]));
      } else if (after[i].seconds) {
        add("add", path + "/tolerationSeconds", *after[i].seconds);
      } else {
        add("remove", path + "/tolerationSeconds");
      }
    }
  }

  void annotations(const Pod& pod, const EvictionSettings& next) {
    bool has_parent = pod.facts.has_annotations;
    const auto write = [&](std::string_view path, const auto& before, const auto& after) {
      if (before == after) return;
      if (!after) return add("remove", path);
      if (!has_parent) {
        if (!pod.facts.has_metadata) add("add", "/metadata", JsonValue::object());
        add("add", "/metadata/annotations", JsonValue::object());
        has_parent = true;
      }
      add("add", path, *after);
    };
    const EvictionSettings& now = pod.settings;
    write("/metadata/annotations/reprieve~1evict", now.evict, next.evict);
    write("/metadata/annotations/reprieve~1evict-after", now.evict_after, next.evict_after);
    write("/metadata/annotations/reprieve~1state", now.state.text(), next.state.text());
  }

  std::string finish(const Pod& pod, const EvictionSettings& next) && {
    tolerations(pod, next.tolerations);
    annotations(pod, next);
    return dump_json(steps_);
  }

 private:
  static JsonValue toleration_json(const Toleration& entry) {
    JsonValue out = json_object(5);
    put(out, "key", entry.key);
    if (!entry.op.empty()) put(out, "operator", entry.op);
    if (!entry.value.empty()) put(out, "value", entry.value);
    if (!entry.effect.empty()) put(out, "effect", entry.effect);
    if (entry.seconds) put(out, "tolerationSeconds", *entry.seconds);
    return out;
  }

  JsonValue steps_ = JsonValue::array();
};

}  // namespace

std::string admission_patch(const Pod& pod, const EvictionSettings& next) {
  return PatchWriter().finish(pod, next);
}

std::string conditional_patch(const LivePod& pod, const EvictionSettings& next) {
  PatchWriter writer;
  writer.add("test", "/metadata/uid", pod.uid);
  writer.add("replace", "/metadata/resourceVersion", pod.resource_version);
  return std::move(writer).finish(pod, next);
}

}  // namespace reprieve
