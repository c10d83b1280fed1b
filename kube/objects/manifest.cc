#include "kube/objects/manifest.h"

#include <algorithm>

#include "base/text.h"
#include "base/yaml_as_json.h"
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

}  // namespace

std::string_view Manifest::group() const {
  const size_t slash = api_version.find('/');
  return slash == std::string_view::npos ? "" : api_version.substr(0, slash);
}

Json Manifest::parse(JsonParser& parser) const { return parser.parse(to_json(source)); }

void Manifest::refuse_misspelt_kind() const {
  if (kind.empty()) throw InputError("kind is missing");
  if (!group().empty() && group() != "apps" && group() != "batch") return;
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

}  // namespace reprieve
