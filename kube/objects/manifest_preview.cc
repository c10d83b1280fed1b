// Finds the pods that a manifest of any kind describes, and judges them.

#include <fmt/format.h>

#include <array>
#include <functional>

#include "base/text.h"
#include "base/yaml.h"
#include "kube/objects/manifest.h"
#include "kube/objects/objects.h"
#include "policy/admission/checks.h"
#include "policy/model/near_miss.h"

namespace reprieve {
namespace {

// A pod's template, or a list of tolerations on its own. It lasts as long as the object.
struct PodPlace {
  Field path;
  // The kind of the nearest object round it, since one object may hold others.
  std::string_view kind;
  // Null for a list on its own.
  const Yaml* pod_template = nullptr;
  // Null for a template that has none.
  const Yaml* tolerations = nullptr;

  Field tolerations_path() const {
    return pod_template != nullptr ? path_with(path, {"spec", "tolerations"}) : path;
  }
};

constexpr std::array<std::string_view, 5> kTolerationFields{"key", "operator", "value", "effect",
                                                            "tolerationSeconds"};

// A match or a placeholder, as in Kyverno's `=(key): "!a*"` and a Template's `${KEY}`.
bool is_pattern(const Yaml::Entry& field) {
  const std::string& value = field.value->text;
  return field.key.find_first_of("($") != std::string::npos || !field.value->entries.empty() ||
         value.find_first_of(value == "*" ? "" : "*?!|&${<>") != std::string::npos;
}

bool is_tolerations(const Yaml& list) {
  if (list.kind != Yaml::Kind::kList) return false;
  bool has_field = false;
  for (const Yaml::Entry& item : list.entries) {
    if (item.value->kind != Yaml::Kind::kMap) return false;
    for (const Yaml::Entry& field : item.value->entries) {
      if (is_pattern(field)) return false;
      has_field = has_field || contains(kTolerationFields, field.key);
    }
  }
  return has_field;
}

// Finds where an object, or its part at `key`, describes pods. A custom resource has no fixed
// shape, so this goes by the names of fields. The paths start at `node`. `of_template` is the list
// of the nearest template round it, which is not a list on its own.
std::vector<PodPlace> find_pod_places(const Yaml& node, std::string_view kind,
                                      std::string_view key = "",
                                      const Yaml* of_template = nullptr) {
  // Schemas and statuses describe no pod. In multi-cluster tools such as Karmada,
  // clusterTolerations are for the taints of whole clusters.
  if (is_one_of(key, {"status", "openAPIV3Schema", "clusterTolerations"})) return {};
  if (key == "tolerations" || key.ends_with("Tolerations")) {
    if (&node == of_template) return {};
    if (is_tolerations(node)) return {PodPlace{{}, kind, nullptr, &node}};
  }
  std::vector<PodPlace> places;
  if (key == "template" || key.ends_with("Template") || key.ends_with("TemplateSpec")) {
    const Yaml& list = node["spec"]["tolerations"];
    const bool has_list = is_tolerations(list);
    if (has_list || (list.entries.empty() && !node["spec"]["containers"].entries.empty())) {
      places.push_back({{}, kind, &node, has_list ? &list : nullptr});
      of_template = &list;
    }
  }
  if (!node["apiVersion"].is_null() && !node["kind"].text.empty()) kind = node["kind"].text;
  const bool is_list = node.kind == Yaml::Kind::kList;
  for (size_t i = 0; i < node.entries.size(); ++i) {
    const Yaml::Entry& entry = node.entries[i];
    for (PodPlace& place : find_pod_places(*entry.value, kind, entry.key, of_template)) {
      if (!is_list && node.entry(entry.key) != &entry) break;  // The last of a key wins.
      place.path.insert(place.path.begin(), is_list ? std::to_string(i) : entry.key);
      places.push_back(std::move(place));
    }
  }
  return places;
}

std::string text_or_empty(const Yaml& node) { return node.is_null() ? "" : node.text; }

Json json_at(Json json, const Field& path) {
  for (const std::string& step : path) {
    json = json.is_object() ? json[step] : json.map(std::identity()).at(std::stoul(step));
  }
  return json;
}

// kubectl asks the API server to refuse unknown fields. Other clients have them dropped.
Findings find_unknown_fields(const Yaml& list, const Field& path) {
  Findings findings;
  for (size_t i = 0; i < list.entries.size(); ++i) {
    for (const Yaml::Entry& field : list.entries[i].value->entries) {
      if (contains(kTolerationFields, field.key)) continue;
      const std::string_view meant = field.key.find("econd") != std::string::npos
                                         ? kTolerationFields.back()
                                         : nearest(field.key, kTolerationFields);
      findings.push_back(refused_by_api_server(
          path_with(path, {std::to_string(i), field.key}),
          fmt::format("this unknown field, or drops it. The nearest is {}", meant)));
    }
  }
  return findings;
}

// In Kubernetes' own kinds, tolerations have one name and one place.
Findings find_unread_lists(const Manifest& manifest, const Yaml& spec, const Field& home) {
  Findings findings;
  const auto report = [&](Field field) {
    findings.push_back(refused_by_api_server(
        std::move(field),
        "this unknown field, or drops it. Tolerations go in " + format_field(home)));
  };
  for (const Yaml::Entry& field : spec.entries) {
    if (field.key == "tolerations" || !is_close(field.key, "tolerations")) continue;
    report(path_with({home.begin(), home.end() - 1}, {field.key}));
  }
  for (const PodPlace& place : find_pod_places(manifest.source, manifest.kind)) {
    const Field field = place.tolerations_path();
    if (place.tolerations != nullptr && field != home && field.back() == "tolerations")
      report(field);
  }
  return findings;
}

// `refused` are reported whatever the mode and the exemptions, as the API server knows neither.
PodsPreview preview_with(const Policy& policy, const Subject& subject, const Field& list,
                         Findings refused, ClusterLookups& cluster) {
  Findings invalid = find_invalid(subject.pod.settings.tolerations);
  for (Finding& finding : invalid) finding.field = path_with(list, {finding.field.back()});
  append(refused, std::move(invalid));
  const Action action = policy.action(Code::kInvalid);
  if (action == Action::kIgnore) refused.clear();
  for (Finding& finding : refused) finding.action = action;
  cap_findings(refused);

  PodsPreview result{subject.pod.ns, subject.pod.name, {}, preview(policy, subject, cluster)};
  append(refused, std::move(result.preview.findings));
  result.preview.findings = std::move(refused);
  return result;
}

PodsPreview preview_known_kind(const Policy& policy, const Manifest& manifest,
                               const Subject& subject, ClusterLookups& cluster) {
  const Yaml* body = &manifest.source;
  for (const std::string& step : subject.template_path) body = &(*body)[step];
  const Field list = path_with(subject.template_path, {"spec", "tolerations"});
  Findings refused = find_unknown_fields((*body)["spec"]["tolerations"], list);
  append(refused, find_unread_lists(manifest, (*body)["spec"], list));
  return preview_with(policy, subject, list, std::move(refused), cluster);
}

PodsPreview preview_place(const Policy& policy, const PodPlace& place, Json object, Subject subject,
                          ClusterLookups& cluster) {
  const Field list = place.tolerations_path();
  subject.template_path = place.path;
  if (place.pod_template != nullptr) {
    try {
      const Json body = json_at(object, place.path);
      Pod pod = read_pod_body(body);
      pod.ns = subject.pod.ns;
      pod.name = subject.pod.name;
      subject.pod = std::move(pod);
      add_stray_keys(object, {}, subject);
      add_stray_keys(body, place.path, subject);
    } catch (const FieldError&) {
      // Whatever reads this kind may take placeholders for labels. The tolerations can be judged.
    }
  }
  set_workload_kind(subject.pod, place.kind);
  Findings refused;
  if (place.tolerations != nullptr) {
    read_tolerations_into(json_at(object, list), subject.pod);
    refused = find_unknown_fields(*place.tolerations, list);
  }
  PodsPreview result = preview_with(policy, subject, list, std::move(refused), cluster);
  result.place = place.path;
  if (place.pod_template != nullptr) return result;
  for (Finding& finding : result.preview.findings) {
    // Only the resource's controller knows whether a list on its own reaches a pod.
    finding.action = Action::kWarn;
    // The checks took the list for a template, and put spec.tolerations after its path.
    if (finding.code == Code::kInvalid || finding.field.size() < list.size() + 2) continue;
    const auto after_list = finding.field.begin() + std::ssize(list);
    finding.field.erase(after_list, after_list + 2);
  }
  return result;
}

}  // namespace

std::vector<PodsPreview> preview_manifest(const Policy& policy, const Manifest& manifest,
                                          std::string_view ns, JsonParser& parser,
                                          ClusterLookups& cluster) {
  const std::string_view group = manifest.group();
  if (is_subject_kind(group, manifest.kind) || (group == "apps" && manifest.kind == "DaemonSet")) {
    const Subject subject = read_subject(manifest.kind, manifest.parse(parser), ns);
    return {preview_known_kind(policy, manifest, subject, cluster)};
  }
  // A claim's tolerations are for the taints of devices. A file with no version is no object.
  if (group == "resource.k8s.io" || manifest.api_version.empty()) return {};
  const std::vector<PodPlace> places = find_pod_places(manifest.source, manifest.kind);
  if (places.empty()) return {};
  Subject named;
  named.pod.name = text_or_empty(manifest.source["metadata"]["name"]);
  named.pod.ns = text_or_empty(manifest.source["metadata"]["namespace"]);
  if (named.pod.ns.empty()) named.pod.ns = ns;
  const Json object = manifest.parse(parser);
  return mapped(places, [&](const PodPlace& place) {
    return preview_place(policy, place, object, named, cluster);
  });
}

}  // namespace reprieve
