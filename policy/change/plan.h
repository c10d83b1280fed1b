// What `hold`, `release`, `set`, `undo`, `sync` and the reconciler want to do to one live pod.
#pragma once

#include "policy/rules/policy.h"
#include "policy/time/deadline.h"

namespace reprieve {

struct Plan {
  enum class Kind {
    kNothing,    // It is as asked already.
    kLeftAlone,  // It is not Reprieve's to change.
    kRefused,    // It needs the change and does not get it.
    kWrite,      // One patch does it.
    kRetime,     // The patch cancels the timer, and the retime must then be finished.
  };
  Kind kind = Kind::kNothing;
  EvictionSettings next;
  // Why it is left alone or refused, or something that the operator should know of a change.
  std::string note;
  std::optional<Deadline> old_deadline;
  std::optional<Time> new_deadline;
  // The change brings a running timer forward, or was refused because it would.
  bool earlier = false;
  // The pod would go sooner at the next failure of its node.
  bool shorter = false;
  // The API server does not let the pod have all that is asked for.
  bool restricted = false;

  bool writes() const { return kind == Kind::kWrite || kind == Kind::kRetime; }
};

// Whether some taint would evict the pod sooner afterwards, once it is under no hold.
bool has_less_time(const Draft& before, const Draft& after);

Plan plan_hold(const LivePod& pod, const Situation& situation);
Plan plan_release(const LivePod& pod, const Situation& situation);

struct SetTerms {
  EvictAfter time;
  bool from_now = false;
  // Only cancel, and leave the rest of a retime to the reconciler.
  bool hand_over = false;
  // Lift a person's hold too.
  bool release = false;
  // Leave alone a pod that would go sooner.
  bool no_earlier = false;
};

// Gives the time to the pod's managed taints and to any other whose timer runs.
Plan plan_set(const LivePod& pod, const SetTerms& terms, const Situation& situation);

struct UndoTerms {
  bool allow_earlier = false;
  const Rule* rule = nullptr;  // Null if the policy is unknown, or does not bound the pod.
  const Namespace* ns = nullptr;
};

// Puts back what `hold`, `release`, `set` and edits of the annotations replaced.
Plan plan_undo(const LivePod& pod, const UndoTerms& terms, const Situation& situation);

// Records who makes the change, if the plan writes and the pod has room for that.
Plan signed_plan(Plan plan, const LivePod& pod, const LastChange& change);

// Takes up an unfinished retime, and changes nothing else.
Plan plan_finish(const LivePod& pod, const Situation& situation);

}  // namespace reprieve
