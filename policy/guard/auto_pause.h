// When `guard.autoPause` makes a Pause, and when it ends one. docs/outages.md explains it.
#pragma once

#include <map>
#include <set>

#include "policy/guard/down_node.h"
#include "policy/model/pause.h"
#include "policy/rules/guard_policy.h"

namespace reprieve {

// Whether it is all that tells a new leader that its group's outage has had a Pause.
bool stands_for_outage(const Pause& pause, const GuardPolicy& policy);

struct NodeGroup {
  const AutoPause* rule = nullptr;
  std::string value;  // Of the label `per`.
  int nodes = 0;      // That are up or down.
  int down = 0;

  // "zone-down/a", which a Pause for this group has as its `group`.
  std::string key() const;
  bool tripped() const;
  // The one that it gets if it trips now.
  Pause pause(Time now) const;
};

// How many nodes are down in each group. It must not outlive its rules.
class NodeGroups {
 public:
  explicit NodeGroups(std::span<const AutoPause> rules = {}) : rules_(rules) {}

  // Each takes time in the number of rules, not of nodes.
  void add(const Labels& node, NodeHealth health) { count(node, health, 1); }
  void remove(const Labels& node, NodeHealth health) { count(node, health, -1); }

  // By key.
  const std::map<std::string, NodeGroup>& tripped() const { return tripped_; }
  // Null if the policy no longer has it.
  const AutoPause* rule_of(std::string_view key) const;

 private:
  void count(const Labels& node, NodeHealth health, int step);

  std::span<const AutoPause> rules_;
  std::map<std::string, NodeGroup> all_;
  std::map<std::string, NodeGroup> tripped_;
};

// A group gets one Pause for each outage, which lasts until that Pause is marked `healthy`. So a
// new leader needs only the Pauses: it may end one later, and never makes one again.
class GroupOutages {
 public:
  // Takes in how things stand. Returns the Pauses whose outage is over, as they should be stored.
  Pauses review(const NodeGroups& groups, std::span<const Pause> stored, Time now);
  // The Pauses that are missing from `stored`, which may be older than the last review's.
  Pauses owed(const NodeGroups& groups, std::span<const Pause> stored, Time now) const;

 private:
  struct Known {
    std::string pause_uid;
    bool pause_was_deleted = false;  // Which counts as resuming it.
    std::optional<Time> healthy_since;
  };
  std::map<std::string, Known> outages_;
};

}  // namespace reprieve
