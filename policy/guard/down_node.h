// Whether a node counts towards an automatic pause. docs/outages.md gives the reasoning.
#pragma once

#include "policy/model/pod.h"

namespace reprieve {

enum class NodeHealth : uint8_t {
  kUp,
  kDown,
  // Not Ready, with nothing to lose: new, or long dead. Counted as up, the nodes that an autoscaler
  // adds to a lost zone would end its pause.
  kIdle,
};

// What may evict the pods of one node.
class NodeTrouble {
 public:
  // Give it each version of the node: an undated taint can only be dated when it is first seen.
  void update(const Node& node, Time now);

  // If not, no pod need be asked about.
  bool any() const { return failure_ || !arrivals_.empty(); }
  bool evicts(const LivePod& pod) const;
  NodeHealth health(bool evicts_some_pod) const;

 private:
  struct Arrival {
    Taint taint;
    Time by = 0;
  };

  // The taint that the node controller gives, or will get round to giving, a node that is not
  // Ready.
  std::optional<Taint> failure_;
  std::vector<Arrival> arrivals_;
};

}  // namespace reprieve
