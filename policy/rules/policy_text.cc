// Reads a policy strictly: whatever could be a typing mistake is an error with its line.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/json_as_yaml.h"
#include "base/text.h"
#include "policy/rules/guard_text.h"
#include "policy/rules/match_text.h"

namespace reprieve {
namespace policy_text {
namespace {

std::string taint_key_of(const Entry& entry) {
  std::string key(full_taint_key(entry.key));
  if (!is_qualified_name(key)) reject(entry, "is not a valid taint key");
  if (key == kOutOfService) reject(entry, "marks a fenced node, and Reprieve does not manage it");
  // A custom key would be accepted, match nothing, and leave the built-in taint at its default.
  std::string letters;
  for (const unsigned char c : key.substr(key.find('/') + 1)) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  const bool bare = key.find('/') == std::string::npos;
  if (bare && (letters == "notready" || letters == "unreachable")) {
    reject(entry, "the built-in taints are spelled not-ready and unreachable");
  }
  return key;
}

void read_times_into(const Entry& entry, TimeByTaint& times) {
  if (entry.value->kind != Yaml::Kind::kMap) {
    for (const auto key : kBuiltinTaints) times[std::string(key)] = duration_of(entry);
    return;
  }
  std::set<std::string> seen;
  for (const Entry& each : entries_of(entry)) {
    const std::string key = taint_key_of(each);
    if (!seen.insert(key).second) reject(each, "names the same taint as an earlier field");
    times[key] = duration_of(each);
  }
}

void read_values(const Entry& entry, Rule& rule) {
  if (const Entry* times = given(entry, "evictAfter")) read_times_into(*times, rule.evict_after);
  if (const Entry* min = given(entry, "min")) rule.min = duration_of(*min);
  if (const Entry* max = given(entry, "max")) rule.max = duration_of(*max);
  if (rule.min > rule.max) {
    reject(entry, fmt::format("min ({}) is above max ({})", rule.min.text(), rule.max.text()));
  }
}

void read_mode_and_hold(const Entry& entry, Rule& rule) {
  if (const Entry* mode = given(entry, "mode")) {
    rule.mode = choice_of<Mode>(*mode, kModeNames);
    rule.withdraws = false;
  }
  if (const Entry* hold = given(entry, "hold")) rule.hold = flag_of(*hold) || rule.hold;
}

// Characters that only hide or reorder text, as in an emoji, are escaped where a name is shown.
bool is_rule_name(std::string_view name) {
  const auto is_control = [](unsigned char c) { return c < 0x20 || c == 0x7F; };
  return !name.empty() && name.size() <= 63 && std::ranges::none_of(name, is_control);
}

void read_rules(const Entry& list, Features features, Policy& policy) {
  std::set<std::string> names{"defaults", "unknown", "none", "other"};
  for (const Entry& item : items_of(list)) {
    expect_fields(item, Names{"name", "match", "evictAfter", "min", "max", "mode", "hold",
                              "respectBudgetsFor", "forceDeleteAfter", "replaceAfter",
                              "countFlapsWithin", "mayPreempt"});
    Rule rule = policy.defaults;
    const Entry* name = given(item, "name");
    rule.name =
        name != nullptr ? text_of(*name) : fmt::format("rule-{}", policy.rules().size() + 1);
    const Entry& at = name != nullptr ? *name : item;
    if (!is_rule_name(rule.name)) {
      reject(at, "must be 1 to 63 bytes with no control characters");
    }
    if (!names.insert(rule.name).second) reject(at, excerpt(rule.name) + " is taken or reserved");
    if (const Entry* match = given(item, "match")) rule.match = read_match(*match);
    read_values(item, rule);
    read_guard_times(item, features, rule);
    read_mode_and_hold(item, rule);
    policy.add_rule(std::move(rule));
  }
}

Action action_of(const Entry& entry, Code code) {
  if (code == Code::kTimerRunning) {
    return choice_of<Action>(entry, Names{"deny", "warn", "ignore", "rearm"});
  }
  if (code != Code::kOutOfBounds) return choice_of<Action>(entry, Names{"deny", "warn", "ignore"});
  return std::array{Action::kDeny, Action::kWarn, Action::kIgnore, Action::kClamp}.at(
      index_of(entry, Names{"deny", "warn", "ignore", "clamp"}));
}

void read_checks(const Entry& checks, bool has_reconciler, Policy& policy) {
  expect_fields(checks, std::span(kCodeNames).first(kCheckCount));
  for (size_t i = 0; i < kCheckCount; ++i) {
    const Entry* entry = given(checks, kCodeNames.at(i));
    if (entry == nullptr) continue;
    policy.checks.at(i) = action_of(*entry, static_cast<Code>(i));
    if (policy.checks.at(i) == Action::kRearm && !has_reconciler) {
      reject(*entry, "rearm needs the reconciler (reconcile.enabled, or serve --reconcile)");
    }
  }
}

void read_builtin_seconds(const Entry& entry, Policy& policy) {
  read_times_into(entry, policy.builtin_seconds);
  for (const auto& [key, time] : policy.builtin_seconds) {
    if (!is_builtin(key)) reject(entry, "the API server injects only not-ready and unreachable");
    if (time.is_never()) reject(entry, "the API server always injects a number");
  }
}

void read_reconcile(const Entry& entry, Policy& policy) {
  expect_fields(entry, Names{"earlierPerMinute"});
  const Entry* limit = given(entry, "earlierPerMinute");
  if (limit == nullptr) return;
  const auto number = canonical_integer(text_of(*limit));
  if (!number || *number < 0 || *number > 1'000'000) {
    reject(*limit, "expected a whole number from 0 to 1000000");
  }
  policy.earlier_per_minute = static_cast<int>(*number);
}

Policy read_policy(const Yaml& document, Features features) {
  const Entry root{"the policy", document.line, std::make_shared<Yaml>(document)};
  if (document["kind"].text == "ConfigMap") {
    reject(root, "this is a ConfigMap; give the text of its policy.yaml");
  }
  expect_fields(root,
                Names{"apiVersion", "kind", "mode", "hold", "builtinSeconds", "exemptNamespaces",
                      "exemptUsers", "defaults", "rules", "checks", "reconcile", "guard"});
  for (const auto& [name, value] : {std::pair{"apiVersion", "reprieve/v1"}, {"kind", "Policy"}}) {
    if (given(root, name) == nullptr) reject(root, fmt::format("needs {}: {}", name, value));
    index_of(*given(root, name), Names{value});
  }
  Policy policy;
  read_mode_and_hold(root, policy.defaults);
  policy.defaults.withdraws = policy.defaults.mode == Mode::kAudit;
  if (const Entry* entry = given(root, "builtinSeconds")) read_builtin_seconds(*entry, policy);
  if (const Entry* list = given(root, "exemptNamespaces"))
    policy.exempt_namespaces = read_namespaces(*list);
  if (const Entry* list = given(root, "exemptUsers")) policy.exempt_users = texts_of(*list);
  if (const Entry* entry = given(root, "defaults")) {
    expect_fields(*entry, Names{"evictAfter", "min", "max", "respectBudgetsFor", "forceDeleteAfter",
                                "replaceAfter", "countFlapsWithin", "mayPreempt"});
    read_values(*entry, policy.defaults);
    read_guard_times(*entry, features, policy.defaults);
  }
  if (const Entry* entry = given(root, "rules")) read_rules(*entry, features, policy);
  if (const Entry* entry = given(root, "checks")) read_checks(*entry, features.reconciler, policy);
  if (const Entry* entry = given(root, "reconcile")) read_reconcile(*entry, policy);
  if (const Entry* entry = given(root, "guard")) policy.guard = read_guard(*entry, features);
  return policy;
}

// FNV-1a over the parsed document, so that comments, quotes and line endings do not count.
uint64_t fingerprint(const Yaml& node, uint64_t hash = 0xcbf29ce484222325) {
  const auto mix = [&](std::string_view text) {
    for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
    hash = (hash ^ 0xFFU) * 0x100000001b3;
  };
  mix(node.text);
  for (const Entry& entry : node.entries) {
    mix(entry.key);
    hash = fingerprint(*entry.value, hash);
  }
  mix("");
  return hash;
}

}  // namespace
}  // namespace policy_text

Policy parse_policy(std::string_view text, Features features) {
  if (text.size() > kMaxPolicyBytes) throw InputError("the policy is larger than 1 MiB");
  std::optional<Policy> policy;
  read_yaml(as_yaml(std::string(text)), [&](const Yaml& document) {
    if (policy) throw InputError("a second document; a policy is one document", document.line);
    policy = policy_text::read_policy(document, features);
    policy->hash = fmt::format("{:016x}", policy_text::fingerprint(document));
  });
  if (!policy) throw InputError("the policy is empty; it needs apiVersion and kind", 1);
  return *std::move(policy);
}

}  // namespace reprieve
