// The pauses that are in force, as a command sees them.
#pragma once

#include <set>

#include "kube/client/api.h"
#include "policy/guard/guard.h"

namespace reprieve {

// The covered pods on which a taint has had some effect.
struct BehindPause {
  size_t due = 0;
  size_t pending = 0;
  size_t recovered = 0;

  void add(Unpaused what);
};

class PauseView {
 public:
  // Reads nothing more if there is no pause. Throws ApiError and InputError.
  PauseView(Api& api, Pauses pauses);

  // False if the gate is known not to be sent the deletes of that namespace.
  static bool guards(Api& api, const std::string& ns);

  const Pauses& in_force() const { return pauses_; }
  // If not, they are only objects, and the controller evicts as if they were not there.
  bool may_hold() const { return may_hold_; }
  // The first that keeps this pod from its eviction, or null. Give its node with any supposed
  // taint.
  const Pause* over(const LivePod& pod, const Node* node) const;
  // Whether this one does.
  bool keeps(const Pause& pause, const LivePod& pod, const Node* node) const;
  Unpaused without_pause(const LivePod& pod, const Node* node) const;

 private:
  const Time now_;
  Pauses pauses_;
  bool may_hold_ = false;
  std::set<std::string> unguarded_;
  const Policy policy_;  // No rule changes what a pause covers.
};

}  // namespace reprieve
