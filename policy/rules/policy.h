// The policy, and which of its rules a pod falls under.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <unordered_map>

#include "base/duration.h"
#include "policy/model/finding.h"
#include "policy/model/labels.h"
#include "policy/model/pod.h"

namespace reprieve {

// The policy's `guard` block.

// One entry of `autoPause`.
struct AutoPause {
  std::string name;
  std::string per;  // A label's key. Empty makes one group.
  int percent_down = 50;
  int min_nodes = 3;
  EvictAfter length = EvictAfter::never();
  EvictAfter end_after_healthy{120};
  Selector node_selector;
  std::vector<std::string> namespaces;
  Selector pod_selector;
  std::vector<std::string> ignore_taints;  // As in Node::has_taint_like.
};

struct GuardPolicy {
  int evictions_per_second = 10;
  std::vector<AutoPause> auto_pauses;
  std::vector<std::string> fence_on;  // Taints' keys.
  int taint_up_to = 0;                // A percentage of all nodes. 0 is off.
};

enum class Mode { kEnforce, kWarn, kAudit };
inline constexpr std::array<std::string_view, 3> kModeNames{"enforce", "warn", "audit"};
inline std::string_view name_of(Mode mode) { return kModeNames.at(static_cast<size_t>(mode)); }

// Both built-in taints with one time.
TimeByTaint for_builtin_taints(EvictAfter time);

// An empty list or selector matches every pod.
struct Match {
  std::vector<std::string> namespaces;
  Selector namespace_selector;
  Selector pod_selector;
  Selector node_selector;
  std::vector<std::string> owner_kinds;
  std::vector<std::string> priority_classes;

  bool takes_owner_of(const Pod& pod) const;
};

// Every field is set: those that the text left out come from the defaults.
struct Rule {
  std::string name = "defaults";
  Match match;
  // Its keys are the pod's managed taints.
  TimeByTaint evict_after = for_builtin_taints(EvictAfter(300));
  EvictAfter min;
  EvictAfter max = EvictAfter::never();
  Mode mode = Mode::kEnforce;
  // True if the rule audits because the whole policy does. That means "as if Reprieve were not
  // there", so pods get their authors' times back. A rule with its own `mode: audit` writes
  // nothing.
  bool withdraws = false;
  bool hold = false;
  EvictAfter respect_budgets_for;  // 0 is off.
  EvictAfter force_delete_after = EvictAfter::never();
  EvictAfter replace_after = EvictAfter::never();
  EvictAfter count_flaps_within;  // 0 is off.
  bool may_preempt = false;

  bool is_bounded() const { return min > EvictAfter(0) || !max.is_never(); }
  // Whether an author may ask for `time` for this managed taint.
  bool allows(std::string_view key, EvictAfter time) const;
  bool allows_hold() const;
  // Whether `reprieve/evict-after` may be `time`.
  bool allows_annotation(EvictAfter time) const;
  // `max` if one of these taints is a managed one that evicts, and otherwise never.
  EvictAfter max_on(std::span<const Taint> taints) const;
};

// The rule for one pod. It must not outlive its policy.
struct RuleChoice {
  const Rule* rule;
  // Set when labels of the namespace or the node were needed and unknown: `rule` then points at
  // this blend of the rules that might match, with their longest times and loosest bounds.
  std::shared_ptr<const Rule> guess;

  const Rule* operator->() const { return rule; }
  const Rule& operator*() const { return *rule; }
};

// Called only if a rule needs it. Null means unknown.
using LookUpLabels = std::function<const Labels*()>;

// What a `nodeSelector` is matched with: the labels of the pod's node, or until there is one, those
// that the pod pins.
const Labels& node_labels_for(const Pod& pod, const Node* node);

// Immutable once made, so any thread may use it.
class Policy {
 public:
  std::string hash = "default";
  TimeByTaint builtin_seconds = for_builtin_taints(EvictAfter(300));
  std::vector<std::string> exempt_namespaces{"kube-system"};
  std::vector<std::string> exempt_users;
  Rule defaults;
  std::map<Code, Action> checks;  // Only those that the text sets.
  // How many running timers a minute the reconciler may bring forward.
  int earlier_per_minute = 0;
  GuardPolicy guard;

  void add_rule(Rule rule);
  const std::vector<Rule>& rules() const { return rules_; }

  Action action(Code code) const;
  // Whether a live pod is kept within its rule's bounds.
  bool enforces_bounds() const;
  bool exempts_namespace(std::string_view name) const { return any_glob(exempt_namespaces, name); }
  bool exempts_user(std::string_view name) const { return any_glob(exempt_users, name); }
  bool holds_any() const { return defaults.hold || std::ranges::any_of(rules_, &Rule::hold); }
  bool selects_by_namespace_labels() const;
  // The shortest `replaceAfter` of any rule. Those that only audit count if `with_audited`.
  EvictAfter first_replacement(bool with_audited) const;
  // Whether this is exactly what the DefaultTolerationSeconds plugin adds.
  bool looks_builtin(const Toleration& toleration) const;

  RuleChoice choose(const Pod& pod, const LookUpLabels& of_node,
                    const LookUpLabels& of_namespace) const;
  // For a caller that has both at hand. A null namespace is unknown; a null node does not exist.
  RuleChoice choose(const Pod& pod, const Node* node, const Namespace* ns) const;
  // The indexes, in order, of a few rules that include all that match such a pod. `node_labels` is
  // null if the node has not been looked up.
  std::vector<size_t> candidates(std::string_view ns, std::string_view priority_class,
                                 const Labels& pod_labels, const Labels* node_labels) const;

 private:
  std::vector<Rule> rules_;
  // Each rule is filed under something that a pod must have, so that few are tried.
  using Shelf = std::unordered_map<size_t, std::vector<size_t>>;
  Shelf by_namespace_;
  Shelf by_class_;
  Shelf by_pod_label_;
  Shelf by_node_label_;  // Each is also under the empty key, for a node that is not known.
  std::vector<size_t> unfiled_;
};

// Only `mode: audit`: the policy of a cluster that Reprieve has left.
Policy withdrawn_policy();

inline constexpr std::string_view kPolicyKey = "policy.yaml";  // In its ConfigMap.
inline constexpr size_t kMaxPolicyBytes = size_t{1} << 20U;    // The most that a ConfigMap holds.

// The parts of the server that are on. A policy that needs one that is off is an error.
struct Features {
  bool reconciler = true;
  bool guard = true;
  bool fencing = true;
};

// Throws InputError with the line.
Policy parse_policy(std::string_view text, Features features = {});

// What is valid in a policy, and cannot be what its author meant.

// Rules that never apply, and near misses of kinds and taints. The fields are places in its text.
Findings find_policy_warnings(const Policy& policy);

// Whether the policy goes out of its way to cover a namespace: it takes kube-system off the exempt
// list, or a rule picks the namespace by name or by label.
bool singles_out(const Policy& policy, const std::string& ns, const Labels& labels);

}  // namespace reprieve
