#include "kube/objects/patch.h"

#include "base/json.h"

namespace reprieve {
namespace {

class PatchWriter {
 public:
  PatchWriter() { out_.reserve(512); }

  // Paths are Reprieve's own text, and need no escaping. `value` is JSON.
  void add(std::string_view op, std::string_view path, std::string_view value = {}) {
    out_.append(out_.size() > 1 ? R"(,{"op":")" : R"({"op":")").append(op);
    out_.append(R"(","path":")").append(path).push_back('"');
    if (!value.empty()) out_.append(R"(,"value":)").append(value);
    out_ += '}';
  }

  void tolerations(const Pod& pod, const Tolerations& after) {
    const Tolerations& before = pod.settings.tolerations;
    // Entries are put in and edited one by one. A list in another order is written whole.
    auto kept = before.begin();
    for (const Toleration& entry : after)
      kept += kept != before.end() && kept->same_entry(entry) ? 1 : 0;
    if ((before.empty() || kept != before.end()) && !after.empty()) {
      if (!pod.facts.has_spec) add("add", "/spec", "{}");
      std::string list;
      for (const Toleration& entry : after)
        list += (list.empty() ? "[" : ",") + toleration_json(entry);
      add("add", "/spec/tolerations", list + "]");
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
        add("add", path + "/tolerationSeconds", std::to_string(*after[i].seconds));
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
        if (!pod.facts.has_metadata) add("add", "/metadata", "{}");
        add("add", "/metadata/annotations", "{}");
        has_parent = true;
      }
      add("add", path, json_string(*after));
    };
    const EvictionSettings& now = pod.settings;
    write("/metadata/annotations/reprieve~1evict", now.evict, next.evict);
    write("/metadata/annotations/reprieve~1evict-after", now.evict_after, next.evict_after);
    write("/metadata/annotations/reprieve~1state", now.state.text(), next.state.text());
  }

  std::string finish(const Pod& pod, const EvictionSettings& next) && {
    tolerations(pod, next.tolerations);
    annotations(pod, next);
    out_ += ']';
    return std::move(out_);
  }

 private:
  static std::string toleration_json(const Toleration& entry) {
    std::string out = R"({"key":)" + json_string(entry.key);
    if (!entry.op.empty()) append_json(out += R"(,"operator":)", entry.op);
    if (!entry.value.empty()) append_json(out += R"(,"value":)", entry.value);
    if (!entry.effect.empty()) append_json(out += R"(,"effect":)", entry.effect);
    if (entry.seconds) out += R"(,"tolerationSeconds":)" + std::to_string(*entry.seconds);
    return out + "}";
  }

  std::string out_ = "[";
};

}  // namespace

std::string admission_patch(const Pod& pod, const EvictionSettings& next) {
  return PatchWriter().finish(pod, next);
}

std::string conditional_patch(const LivePod& pod, const EvictionSettings& next) {
  PatchWriter writer;
  writer.add("test", "/metadata/uid", json_string(pod.uid));
  writer.add("replace", "/metadata/resourceVersion", json_string(pod.resource_version));
  return std::move(writer).finish(pod, next);
}

}  // namespace reprieve
