#include "tests/unit/api_server_rules.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kube/objects/objects.h"

namespace reprieve::notation {
namespace {

nlohmann::json pod_with_unknown_fields(const EvictionSettings& pod) {
  nlohmann::json tree;
  tree["metadata"]["future"] = true;
  tree["spec"]["future"] = true;
  if (pod.evict) tree["metadata"]["annotations"][kEvictAnnotation] = *pod.evict;
  if (pod.evict_after) tree["metadata"]["annotations"][kEvictAfterAnnotation] = *pod.evict_after;
  if (pod.state.present()) tree["metadata"]["annotations"][kStateAnnotation] = *pod.state.text();
  for (const Toleration& entry : pod.tolerations) {
    nlohmann::json& item = tree["spec"]["tolerations"].emplace_back();
    item["future"] = true;
    item["key"] = entry.key;
    item["operator"] = entry.op;
    item["value"] = entry.value;
    item["effect"] = entry.effect;
    if (entry.seconds) item["tolerationSeconds"] = *entry.seconds;
  }
  return tree;
}

size_t unknown_fields_in(const std::string& text) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find("future", at + 1)) != std::string::npos;) ++count;
  return count;
}

}  // namespace

bool are_valid(const Tolerations& list) {
  return std::ranges::all_of(list, [](const Toleration& entry) {
    return (entry.op == "Exists" ? entry.value.empty() : !entry.is_wildcard()) &&
           (!entry.seconds || entry.effect == kNoExecute) &&
           (entry.is_wildcard() || is_qualified_name(entry.key));
  });
}

bool only_adds(const Tolerations& before, const Tolerations& after) {
  return std::ranges::all_of(before, [&](const Toleration& old) {
    return std::ranges::any_of(after,
                               [&](const Toleration& entry) { return entry.same_entry(old); });
  });
}

std::string fault_in_patch(const EvictionSettings& sent, const EvictionSettings& next) {
  JsonParser parser;
  const auto read = [&](const nlohmann::json& tree) {
    return read_subject("Pod", parser.parse(tree.dump()), "shop").pod;
  };
  const nlohmann::json original = pod_with_unknown_fields(sent);
  const std::string patch = admission_patch(read(original), next);
  nlohmann::json tree = original;
  for (const nlohmann::json& operation : nlohmann::json::parse(patch)) {
    nlohmann::json changed = tree.patch(nlohmann::json::array({operation}));
    if (changed == tree) return "an operation does nothing: " + patch;
    tree = std::move(changed);
  }
  if (read(tree).settings != next) return "the result differs: " + patch;
  if (unknown_fields_in(tree.dump()) != unknown_fields_in(original.dump())) {
    return "an unknown field is lost: " + patch;
  }
  return "";
}

}  // namespace reprieve::notation
