// Whether a node counts towards an automatic pause. docs/reference/outage-settings.md gives the
// reasoning.
#pragma once

#include "policy/model/outage.h"

namespace reprieve {

enum class NodeHealth : uint8_t {
  kUp,
  kDown,
  kEmptied,  // Ready, and a taint that it still has evicted its last pod a short while ago.
  // Not Ready, with nothing to lose: new, or long dead. If such nodes counted as up, those that an
  // autoscaler adds to a lost zone could keep it from being paused.
  kIdle,
};

// Works out one node's health from its pods.
class NodeTrouble {
 public:
  // `record` may be null. Without it, an undated taint may seem newer than it is.
  NodeTrouble(const Node& node, const OutageRef& record, Time now);

  // If not, no more pods need be added.
  bool needs_pods() const { return (failure_ || !arrivals_.empty()) && !down_; }
  void add(const LivePod& pod);
  // After the pods: `before` is what was last worked out for this node.
  void follow(const NodeTrouble& before);
  // In place of `follow`, when the node's past is not known. A mistaken taint evicts the leader
  // too, so the next one takes a new taint to have emptied its node, unless a pod there expects it.
  void assume_emptied();

  NodeHealth health() const;
  // If the node is Ready and down: the keys of the taints that make it so.
  const std::vector<std::string>& taints() const { return taints_; }
  // If its trouble is only pods that have been evicted: when to work it out again.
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

}  // namespace reprieve
