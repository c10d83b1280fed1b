#include "policy/rules/guard_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/rules/match_text.h"
#include "policy/rules/selector_text.h"

namespace reprieve::policy_text {
namespace {

int count_up_to(const Entry& entry, int most) {
  const auto number = canonical_integer(text_of(entry));
  if (!number || *number < 1 || *number > most)
    reject(entry, fmt::format("expected a whole number from 1 to {}", most));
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

// They go into a Pause as they are, so these are its limits too.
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
  if (const Entry* share = given(item, "whenDown"))
    rule.percent_down = percentage_of(*share, "a number of nodes is minNodes");
  if (const Entry* least = given(item, "minNodes")) rule.min_nodes = count_up_to(*least, 100'000);
  if (const Entry* calm = given(item, "endAfterHealthy"))
    rule.end_after_healthy = finite_duration_of(*calm, "the group would get one pause, ever");
  if (const Entry* list = given(item, "namespaces")) rule.namespaces = read_namespaces(*list);
  if (const Entry* list = given(item, "ignoreTaints"))
    rule.ignore_taints = read_taint_patterns(*list);
  return rule;
}

std::vector<AutoPause> read_auto_pauses(const Entry& list) {
  // Each costs a little at every change of a node.
  constexpr size_t kMostRules = 100;
  std::vector<AutoPause> rules;
  for (const Entry& item : items_of(list)) {
    if (rules.size() == kMostRules) reject(list, "has more than 100 items");
    AutoPause rule = read_auto_pause(item);
    if (std::ranges::count(rules, rule.name, &AutoPause::name) > 0)
      reject(field(item, "name"), excerpt(rule.name) + " is taken");
    rules.push_back(std::move(rule));
  }
  return rules;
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

}  // namespace

void require_guard(const Entry& entry, Features features) {
  if (!features.guard) reject(entry, "needs the guard (guard.enabled, or serve --guard)");
}

GuardPolicy read_guard(const Entry& entry, Features features) {
  expect_fields(entry, Names{"evictionsPerSecond", "autoPause", "fenceOn", "taintUpTo"});
  require_guard(entry, features);
  GuardPolicy guard;
  if (const Entry* rate = given(entry, "evictionsPerSecond"))
    guard.evictions_per_second = count_up_to(*rate, 1000);
  if (const Entry* list = given(entry, "autoPause")) guard.auto_pauses = read_auto_pauses(*list);
  if (const Entry* list = given(entry, "fenceOn")) guard.fence_on = read_fence_on(*list, features);
  if (const Entry* share = given(entry, "taintUpTo")) {
    require_fencing(*share, features);
    guard.taint_up_to = percentage_of(*share, "leave the field out to turn it off");
  }
  return guard;
}

void read_guard_times(const Entry& entry, Features features, Rule& rule) {
  if (const Entry* wait = given(entry, "respectBudgetsFor")) {
    require_guard(*wait, features);
    // Some would read `never` as "never respect them", and some as "wait for ever".
    rule.respect_budgets_for = finite_duration_of(*wait, "0s turns it off");
  }
  if (const Entry* wait = given(entry, "forceDeleteAfter")) {
    require_guard(*wait, features);
    rule.force_delete_after = duration_of(*wait);
  }
  if (const Entry* wait = given(entry, "replaceAfter")) {
    require_guard(*wait, features);
    rule.replace_after = duration_of(*wait);
  }
  if (const Entry* allowed = given(entry, "mayPreempt")) rule.may_preempt = flag_of(*allowed);
  if (const Entry* window = given(entry, "countFlapsWithin")) {
    require_guard(*window, features);
    rule.count_flaps_within = finite_duration_of(*window, "0s turns it off");
  }
}

}  // namespace reprieve::policy_text
