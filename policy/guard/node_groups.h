// The groups of nodes that `guard.autoPause` counts, and which of their nodes are down.
#pragma once

#include <map>
#include <set>

#include "policy/guard/down_node.h"
#include "policy/model/pause.h"
#include "policy/rules/guard_policy.h"

namespace reprieve {

// The node's value of the rule's label `per`. Nothing if it is in none of the rule's groups.
std::optional<std::string_view> group_of(const Node& node, const AutoPause& rule);

struct NodeGroup {
  const AutoPause* rule = nullptr;
  std::string value;  // Of the label `per`.
  int nodes = 0;      // That are up or down.
  // By name, with NodeTrouble::taints.
  std::map<std::string, std::vector<std::string>> down;

  // "zone-down/a", which a Pause for this group has as its `group`.
  std::string key() const;
  // How many nodes must be down for the group to trip.
  int64_t threshold() const;
  bool tripped() const { return std::ssize(down) >= threshold(); }
  // The Pause that the group gets if it trips now.
  Pause pause(Time now) const;
};

// It must not outlive its rules.
class NodeGroups {
 public:
  explicit NodeGroups(std::span<const AutoPause> rules = {}) : rules_(rules) {}

  // Each takes time in the number of rules, not of nodes.
  void add(const Node& node, const NodeTrouble& trouble);
  void remove(const Node& node, NodeHealth health);

  // By key. Null if no node counts in it.
  const NodeGroup* find(const std::string& key) const;
  const std::set<std::string>& tripped() const { return tripped_; }
  // Null if the policy no longer has it.
  const AutoPause* rule_of(std::string_view key) const;

 private:
  template <typename Change>
  void change_groups_of(const Node& node, Change change);

  std::span<const AutoPause> rules_;
  std::map<std::string, NodeGroup> all_;
  std::set<std::string> tripped_;
};

}  // namespace reprieve
