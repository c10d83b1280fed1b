// Keeps kSilentTaint on the nodes that are to have it, and on no other.
#pragma once

#include "control/cache/leader_view.h"
#include "control/guard/guard_event.h"
#include "policy/guard/node_courses.h"

namespace reprieve {

// A part of SpareKeeper.
class SilenceTainter {
 public:
  SilenceTainter(LeaderView& leader, const NodeCourses& courses, const Report& report)
      : leader_(leader), courses_(courses), report_(report) {}

  // The node or its course has changed.
  void touch(const std::string& name) { touched_.insert(name); }
  void step();

 private:
  void write(const std::string& name, bool adds);

  LeaderView& leader_;
  const NodeCourses& courses_;
  const Report& report_;
  std::set<std::string> touched_;
  std::map<std::string, Time> rests_until_;  // After a write, so that the watch can bring it.
  size_t under_way_ = 0;
};

}  // namespace reprieve
