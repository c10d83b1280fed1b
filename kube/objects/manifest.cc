#include "kube/objects/manifest.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/yaml.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

// The items of a typed list, such as a PodList, may leave out their own kind.
void visit_object(const Yaml& object, std::string_view api_version, std::string_view kind,
                  const std::function<void(const Manifest&)>& visit) {
  if (!object["kind"].is_null()) {
    kind = object["kind"].text;
    api_version = object["apiVersion"].is_null() ? std::string_view() : object["apiVersion"].text;
  }
  if (kind.ends_with("List") && object["items"].kind == Yaml::Kind::kList) {
    kind.remove_suffix(4);
    for (const auto& item : object["items"].entries)
      visit_object(*item.value, api_version, kind, visit);
  } else if (!kind.empty() && object.kind == Yaml::Kind::kMap) {
    visit({api_version, kind, object});
  } else if (!object["apiVersion"].is_null() && !object["metadata"].is_null()) {
    visit({object["apiVersion"].text, "", object});
  } else if (object.kind == Yaml::Kind::kList) {
    for (const auto& item : object.entries) visit_object(*item.value, "", "", visit);
  }
}

// Those of Go, Jinja, ERB, ytt, envsubst and make.
bool has_template_mark(std::string_view text) {
  constexpr std::array<std::string_view, 6> kMarks{"{{", "{%", "<%", "#@", "${", "$("};
  return std::ranges::any_of(
      kMarks, [&](std::string_view mark) { return text.find(mark) != std::string_view::npos; });
}

// No field that Reprieve reads may have a dollar sign, so a bare $POOL or $patch counts too.
bool is_placeholder(std::string_view text) {
  return has_template_mark(text) || text.find('$') != std::string_view::npos ||
         (text.starts_with('<') && text.ends_with('>'));
}

bool holds_placeholder(const Yaml& node) {
  return is_placeholder(node.text) || std::ranges::any_of(node.entries, [](const auto& entry) {
           return is_placeholder(entry.key) || holds_placeholder(*entry.value);
         });
}

// A JSON patch's {path: /spec/tolerations}, or Helm's {name: "tolerations[0].key"}.
bool points_to_tolerations(const Yaml& map) {
  const auto has = [&](std::string_view key, std::string_view part) {
    return map[key].text.find(part) != std::string::npos;
  };
  return (map.entry("op") != nullptr && has("path", "/tolerations")) ||
         (map.entry("value") != nullptr && has("name", "olerations["));
}

// Prose and scripts are plain text to a YAML reader, or are not YAML at all.
bool embeds_tolerations(const std::string& text) {
  if (text.find("olerations") == std::string::npos) return false;
  const auto search = [&] {
    bool found = false;
    read_yaml(text, [&](const Yaml& inner) {
      found = found || line_of_tolerations(inner, {.lists = true, .strings = false}) != 0;
    });
    return found;
  };
  return if_readable(search).value_or(false);
}

}  // namespace

std::string_view Manifest::group() const {
  const size_t slash = api_version.find('/');
  return slash == std::string_view::npos ? "" : api_version.substr(0, slash);
}

Json Manifest::parse(JsonParser& parser) const { return parser.parse(to_json(source)); }

void Manifest::refuse_misspelt_kind() const {
  if (kind.empty()) throw InputError("kind is missing");
  if (!is_one_of(group(), {"", "apps", "batch"})) return;
  if (api_version.empty()) {
    // A chart's values may have a `kind` too.
    const bool is_object = !source["metadata"].is_null() || !source["spec"].is_null();
    const auto is_judged = [&](const char* each) { return is_subject_kind(each, kind); };
    if (is_object && std::ranges::any_of(std::array{"", "apps", "batch"}, is_judged)) {
      throw InputError("apiVersion is missing");
    }
    return;
  }
  // Other tools' files have an apiVersion with no group too.
  if (group().empty() && api_version != "v1") return;
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto is_letter = [&](char c) { return is_upper(c) || (c >= 'a' && c <= 'z'); };
  if (!is_upper(kind.front()) || !std::ranges::all_of(kind, is_letter) ||
      std::ranges::all_of(kind, is_upper)) {
    throw FieldError({"kind"}, excerpt(kind) + " is not spelled as a kind is, such as StatefulSet");
  }
}

int line_of(const Yaml& document, const Field& field) {
  const Yaml* node = &document;
  int line = document.line;
  for (const std::string& step : field) {
    const Yaml::Entry* entry = node->step(step);
    if (entry == nullptr) break;
    line = entry->line;
    node = entry->value.get();
  }
  return line;
}

void read_manifests(std::string_view text, const std::function<void(const Manifest&)>& visit) {
  const auto take_item = [&](const Yaml& list, const Yaml& item) {
    std::string_view kind = list["kind"].text;
    if (!kind.empty() && !kind.ends_with("List")) return false;
    // kubectl writes a list's kind last, but gives each item its own. The API server does neither.
    if (item["kind"].is_null() && (kind.empty() || list["apiVersion"].is_null())) return false;
    if (!kind.empty()) kind.remove_suffix(4);
    visit_object(item, list["apiVersion"].text, kind, visit);
    return true;
  };
  read_yaml(
      text, [&](const Yaml& document) { visit_object(document, "", "", visit); }, take_item);
}

bool has_placeholder(const Yaml& document, const Field& field) {
  if (field.empty()) return false;
  if (is_placeholder(field.back())) return true;
  const Yaml* node = &document;
  for (const std::string& step : field) {
    const Yaml::Entry* entry = node->step(step);
    if (entry == nullptr) return false;
    node = entry->value.get();
  }
  return holds_placeholder(*node);
}

bool is_template_at(std::string_view text, int line) {
  for (int at = 1; at <= line && !text.empty(); ++at) {
    const std::string_view one = text.substr(0, text.find('\n'));
    if (at >= line - 2 && has_template_mark(one)) return true;
    text.remove_prefix(std::min(text.size(), one.size() + 1));
  }
  return false;
}

int line_of_tolerations(const Yaml& document, Sought sought) {
  // These repeat or describe an object, and make no pod.
  constexpr std::array<std::string_view, 4> kPassedOver{
      "status", "openAPIV3Schema", "managedFields",
      "kubectl.kubernetes.io/last-applied-configuration"};
  if (points_to_tolerations(document) || (sought.strings && embeds_tolerations(document.text)))
    return document.line;
  for (const Yaml::Entry& entry : document.entries) {
    if (contains(kPassedOver, entry.key)) continue;
    const Yaml& value = *entry.value;
    if (sought.lists && entry.key.ends_with("olerations") && value.kind == Yaml::Kind::kList &&
        !value.entries.empty() && value.entries[0].value->kind == Yaml::Kind::kMap)
      return entry.line;
    if (const int line = line_of_tolerations(value, sought)) return line;
  }
  return 0;
}

}  // namespace reprieve
