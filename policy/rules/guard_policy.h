// The policy's `guard` block.
#pragma once

#include "base/duration.h"
#include "policy/model/labels.h"

namespace reprieve {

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

}  // namespace reprieve
