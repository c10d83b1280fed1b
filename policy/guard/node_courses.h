// How each node's failures and recoveries look to spares: since when it is down or well, and
// whether spares may start for it. docs/reference/spares.md gives the reasoning.
#pragma once

#include "policy/guard/node_view.h"

namespace reprieve {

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
  NodeCourse of(const std::string& node) const;

 private:
  struct Known {
    NodeCourse course;
    std::optional<Time> recovered;
  };
  static void follow(Known& known, const Node& node, const std::optional<NodeView::Pulse>& pulse,
                     Time now);

  std::unordered_map<std::string, Known> known_;
  Time last_crowded_ = 0;  // When more than a few nodes were last silent.
  Time last_without_healthy_ = 0;
};

}  // namespace reprieve
