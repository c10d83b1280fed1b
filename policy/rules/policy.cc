#include "policy/rules/policy.h"

#include <algorithm>

#include "base/text.h"

namespace reprieve {
namespace {

bool matches_without_lookup(const Match& match, const Pod& pod) {
  return (match.namespaces.empty() || any_glob(match.namespaces, pod.ns)) &&
         match.takes_owner_of(pod) &&
         (match.priority_classes.empty() || any_glob(match.priority_classes, pod.priority_class)) &&
         selects(match.pod_selector, pod.labels);
}

bool are_exact(const std::vector<std::string>& names) {
  return !names.empty() && std::ranges::none_of(names, [](const std::string& name) {
    return name.find('*') != std::string::npos;
  });
}

// A collision only adds a candidate, which is then tried in full.
size_t shelf_key(std::string_view name, std::string_view value = {}) {
  const std::hash<std::string_view> hash;
  return hash(name) * 31 + hash(value);
}

RuleChoice blend(const std::vector<const Rule*>& possible, const TimeByTaint& builtin_seconds) {
  auto guess = std::make_shared<Rule>(Rule{.name = "unknown",
                                           .evict_after = for_builtin_taints(EvictAfter(0)),
                                           .min = EvictAfter::never(),
                                           .max = EvictAfter(0),
                                           .mode = Mode::kEnforce});
  for (const Rule* rule : possible) {
    // A rule that only audits leaves the pod with what the API server gave it.
    const bool audits = rule->mode == Mode::kAudit;
    for (const auto& [key, time] : audits ? builtin_seconds : rule->evict_after) {
      guess->evict_after[key] = std::max(guess->evict_after[key], time);
    }
    // The mutating hook may have known the rule and given its time, which validation must then
    // allow.
    for (const auto& [key, time] : rule->evict_after) {
      guess->min = std::min(guess->min, time);
      guess->max = std::max(guess->max, time);
    }
    guess->min = std::min(guess->min, rule->min);
    guess->max = std::max(guess->max, rule->max);
    if (!audits) {
      guess->respect_budgets_for = std::max(guess->respect_budgets_for, rule->respect_budgets_for);
    }
    guess->hold = guess->hold || (rule->hold && !audits);
    if (rule->mode != Mode::kEnforce) guess->mode = Mode::kWarn;
  }
  if (std::ranges::all_of(possible, [](const Rule* rule) { return rule->mode == Mode::kAudit; })) {
    guess->mode = Mode::kAudit;
  }
  return {guess.get(), guess};
}

}  // namespace

bool Match::takes_owner_of(const Pod& pod) const {
  return owner_kinds.empty() || any_glob(owner_kinds, pod.owner_kind) ||
         (pod.facts.of_deployment && any_glob(owner_kinds, "Deployment")) ||
         (pod.facts.of_rollout && any_glob(owner_kinds, "Rollout"));
}

TimeByTaint for_builtin_taints(EvictAfter time) {
  return {{std::string(kNotReady), time}, {std::string(kUnreachable), time}};
}

bool Rule::allows(std::string_view key, EvictAfter time) const {
  return (min <= time && time <= max) || evict_after.find(key)->second == time;
}

bool Rule::allows_hold() const {
  return std::ranges::all_of(
      evict_after, [&](const auto& pair) { return allows(pair.first, EvictAfter::never()); });
}

bool Rule::allows_annotation(EvictAfter time) const {
  return allows(kNotReady, time) && allows(kUnreachable, time);
}

EvictAfter Rule::max_on(std::span<const Taint> taints) const {
  const auto managed = [&](const Taint& taint) {
    return taint.evicts() && evict_after.contains(taint.key);
  };
  return mode == Mode::kEnforce && std::ranges::any_of(taints, managed) ? max : EvictAfter::never();
}

const Labels& node_labels_for(const Pod& pod, const Node* node) {
  return node != nullptr && node->labels != Labels() ? node->labels : pod.pinned_node_labels;
}

void Policy::add_rule(Rule rule) {
  const size_t index = rules_.size();
  const Match& match = rules_.emplace_back(std::move(rule)).match;
  const auto file_by_label = [&](const Selector& selector, Shelf& shelf) {
    const auto label = std::ranges::find(selector, Requirement::Operator::kIn, &Requirement::op);
    if (label == selector.end()) return false;
    for (const auto& value : label->values) shelf[shelf_key(label->key, value)].push_back(index);
    return true;
  };
  if (file_by_label(match.pod_selector, by_pod_label_)) return;
  if (are_exact(match.namespaces)) {
    for (const auto& name : match.namespaces) by_namespace_[shelf_key(name)].push_back(index);
  } else if (are_exact(match.priority_classes)) {
    for (const auto& name : match.priority_classes) by_class_[shelf_key(name)].push_back(index);
  } else if (file_by_label(match.node_selector, by_node_label_)) {
    by_node_label_[shelf_key("")].push_back(index);
  } else {
    unfiled_.push_back(index);
  }
}

Action Policy::action(Code code) const {
  if (const auto chosen = checks.find(code); chosen != checks.end()) return chosen->second;
  if (code == Code::kNeverLeaves) return Action::kIgnore;
  return code < Code::kNeverMatches ? Action::kDeny : Action::kWarn;
}

bool Policy::enforces_bounds() const {
  const Action chosen = action(Code::kOutOfBounds);
  return chosen == Action::kDeny || chosen == Action::kClamp;
}

Policy withdrawn_policy() {
  Policy policy;
  policy.defaults.mode = Mode::kAudit;
  policy.defaults.withdraws = true;
  return policy;
}

bool Policy::selects_by_namespace_labels() const {
  return std::ranges::any_of(rules_,
                             [](auto& rule) { return !rule.match.namespace_selector.empty(); });
}

EvictAfter Policy::first_replacement(bool with_audited) const {
  const auto time_of = [&](const Rule& rule) {
    return with_audited || rule.mode != Mode::kAudit ? rule.replace_after : EvictAfter::never();
  };
  EvictAfter first = time_of(defaults);
  for (const Rule& rule : rules_) first = std::min(first, time_of(rule));
  return first;
}

bool Policy::looks_builtin(const Toleration& toleration) const {
  return is_builtin(toleration.key) && toleration.has_plugin_shape() && toleration.seconds &&
         toleration.seconds == builtin_seconds.find(toleration.key)->second.field();
}

std::vector<size_t> Policy::candidates(std::string_view ns, std::string_view priority_class,
                                       const Labels& pod_labels, const Labels* node_labels) const {
  std::vector<size_t> found = unfiled_;
  const auto add = [&](const Shelf& shelf, std::string_view name, std::string_view value = {}) {
    if (shelf.empty()) return;
    const auto filed = shelf.find(shelf_key(name, value));
    if (filed == shelf.end()) return;
    const auto middle = found.insert(found.end(), filed->second.begin(), filed->second.end());
    std::inplace_merge(found.begin(), middle, found.end());
  };
  add(by_namespace_, ns);
  add(by_class_, priority_class);
  pod_labels.for_each([&](auto key, auto value) { add(by_pod_label_, key, value); });
  if (node_labels == nullptr) {
    add(by_node_label_, "");
  } else {
    node_labels->for_each([&](auto key, auto value) { add(by_node_label_, key, value); });
  }
  return found;
}

RuleChoice Policy::choose(const Pod& pod, const Node* node, const Namespace* ns) const {
  return choose(
      pod, [&] { return &node_labels_for(pod, node); },
      [&] { return ns != nullptr ? &ns->labels : nullptr; });
}

RuleChoice Policy::choose(const Pod& pod, const LookUpLabels& of_node,
                          const LookUpLabels& of_namespace) const {
  std::vector<const Rule*> possible;
  const Rule* certain = &defaults;
  // A pod with no node is matched by the node labels that it pins, which needs no lookup.
  const Labels* node_labels = pod.node.empty() ? of_node() : nullptr;
  for (const size_t index : candidates(pod.ns, pod.priority_class, pod.labels, node_labels)) {
    const Rule& rule = rules_[index];
    bool unknown = false;
    const auto may_match = [&](const Selector& selector, const LookUpLabels& look_up) {
      if (selector.empty()) return true;
      const Labels* labels = look_up();
      unknown = unknown || labels == nullptr;
      return labels == nullptr || selects(selector, *labels);
    };
    if (!matches_without_lookup(rule.match, pod) ||
        !may_match(rule.match.namespace_selector, of_namespace) ||
        !may_match(rule.match.node_selector, of_node)) {
      continue;
    }
    if (!unknown) {
      certain = &rule;
      break;
    }
    possible.push_back(&rule);
  }
  if (possible.empty()) return {certain, nullptr};
  possible.push_back(certain);
  return blend(possible, builtin_seconds);
}

}  // namespace reprieve
