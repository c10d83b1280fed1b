#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "policy/model/near_miss.h"
#include "policy/rules/policy.h"

namespace reprieve {
namespace {

using Patterns = std::vector<std::string>;
using Op = Requirement::Operator;

// Only a `*` of a pattern can match a `*` in `name`, so this also tells if it covers a pattern.
bool lists(const Patterns& patterns, std::string_view name) {
  return patterns.empty() || any_glob(patterns, name);
}

bool covers(const Patterns& wide, const Patterns& narrow) {
  if (narrow.empty()) return lists(wide, "*");
  return std::ranges::all_of(narrow, [&](auto& name) { return lists(wide, name); });
}

bool covers_kinds(const Patterns& wide, Patterns narrow) {
  // Their pods' owner is a ReplicaSet.
  for (std::string& kind : narrow) {
    if ((kind == "Deployment" || kind == "Rollout") && !lists(wide, kind)) kind = "ReplicaSet";
  }
  return covers(wide, narrow);
}

bool implies(const Requirement& given, const Requirement& wanted) {
  if (given.key != wanted.key) return false;
  if (given.op == Op::kDoesNotExist) return selects({wanted}, {});
  if (given.op == Op::kIn) {
    return std::ranges::all_of(given.values, [&](const std::string& value) {
      return selects({wanted}, {{given.key, value}});
    });
  }
  return given.op == wanted.op && std::ranges::all_of(wanted.values, [&](auto& value) {
           return contains(given.values, value);
         });
}

bool covers(const Selector& wide, const Selector& narrow) {
  return std::ranges::all_of(wide, [&](const Requirement& wanted) {
    return std::ranges::any_of(narrow, [&](auto& given) { return implies(given, wanted); });
  });
}

bool covers(const Match& wide, const Match& narrow) {
  return covers(wide.namespaces, narrow.namespaces) &&
         covers(wide.priority_classes, narrow.priority_classes) &&
         covers(wide.pod_selector, narrow.pod_selector) &&
         covers(wide.node_selector, narrow.node_selector) &&
         covers(wide.namespace_selector, narrow.namespace_selector) &&
         covers_kinds(wide.owner_kinds, narrow.owner_kinds);
}

// An earlier rule that matches every pod that this rule does. It must match any one such pod, so
// only the candidates for one pod are tried.
const Rule* hiding_rule(const Policy& policy, size_t index) {
  const Match& match = policy.rules()[index].match;
  const auto first = [](const Patterns& names) { return names.empty() ? "" : names.front(); };
  Labels labels;
  for (const Requirement& each : match.pod_selector) {
    if (each.op == Op::kIn) labels.add(each.key, each.values.front());
  }
  for (const size_t earlier :
       policy.candidates(first(match.namespaces), first(match.priority_classes), labels, nullptr)) {
    if (earlier >= index) break;
    if (covers(policy.rules()[earlier].match, match)) return &policy.rules()[earlier];
  }
  return nullptr;
}

std::string_view kind_meant_by(std::string_view kind) {
  constexpr std::array<std::string_view, 7> kKinds{
      "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController",
      "Rollout"};
  if (kind.find('*') != std::string_view::npos || contains(kKinds, kind)) return {};
  if (is_close(kind, "CronJob") && kind.starts_with("Cro")) return "Job";
  const auto* found = std::ranges::find_if(kKinds, [&](auto each) { return is_close(kind, each); });
  return found != kKinds.end() ? *found : std::string_view();
}

void warn_of_match(const Policy& policy, size_t index, const Field& at, Findings& found) {
  const Rule& rule = policy.rules()[index];
  if (const Rule* earlier = hiding_rule(policy, index)) {
    found.push_back({Code::kHiddenRule, at,
                     fmt::format("rule {} never applies: the first match wins, and rule {} matches "
                                 "all of its pods. Put it before that one",
                                 rule.name, earlier->name)});
  }
  for (size_t i = 0; i < rule.match.namespaces.size(); ++i) {
    if (!policy.exempts_namespace(rule.match.namespaces[i])) continue;
    found.push_back({Code::kHiddenRule, path_with(at, {"match", "namespaces", std::to_string(i)}),
                     fmt::format("rule {} never applies in {}, which is exempt. Set "
                                 "exemptNamespaces to a list without it",
                                 rule.name, rule.match.namespaces[i])});
  }
  for (size_t i = 0; i < rule.match.owner_kinds.size(); ++i) {
    const std::string_view meant = kind_meant_by(rule.match.owner_kinds[i]);
    if (meant.empty()) continue;
    found.push_back({Code::kUnknownKind, path_with(at, {"match", "ownerKinds", std::to_string(i)}),
                     fmt::format("kinds are matched exactly, and {} is not one of Kubernetes'. Did "
                                 "you mean {}?",
                                 excerpt(rule.match.owner_kinds[i]), meant)});
  }
}

void warn_of_taint(std::string_view key, Field at, Findings& found) {
  const std::string_view meant = taint_meant_by(key);
  if (meant.empty()) return;
  found.push_back(
      {Code::kUnknownTaint, std::move(at),
       fmt::format("Kubernetes sets no such taint. Did you mean {}?", short_taint_name(meant))});
}

void warn_of_auto_pause(const AutoPause& rule, const Field& at, Findings& found) {
  const auto warn_of_label = [&](std::string_view key, const char* field) {
    const std::string_view meant = node_label_meant_by(key);
    if (meant.empty()) return;
    found.push_back(
        {Code::kUnknownLabel, path_with(at, {field}),
         fmt::format("Kubernetes gives nodes no label {}. Did you mean {}?", key, meant)});
  };
  warn_of_label(rule.per, "per");
  for (const Requirement& each : rule.node_selector) warn_of_label(each.key, "nodeSelector");
  for (size_t i = 0; i < rule.ignore_taints.size(); ++i) {
    if (rule.ignore_taints[i].find('*') == std::string::npos)
      warn_of_taint(rule.ignore_taints[i], path_with(at, {"ignoreTaints", std::to_string(i)}),
                    found);
  }
}

// `inherited` has what the rule did not write itself, which is reported under `defaults`.
void warn_of_values(const Rule& rule, const Rule& inherited, EvictAfter replace_after,
                    const Field& at, Findings& found) {
  for (const auto& [key, time] : rule.evict_after) {
    if (!inherited.evict_after.contains(key))
      warn_of_taint(key, path_with(at, {"evictAfter", key}), found);
  }
  if (!replace_after.is_never()) return;
  if (rule.count_flaps_within != inherited.count_flaps_within &&
      rule.count_flaps_within != EvictAfter(0)) {
    found.push_back({Code::kNoEffect, path_with(at, {"countFlapsWithin"}),
                     "this only says how long spares stay, and without replaceAfter there are "
                     "none. It evicts nothing"});
  }
  if (rule.may_preempt && !inherited.may_preempt) {
    found.push_back({Code::kNoEffect, path_with(at, {"mayPreempt"}),
                     "this is only for spares, and without replaceAfter there are none"});
  }
}

}  // namespace

Findings find_policy_warnings(const Policy& policy) {
  Findings found;
  warn_of_values(policy.defaults, Rule(), policy.first_replacement(true), {"defaults"}, found);
  for (size_t i = 0; i < policy.rules().size(); ++i) {
    const Field at{"rules", std::to_string(i)};
    warn_of_match(policy, i, at, found);
    warn_of_values(policy.rules()[i], policy.defaults, policy.rules()[i].replace_after, at, found);
  }
  for (size_t i = 0; i < policy.guard.fence_on.size(); ++i) {
    warn_of_taint(policy.guard.fence_on[i], {"guard", "fenceOn", std::to_string(i)}, found);
  }
  for (size_t i = 0; i < policy.guard.auto_pauses.size(); ++i) {
    warn_of_auto_pause(policy.guard.auto_pauses[i], {"guard", "autoPause", std::to_string(i)},
                       found);
  }
  std::erase_if(found, [&](auto& each) { return policy.action(each.code) == Action::kIgnore; });
  return found;
}

bool singles_out(const Policy& policy, const std::string& ns, const Labels& labels) {
  if (policy.exempts_namespace(ns)) return false;
  return ns == "kube-system" || std::ranges::any_of(policy.rules(), [&](const Rule& rule) {
           const Match& match = rule.match;
           const bool picks =
               !covers(match.namespaces, {}) || !selects(match.namespace_selector, {});
           return picks && lists(match.namespaces, ns) && selects(match.namespace_selector, labels);
         });
}

}  // namespace reprieve
