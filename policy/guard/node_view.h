// Which nodes are down or silent. Early taints, fences, the evictor and the commands all go by it.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "policy/model/pod.h"

namespace reprieve {

// A node is silent after this long: twice the time between a kubelet's renewals of its Lease.
inline constexpr Time kSilentAfter = 20;
// After a mass failure, the last nodes get this long to return before any is tainted early.
inline constexpr Time kStragglersReturn = 300;

// How many nodes are down, among those that Kubernetes counts when it judges a disruption.
struct DownCount {
  int64_t down = 0;
  int64_t nodes = 0;

  // A `step` of -1 takes the node out again.
  void add(const Node& node, bool is_down, int step = 1);
  bool is_all() const { return down > 0 && down == nodes; }
  bool is_above(int percent) const { return is_all() || down * 100 > nodes * percent; }
};

// What the leader publishes, for the next leader and the commands.
struct NodeReport {
  DownCount count;
  Time holds_back_until = 0;  // It writes no early taint until then.

  void hold_back_until(Time time) { holds_back_until = std::max(holds_back_until, time); }
};

struct KubeletLease {
  std::string version;
  Time duration = 0;
  // By the API server's clock, since the node's may be wrong. 0 if the Lease does not show it.
  Time written = 0;

  bool operator==(const KubeletLease&) const = default;
};

// Follows the nodes and their kubelets' Leases. Silence counts only while the Leases are being
// watched. It has no clock, lock or I/O.
class NodeView {
 public:
  // Null for a node or a Lease that did not or does not exist.
  void node_changed(const Node* before, const Node* after);
  void lease_changed(const std::string& node, const KubeletLease* lease, Time now);
  // Whether every change of a Lease arrives from now on. Each call starts the silences again.
  void set_watching(bool watching, Time now);

  bool is_watching() const { return watching_; }
  // How long it has been watching, or has not.
  Time unbroken_for(Time now) const { return now - since_; }
  // Of the node's Lease. Empty if it keeps none.
  std::string version_of(const std::string& node) const {
    return value_in(leases_, node).lease.version;
  }
  // How long the node's Lease has been seen not to change. 0 if the node keeps none.
  Time silent_for(const std::string& node, Time now) const;
  // Whether the kubelet has renewed the Lease lately. The kubelet of a NotReady node does so too.
  bool is_heard(const std::string& node, Time now) const;
  // It is not Ready, and has been silent for its Lease's whole duration or keeps none.
  bool is_dead(const Node& node, Time now) const;

  struct Pulse {
    Time duration = 0;  // Of the Lease. A kubelet renews it four times in that time.
    Time heard = 0;     // Its last renewal. 0 if that is not known.
    Time silent_for = 0;
  };
  // Nothing if the node keeps no Lease, or does not use it.
  std::optional<Pulse> pulse_of(const Node& node, Time now) const;

  // The nodes that are not Ready.
  DownCount marked() const { return marked_; }
  // Those and the silent ones. Kubernetes can take minutes to mark all nodes of a large outage.
  DownCount count(const NodesByName& nodes, Time now) const;

 private:
  struct Seen {
    KubeletLease lease;
    Time arrived = 0;  // When the leader got this version of it.
    Time heard = 0;
  };

  DownCount marked_;
  std::unordered_map<std::string, Seen> leases_;
  bool watching_ = false;
  Time since_ = 0;
};

// How each node's failures and recoveries look to spares: since when it is down or well, and
// whether spares may start for it. docs/reference/spares.md gives the reasoning.
struct NodeCourse {
  bool is_down = false;
  Time since = 0;  // When it went down, or became well.
  // How long it had been well before its latest failure. Nothing if no earlier one is known.
  std::optional<Time> was_well_for;
  // It is down, and a spare that started now would go to a healthy node.
  bool may_start_spares = false;
  // It is well, and its kubelet is on time.
  bool is_steady = false;
  // A node that is well again gets this long to report what became of its pods.
  Time settles_in = 0;
  // Whether it is to have kSilentTaint.
  bool wants_taint = false;
  std::optional<Time> recovered;  // When it last became well after a failure.

  bool failed_again_within(EvictAfter window) const {
    return was_well_for && EvictAfter(*was_well_for) < window;
  }
  bool operator==(const NodeCourse&) const = default;
};

// All that the Node object shows by itself, for a reader that has not been watching.
NodeCourse course_of(const Node& node, Time now);

// It has no clock, lock or I/O.
class NodeCourses {
 public:
  // Call it once a second. A node is tainted when it has been silent for `taint_after` at least.
  // Returns the nodes whose course has changed.
  std::vector<std::string> review(const NodesByName& nodes, const NodeView& leases,
                                  EvictAfter taint_after, Time now);
  // An unknown node is neither down nor steady.
  NodeCourse of(const std::string& node) const { return value_in(known_, node); }

 private:
  std::unordered_map<std::string, NodeCourse> known_;
  Time last_crowded_ = 0;  // When more than a few nodes were last silent.
  Time last_without_healthy_ = 0;
};

}  // namespace reprieve
