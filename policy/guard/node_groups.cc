// The groups of nodes that `guard.autoPause` counts, and which of their nodes are down.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/guard/auto_pause.h"
#include "policy/time/deadline.h"

namespace reprieve {
namespace {

// A node that a taint has emptied counts for this long after its last pod has gone.
constexpr Time kCountsAfterLastPod = 600;

// A label's value may have capitals, dots and underscores.
std::string name_part(std::string_view text) {
  std::string part;
  for (const unsigned char c : text)
    part += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '-';
  return part.empty() ? part : part + '-';
}

std::string compact_time(Time time) {
  std::string text = format_time(time);
  std::erase_if(text, [](char c) { return c == '-' || c == ':' || c == 'Z'; });
  std::ranges::replace(text, 'T', '-');
  return text;
}

// A script may taint nodes so slowly that each is empty before the next, so a rule that ignores the
// built-in taints counts emptied nodes. Other rules do not, or maintenance would trip them.
bool counts_as_down(NodeHealth health, const AutoPause& rule) {
  const auto is_ignored = [&](std::string_view key) { return any_glob(rule.ignore_taints, key); };
  return health == NodeHealth::kDown ||
         (health == NodeHealth::kEmptied && std::ranges::all_of(kBuiltinTaints, is_ignored));
}

}  // namespace

NodeTrouble::NodeTrouble(const Node& node, const OutageRef& record, Time now) : now_(now) {
  if (node.has_failed()) failure_ = typical_taint(node.failure_key());
  if (!node.has_no_execute_taint()) return;
  const TaintHistory history = history_of(node, record.get(), now);
  for (const Taint& taint : node.taints) {
    if (!taint.evicts() || (node.ready == Node::Ready::kTrue && is_builtin(taint.key))) continue;
    arrivals_.push_back({taint, history.arrival_of(taint).latest});
  }
}

void NodeTrouble::add(const LivePod& pod) {
  // A pod that was evicted from a live node counts until it has stopped. After that only a
  // finalizer keeps it.
  const bool stopping =
      !failure_ && pod.status.mark == LivePod::Status::Mark::kSet && now_ <= pod.status.grace_ends;
  if (pod.facts.terminating && !stopping) return;
  const Tolerations tolerations = settled_tolerations(pod.settings);
  bool evicted = failure_ && !countdown(tolerations, *failure_).after.is_never();
  for (auto& [taint, came_by, is_expected] : arrivals_) {
    const Countdown timer = countdown(tolerations, taint);
    is_expected = is_expected || contains(tolerations, taint.key, &Toleration::key);
    // If both have the same second, an untolerated taint came last: the scheduler would not have
    // put the pod there otherwise.
    const bool came_after =
        timer.tolerated ? came_by > pod.status.scheduled : came_by >= pod.status.scheduled;
    if (timer.after.is_never() || !(failure_ || came_after)) continue;
    evicted = true;
    if (!failure_ && !contains(taints_, taint.key)) taints_.push_back(taint.key);
  }
  if (evicted && pod.facts.terminating) {
    stopping_until_ = std::max(stopping_until_.value_or(0), pod.status.grace_ends);
  } else if (evicted) {
    down_ = true;
  }
}

void NodeTrouble::follow(const NodeTrouble& before) {
  const Time until = before.down_ || before.stopping_until_ ? now_ + kCountsAfterLastPod
                                                            : before.emptied_until_.value_or(0);
  if (failure_ || until < now_) return;
  for (const auto& [taint, came_by, is_expected] : arrivals_) {
    if (!contains(before.taints_, taint.key)) continue;
    emptied_until_ = until;
    if (!contains(taints_, taint.key)) taints_.push_back(taint.key);
  }
}

void NodeTrouble::assume_emptied() {
  if (health() != NodeHealth::kUp) return;
  for (const auto& [taint, came_by, is_expected] : arrivals_) {
    if (is_expected || came_by + kCountsAfterLastPod < now_) continue;
    emptied_until_ = std::max(emptied_until_.value_or(0), came_by + kCountsAfterLastPod);
    taints_.push_back(taint.key);
  }
}

std::optional<Time> NodeTrouble::down_until() const {
  if (down_) return std::nullopt;
  return stopping_until_ ? stopping_until_ : emptied_until_;
}

NodeHealth NodeTrouble::health() const {
  if (down_ || stopping_until_) return NodeHealth::kDown;
  if (emptied_until_) return NodeHealth::kEmptied;
  return failure_ ? NodeHealth::kIdle : NodeHealth::kUp;
}

std::optional<std::string_view> group_of(const Node& node, const AutoPause& rule) {
  if (!selects(rule.node_selector, node.labels)) return std::nullopt;
  return rule.per.empty() ? std::string_view() : node.labels.find(rule.per);
}

std::string NodeGroup::key() const { return rule->name + '/' + value; }

int64_t NodeGroup::threshold() const {
  return std::max<int64_t>(rule->min_nodes, (int64_t{nodes} * rule->percent_down + 99) / 100);
}

Pause NodeGroup::pause(Time now) const {
  Pause made{.name = name_part(rule->name) + name_part(value) + compact_time(now),
             .created = now,
             .paused_by = "reprieve",
             .made_by_reprieve = true,
             .group = key(),
             .scope = {{{}, rule->node_selector, rule->namespaces, rule->pod_selector}}};
  if (!rule->ignore_taints.empty()) made.scope.except = {{.node_taints = rule->ignore_taints}};
  std::ranges::sort(made.scope.namespaces);
  if (!rule->per.empty())
    made.scope.node_selector.push_back({rule->per, Requirement::Operator::kIn, {value}});
  made.reason = fmt::format("autoPause {}: {} of {} nodes{} are down", rule->name, down.size(),
                            nodes, rule->per.empty() ? "" : " with " + rule->per + '=' + value);
  if (!rule->length.is_never()) made.until = now + rule->length.seconds();
  return made;
}

void NodeGroups::add(const Node& node, const NodeTrouble& trouble, int step) {
  if (trouble.health() == NodeHealth::kIdle) return;
  for (const AutoPause& rule : rules_) {
    const auto value = group_of(node, rule);
    if (!value) continue;
    const NodeGroup empty{&rule, std::string(*value)};
    const std::string key = empty.key();
    NodeGroup& group = all_.try_emplace(key, empty).first->second;
    group.nodes += step;
    if (step < 0) group.down.erase(node.name);
    // An ignored node stays in the total, or its leaving would raise the share of the others.
    if (step > 0 && counts_as_down(trouble.health(), rule) &&
        !node.has_taint_like(rule.ignore_taints))
      group.down[node.name] = trouble.taints();
    if (group.tripped()) {
      tripped_.insert(key);
    } else {
      tripped_.erase(key);
    }
    if (group.nodes == 0) all_.erase(key);
  }
}

const NodeGroup* NodeGroups::find(const std::string& key) const {
  const auto found = all_.find(key);
  return found == all_.end() ? nullptr : &found->second;
}

const AutoPause* NodeGroups::rule_of(std::string_view key) const {
  return first_with(rules_, key.substr(0, key.find('/')), &AutoPause::name);
}

}  // namespace reprieve
