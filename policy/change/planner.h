// What the functions of plan.h have in common.
#pragma once

#include "policy/change/plan.h"
#include "policy/change/retime.h"

namespace reprieve {

// A plan in the making, which starts from the pod's present deadline.
struct Planner {
  const LivePod& pod;
  const Situation& situation;
  const Namespace* ns = nullptr;  // Null if it is unknown.
  Draft draft{pod.settings, TolerationLimits::of(pod, ns)};
  Plan plan{.old_deadline = deadline_of(pod, situation)};

  // Whether these settings give the pod a timer on its node.
  bool runs_timer(const EvictionSettings& settings) const {
    return situation.timer_for(settings.tolerations).runs();
  }
  Countdown resting_countdown() const { return situation.timer_for(draft.resting.tolerations); }

  // The finished plan for a pod that Reprieve must not change. Nothing for any other pod.
  std::optional<Plan> obstacle();
  // Why no change to the seconds can stop this pod's eviction; empty if one can.
  std::string_view beyond_help() const;

  // Each of these ends the plan.
  Plan stop(Plan::Kind kind, std::string_view why);
  Plan do_nothing(std::string_view note = "") { return stop(Plan::Kind::kNothing, note); }
  Plan leave_alone(std::string_view why) { return stop(Plan::Kind::kLeftAlone, why); }
  Plan refuse(std::string_view why) { return stop(Plan::Kind::kRefused, why); }
  Plan write(EvictionSettings next);
  // Writes the draft with no retime, for a pod whose timer needs none.
  Plan settle();
  Plan retime_to(Time deadline, Retime::Phase phase = Retime::Phase::kCancelled);
  Plan resume_retime(Retime::Phase phase = Retime::Phase::kCancelled);
};

}  // namespace reprieve
