#include "policy/rules/match_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace reprieve::policy_text {
namespace {

std::string label_value_of(const Entry& entry) {
  const std::string& value = text_of(entry);
  if (!is_label_value(value)) reject(entry, excerpt(value) + " is not a valid label value");
  return value;
}

Requirement read_expression(const Entry& item) {
  expect_fields(item, Names{"key", "operator", "values"});
  const Entry* key = given(item, "key");
  const Entry* op = given(item, "operator");
  if (key == nullptr || op == nullptr) reject(item, "each needs a key and an operator");
  using enum Requirement::Operator;
  Requirement requirement{text_of(*key),
                          choice_of<Requirement::Operator>(*op, Requirement::kOperatorNames)};
  if (!is_qualified_name(requirement.key)) reject(*key, "is not a valid label key");
  requirement.values = mapped(items_at(item, "values"), label_value_of);
  if ((requirement.op == kIn || requirement.op == kNotIn) == requirement.values.empty()) {
    reject(*op, "In and NotIn need values; Exists and DoesNotExist take none");
  }
  return requirement;
}

std::string object_name_of(const Entry& item, std::string_view punctuation) {
  const std::string& name = text_of(item);
  const std::string allowed = "abcdefghijklmnopqrstuvwxyz0123456789" + std::string(punctuation);
  if (name.empty() || name.find_first_not_of(allowed) != std::string::npos) {
    reject(item, fmt::format("{} is not a name: use lower-case letters, digits and any of {}",
                             excerpt(name), punctuation));
  }
  return name;
}

std::string namespace_in(const Entry& item) { return object_name_of(item, "-*"); }
std::string priority_class_in(const Entry& item) { return object_name_of(item, "-.*"); }

std::string kind_in(const Entry& item) {
  const std::string& kind = text_of(item);
  if (kind == "CronJob") reject(item, "a pod does not show that it came from a CronJob; use Job");
  const auto valid = [](unsigned char c) { return std::isalnum(c) != 0 || c == '*'; };
  if (kind.empty() || std::islower(static_cast<unsigned char>(kind[0])) != 0 ||
      !std::ranges::all_of(kind, valid)) {
    reject(item, excerpt(kind) + " is not a kind; write it as in a manifest, such as StatefulSet");
  }
  return kind;
}

std::vector<Entry> alternatives(const Entry& match, std::string_view name) {
  std::vector<Entry> items = items_at(match, name);
  if (const Entry* entry = match.value->entry(name); entry != nullptr && items.empty()) {
    reject(*entry, "is empty, which could mean every pod or none; list some or remove the field");
  }
  return items;
}

}  // namespace

Selector selector_of(const Entry& entry) {
  Selector selector;
  if (entry.value->is_null()) return selector;
  expect_fields(entry, Names{"matchLabels", "matchExpressions"});
  if (const Entry* labels = given(entry, "matchLabels")) {
    for (const Entry& label : entries_of(*labels)) {
      if (!is_qualified_name(label.key)) reject(label, "is not a valid label key");
      selector.push_back({label.key, Requirement::Operator::kIn, {label_value_of(label)}});
    }
  }
  for (const Entry& item : items_at(entry, "matchExpressions")) {
    selector.push_back(read_expression(item));
  }
  return selector;
}

std::vector<std::string> read_namespaces(const Entry& list) {
  return mapped(items_of(list), namespace_in);
}

Match read_match(const Entry& entry) {
  expect_fields(entry, Names{"namespaces", "namespaceSelector", "podSelector", "nodeSelector",
                             "ownerKinds", "priorityClasses"});
  Match match{.namespace_selector = selector_of(field(entry, "namespaceSelector")),
              .pod_selector = selector_of(field(entry, "podSelector")),
              .node_selector = selector_of(field(entry, "nodeSelector"))};
  match.namespaces = mapped(alternatives(entry, "namespaces"), namespace_in);
  match.owner_kinds = mapped(alternatives(entry, "ownerKinds"), kind_in);
  match.priority_classes = mapped(alternatives(entry, "priorityClasses"), priority_class_in);
  return match;
}

}  // namespace reprieve::policy_text
