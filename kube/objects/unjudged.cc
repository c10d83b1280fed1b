#include "kube/objects/unjudged.h"

#include <algorithm>
#include <array>

namespace reprieve {
namespace {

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

// As a key in YAML or JSON, or as a step in a path. Prose has a space after the word.
bool spells_tolerations(std::string_view text) {
  constexpr std::string_view kWord = "olerations";
  for (size_t at = text.find(kWord); at != std::string_view::npos; at = text.find(kWord, at + 1)) {
    const std::string_view rest = text.substr(at + kWord.size());
    const bool is_empty_list = rest.starts_with(": []");
    if (!is_empty_list && (rest.empty() || rest.substr(0, 1).find_first_of(":\"/[\n") == 0))
      return true;
  }
  return false;
}

}  // namespace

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

int line_of_hidden_tolerations(const Yaml& document, bool lists_too) {
  // These repeat or describe an object, and make no pod.
  constexpr std::array<std::string_view, 4> kPassedOver{
      "status", "openAPIV3Schema", "managedFields",
      "kubectl.kubernetes.io/last-applied-configuration"};
  if (spells_tolerations(document.text)) return document.line;
  for (const Yaml::Entry& entry : document.entries) {
    if (std::ranges::count(kPassedOver, entry.key) > 0) continue;
    if (lists_too && entry.key.ends_with("olerations") && !entry.value->entries.empty())
      return entry.line;
    if (const int line = line_of_hidden_tolerations(*entry.value, lists_too)) return line;
  }
  return 0;
}

}  // namespace reprieve
