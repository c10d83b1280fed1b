#include "policy/model/toleration.h"

#include <unordered_set>

namespace reprieve {

std::string_view short_taint_name(std::string_view key) {
  return is_builtin(key) ? key.substr(key.find('/') + 1) : key;
}

std::string_view full_taint_key(std::string_view name) {
  for (const std::string_view key : kBuiltinTaints) {
    if (name == short_taint_name(key)) return key;
  }
  return name;
}

Taint typical_taint(std::string_view key) {
  return {.key = std::string(key), .value = is_builtin(key) ? "" : "(any value)"};
}

Toleration Toleration::exists(std::string_view key, std::optional<int64_t> seconds) {
  return {std::string(key), "Exists", "", std::string(kNoExecute), seconds};
}

bool Toleration::tolerates(const Taint& taint) const {
  if (!is_wildcard() && key != taint.key) return false;
  if (!effect.empty() && effect != taint.effect) return false;
  if (op == kExists) return true;
  if (op.empty() || op == kEqual) return value == taint.value;
  const auto threshold = canonical_integer(value);
  const auto actual = canonical_integer(taint.value);
  if (!threshold || !actual) return false;
  return (op == "Gt" && *actual > *threshold) || (op == "Lt" && *actual < *threshold);
}

bool Toleration::misses_builtin() const {
  return op != kExists && is_builtin(key) && covers_no_execute() && !tolerates(typical_taint(key));
}

bool Toleration::same_entry(const Toleration& other) const {
  return key == other.key && op == other.op && value == other.value && effect == other.effect;
}

std::string Toleration::pattern() const {
  if (op == kExists) return is_wildcard() ? "*" : key;
  if (op == "Gt") return key + '>' + value;
  if (op == "Lt") return key + '<' + value;
  return key + '=' + value;
}

std::optional<size_t> first_match(std::span<const Toleration> tolerations, const Taint& taint) {
  for (size_t i = 0; i < tolerations.size(); ++i) {
    if (tolerations[i].tolerates(taint)) return i;
  }
  return std::nullopt;
}

std::vector<size_t> deciding(std::span<const Toleration> tolerations, std::string_view key) {
  const auto catch_all = first_match(tolerations, typical_taint(key));
  std::vector<size_t> found;
  if (!is_builtin(key)) {
    std::unordered_set<std::string> seen;
    for (size_t i = 0; i < catch_all.value_or(tolerations.size()); ++i) {
      const Toleration& entry = tolerations[i];
      if (entry.key == key && entry.covers_no_execute() && seen.insert(entry.pattern()).second) {
        found.push_back(i);
      }
    }
  }
  if (catch_all) found.push_back(*catch_all);
  return found;
}

std::vector<size_t> origins(std::span<const Toleration> written,
                            std::span<const Toleration> grown) {
  std::vector<size_t> origin;
  size_t next = 0;
  for (const Toleration& entry : grown) {
    origin.push_back(next);
    if (next < written.size() && written[next].same_entry(entry)) ++next;
  }
  return origin;
}

}  // namespace reprieve
