// When `guard.autoPause` makes a Pause, and when it ends one. docs/reference/outage-settings.md
// explains it.
#pragma once

#include <map>
#include <set>

#include "policy/model/outage.h"
#include "policy/model/pause.h"
#include "policy/rules/policy.h"

namespace reprieve {

// The groups of nodes that `guard.autoPause` counts, and which of their nodes are down.
// docs/reference/outage-settings.md gives the reasoning.
enum class NodeHealth : uint8_t {
  kUp,
  kDown,
  kEmptied,  // Ready, but a taint that it still has evicted its last pod a short while ago.
  // Not Ready, with nothing to lose: new, or long dead. If such nodes counted as up, those that an
  // autoscaler adds to a lost zone could keep it from being paused.
  kIdle,
};

// Works out one node's health from its pods.
class NodeTrouble {
 public:
  // `record` may be null. Without it, an undated taint may seem newer than it is.
  NodeTrouble(const Node& node, const OutageRef& record, Time now);

  // False once no further pod can change the result.
  bool needs_pods() const { return (failure_ || !arrivals_.empty()) && !down_; }
  void add(const LivePod& pod);
  // Call this after adding the pods. `before` is the previous result for this node.
  void follow(const NodeTrouble& before);
  // Call this in place of `follow` if there is no previous result. A mistaken taint can evict the
  // leader too, so a new leader assumes that a recent taint has emptied its node, unless a pod
  // there names that taint in a toleration.
  void assume_emptied();

  NodeHealth health() const;
  // If the node is Ready and down: the keys of the taints that make it so.
  const std::vector<std::string>& taints() const { return taints_; }
  // If the node counts only for pods that were evicted already: when to work it out again.
  std::optional<Time> down_until() const;

 private:
  struct Arrival {
    Taint taint;
    Time by = 0;
    bool is_expected = false;  // A pod names it in a toleration, as on a dedicated node.
  };

  Time now_;
  // The taint that the node controller gives, or will get round to giving, a node that is not
  // Ready.
  std::optional<Taint> failure_;
  std::vector<Arrival> arrivals_;
  bool down_ = false;
  std::optional<Time> stopping_until_;
  std::optional<Time> emptied_until_;
  std::vector<std::string> taints_;
};

// The node's value of the rule's label `per`. Nothing if it is in none of the rule's groups.
std::optional<std::string_view> group_of(const Node& node, const AutoPause& rule);

struct NodeGroup {
  const AutoPause* rule = nullptr;
  std::string value;  // Of the label `per`.
  int nodes = 0;      // How many count. Idle nodes do not.
  // The nodes that are down, each with the keys of the taints that make it so.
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

  // A `step` of -1 takes the node out again. It takes time in the number of rules, not of nodes.
  void add(const Node& node, const NodeTrouble& trouble, int step = 1);

  // By key. Null if no node counts in it.
  const NodeGroup* find(const std::string& key) const;
  const std::set<std::string>& tripped() const { return tripped_; }
  // Null if the policy no longer has it.
  const AutoPause* rule_of(std::string_view key) const;

 private:
  std::span<const AutoPause> rules_;
  std::map<std::string, NodeGroup> all_;
  std::set<std::string> tripped_;
};

// Whether an automatic Pause must not be deleted yet, because its group is still down. It tells a
// new leader that those nodes have had their Pause.
bool stands_for_outage(const Pause& pause, const GuardPolicy& policy);

// Each time that a group trips, it gets one Pause for the nodes that are down. The Pause stores
// their names, so a new leader needs nothing else. It has no clock, lock or I/O.
class GroupOutages {
 public:
  // Updates the outages. `may_end` is false if `nodes` may be out of date; then no outage ends.
  void review(const NodeGroups& groups, const NodesByName& nodes, const Pauses& stored, Time now,
              bool may_end);

  // The Pauses that should be stored and are not yet.
  Pauses owed(Time now) const;
  // For `mode: audit`, in which none is made.
  void forget_owed();
  // Gives a stored Pause the status that it should have: its nodes, and its end if they are back.
  void bring_up_to_date(Pause& pause, Time now) const;

 private:
  struct GroupOutage {
    enum class State : uint8_t { kOwed, kStored, kDeleted };
    Pause pause;
    State state = State::kOwed;
    // The nodes that have not recovered for good, with since when each has seemed well.
    std::map<std::string, std::optional<Time>> nodes;
    std::set<std::string> taints;
    int64_t threshold = 0;
    bool over = false;
    bool recovered = false;  // If it is over without this, its nodes have been deleted.

    // Deleting a Pause counts as resuming it.
    bool pauses(Time now) const { return state != State::kDeleted && pause.in_force(now); }
    void add(const NodeGroup& group);
    void drop_recovered(const NodeGroup* group, const AutoPause& rule, const NodesByName& all,
                        Time now);
  };

  void take_stored(const NodeGroups& groups, const NodesByName& nodes, const Pauses& stored);
  NodeGroup without_old_failures(const NodeGroup& group, Time now) const;

  std::map<std::string, GroupOutage> outages_;  // By the name of the Pause.
};

}  // namespace reprieve
