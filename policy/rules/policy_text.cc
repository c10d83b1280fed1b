// Reads a policy strictly: whatever could be a typing mistake is an error with its line.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/yaml.h"
#include "policy/rules/match_text.h"

namespace reprieve {
namespace policy_text {
namespace {

int whole_number_of(const Entry& entry, int least, int most) {
  const auto number = canonical_integer(text_of(entry));
  if (!number || *number < least || *number > most)
    reject(entry, fmt::format("expected a whole number from {} to {}", least, most));
  return static_cast<int>(*number);
}

int percentage_of(const Entry& entry, std::string_view hint) {
  const std::string& text = text_of(entry);
  const auto number =
      text.ends_with('%') ? canonical_integer(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!number || *number < 1 || *number > 100)
    reject(entry, "expected a whole percentage from 1% to 100%; " + std::string(hint));
  return static_cast<int>(*number);
}

EvictAfter finite_duration_of(const Entry& entry, std::string_view hint) {
  const EvictAfter time = duration_of(entry);
  if (time.is_never()) reject(entry, "must be a length of time; " + std::string(hint));
  return time;
}

const Entry& required_field(const Entry& map, std::string_view key) {
  const Entry* entry = given(map, key);
  if (entry == nullptr) reject(map, fmt::format("needs the field {}", key));
  return *entry;
}

// The patterns are copied into a Pause, so they must fit its limits.
std::vector<std::string> read_taint_patterns(const Entry& list) {
  constexpr size_t kMostPatterns = 64;
  std::vector<std::string> patterns;
  for (const Entry& item : items_of(list)) {
    if (patterns.size() == kMostPatterns) reject(list, "has more than 64 items");
    const std::string& pattern = patterns.emplace_back(full_taint_key(text_of(item)));
    if (!is_key_pattern(pattern)) {
      reject(item,
             excerpt(pattern) +
                 " is not a taint's key, or a pattern for one with *; give no value or effect");
    }
  }
  return patterns;
}

AutoPause read_auto_pause(const Entry& item) {
  expect_fields(item, Names{"name", "per", "whenDown", "minNodes", "for", "endAfterHealthy",
                            "nodeSelector", "namespaces", "podSelector", "ignoreTaints"});
  const Entry& name = required_field(item, "name");
  const Entry& length = required_field(item, "for");
  AutoPause rule{.name = text_of(name),
                 .length = duration_of(length),
                 .node_selector = selector_of(field(item, "nodeSelector")),
                 .pod_selector = selector_of(field(item, "podSelector"))};
  constexpr size_t kLongestName = 63;
  if (!is_dns_subdomain(rule.name) || rule.name.size() > kLongestName)
    reject(name, "names its Pauses, so it must be 1 to 63 lower-case letters, digits and dashes");
  if (rule.length == EvictAfter(0)) reject(length, "must be above 0s, or never");
  if (const Entry* per = given(item, "per")) {
    rule.per = text_of(*per);
    if (!is_qualified_name(rule.per)) reject(*per, "is not a valid label key");
  }
  read_field(item, "whenDown", rule.percent_down, percentage_of, "a number of nodes is minNodes");
  read_field(item, "minNodes", rule.min_nodes, whole_number_of, 1, 100'000);
  read_field(item, "endAfterHealthy", rule.end_after_healthy, finite_duration_of,
             "the group would get one pause, ever");
  read_field(item, "namespaces", rule.namespaces, read_namespaces);
  read_field(item, "ignoreTaints", rule.ignore_taints, read_taint_patterns);
  return rule;
}

std::vector<AutoPause> read_auto_pauses(const Entry& list) {
  // Each costs a little at every change of a node.
  constexpr size_t kMostRules = 100;
  std::vector<AutoPause> rules;
  for (const Entry& item : items_of(list)) {
    if (rules.size() == kMostRules) reject(list, "has more than 100 items");
    AutoPause rule = read_auto_pause(item);
    if (contains(rules, rule.name, &AutoPause::name))
      reject(field(item, "name"), excerpt(rule.name) + " is taken");
    rules.push_back(std::move(rule));
  }
  return rules;
}

// Rejects a field that would do nothing because the guard is off.
void require_guard(const Entry& entry, Features features) {
  if (!features.guard) reject(entry, "needs the guard (guard.enabled, or serve --guard)");
}

void require_fencing(const Entry& entry, Features features) {
  if (!features.fencing) reject(entry, "needs the chart's guard.fencing, to patch nodes");
}

std::vector<std::string> read_fence_on(const Entry& list, Features features) {
  std::vector<std::string> keys;
  for (const Entry& item : items_of(list)) {
    require_fencing(list, features);
    const std::string& key = keys.emplace_back(full_taint_key(text_of(item)));
    if (!is_qualified_name(key))
      reject(item, excerpt(key) + " is not a taint's key; give no value or effect");
    if (key.starts_with("node.kubernetes.io/"))
      reject(item, excerpt(key) + " does not prove that a machine is off");
  }
  return keys;
}

GuardPolicy read_guard(const Entry& entry, Features features) {
  expect_fields(entry, Names{"evictionsPerSecond", "autoPause", "fenceOn", "taintUpTo"});
  require_guard(entry, features);
  GuardPolicy guard;
  read_field(entry, "evictionsPerSecond", guard.evictions_per_second, whole_number_of, 1, 1000);
  read_field(entry, "autoPause", guard.auto_pauses, read_auto_pauses);
  read_field(entry, "fenceOn", guard.fence_on, read_fence_on, features);
  if (const Entry* share = given(entry, "taintUpTo")) {
    require_fencing(*share, features);
    guard.taint_up_to = percentage_of(*share, "leave the field out to turn it off");
  }
  return guard;
}

std::string taint_key_of(const Entry& entry) {
  std::string key(full_taint_key(entry.key));
  if (!is_qualified_name(key)) reject(entry, "is not a valid taint key");
  if (key == kOutOfService) reject(entry, "marks a fenced node, and Reprieve does not manage it");
  // A custom key would be accepted, match nothing, and leave the built-in taint at its default.
  std::string letters = lower_case(key);
  std::erase_if(letters, [](unsigned char c) { return std::isalpha(c) == 0; });
  if (key.find('/') == std::string::npos && is_one_of(letters, {"notready", "unreachable"})) {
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

// Reads the fields that a rule and `defaults` have in common.
void read_values(const Entry& entry, Features features, Rule& rule) {
  if (const Entry* times = given(entry, "evictAfter")) read_times_into(*times, rule.evict_after);
  read_field(entry, "min", rule.min, duration_of);
  read_field(entry, "max", rule.max, duration_of);
  if (rule.min > rule.max) {
    reject(entry, fmt::format("min ({}) is above max ({})", rule.min.text(), rule.max.text()));
  }
  const auto guard_time = [&](const Entry& time) {
    require_guard(time, features);
    return duration_of(time);
  };
  const auto finite_guard_time = [&](const Entry& time) {
    require_guard(time, features);
    return finite_duration_of(time, "0s turns it off");
  };
  // Some would read `never` as "never respect them", and some as "wait for ever".
  read_field(entry, "respectBudgetsFor", rule.respect_budgets_for, finite_guard_time);
  read_field(entry, "forceDeleteAfter", rule.force_delete_after, guard_time);
  read_field(entry, "replaceAfter", rule.replace_after, guard_time);
  read_field(entry, "mayPreempt", rule.may_preempt, flag_of);
  read_field(entry, "countFlapsWithin", rule.count_flaps_within, finite_guard_time);
}

void read_mode_and_hold(const Entry& entry, Rule& rule) {
  if (const Entry* mode = given(entry, "mode")) {
    rule.mode = choice_of<Mode>(*mode, kModeNames);
    rule.withdraws = false;
  }
  if (const Entry* hold = given(entry, "hold")) rule.hold = flag_of(*hold) || rule.hold;
}

// Invisible characters, as in an emoji, are allowed: they are escaped wherever a name is shown.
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
    read_field(item, "match", rule.match, read_match);
    read_values(item, features, rule);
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
    const auto code = static_cast<Code>(i);
    policy.checks[code] = action_of(*entry, code);
    if (policy.checks[code] == Action::kRearm && !has_reconciler) {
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
  read_field(root, "exemptNamespaces", policy.exempt_namespaces, read_namespaces);
  policy.exempt_users = texts_at(root, "exemptUsers");
  if (const Entry* entry = given(root, "defaults")) {
    expect_fields(*entry, Names{"evictAfter", "min", "max", "respectBudgetsFor", "forceDeleteAfter",
                                "replaceAfter", "countFlapsWithin", "mayPreempt"});
    read_values(*entry, features, policy.defaults);
  }
  if (const Entry* entry = given(root, "rules")) read_rules(*entry, features, policy);
  if (const Entry* entry = given(root, "checks")) read_checks(*entry, features.reconciler, policy);
  if (const Entry* entry = given(root, "reconcile")) {
    expect_fields(*entry, Names{"earlierPerMinute"});
    read_field(*entry, "earlierPerMinute", policy.earlier_per_minute, whole_number_of, 0,
               1'000'000);
  }
  read_field(root, "guard", policy.guard, read_guard, features);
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
