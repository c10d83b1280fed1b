#include "policy/change/planner.h"

namespace reprieve {
namespace {

constexpr std::string_view kFullAnnotations = "its annotations are full";
constexpr std::string_view kCannotCancel =
    "the API server's PodTolerationRestriction does not let it tolerate its node's taint forever";

}  // namespace

std::optional<Plan> Planner::obstacle() {
  if (pod.facts.too_many_tolerations) return refuse(pod.left_alone());
  if (!pod.left_alone().empty()) return leave_alone(pod.left_alone());
  // Kubernetes evicts finished pods too, so a retime that took the timer away must give it back.
  if (pod.status.finished && !pod.settings.state->retime) return leave_alone("it has finished");
  if (!pod.settings.state.error().empty())
    plan.note = "its reprieve/state could not be read, and is replaced";
  return std::nullopt;
}

std::string_view Planner::beyond_help() const {
  if (plan.old_deadline && !plan.old_deadline->toleration)
    return "it does not tolerate a taint on its node, and is evicted at once";
  return is_timed_by_fence(pod.settings.tolerations, situation.taints())
             ? "its node is marked out of service, which Reprieve never overrides"
             : "";
}

Plan Planner::stop(Plan::Kind kind, std::string_view why) {
  plan.kind = kind;
  plan.note = why;
  return plan;
}

Plan Planner::write(EvictionSettings next) {
  if (lets_go(*pod.settings.state, *next.state) && runs_timer(pod.settings)) {
    State state = *next.state;
    note_edit(state, situation.now);
    next.state = StateAnnotation(std::move(state));
  }
  if (const std::string unmet = draft.unmet(next); !unmet.empty()) {
    plan.restricted = true;
    plan.note = unmet;
    if (next.tolerations == pod.settings.tolerations && next.evict == pod.settings.evict &&
        next.state->timer() == pod.settings.state->timer())
      return refuse(unmet);
  }
  if (next == pod.settings) return plan;
  // Drop the state rather than let full annotations keep the pod from being released.
  if (!pod.has_room_for(next) && lets_go(*pod.settings.state, *next.state))
    next.state = StateAnnotation(State());
  if (!pod.has_room_for(next)) return refuse(kFullAnnotations);
  if (const Countdown after = situation.timer_for(next.tolerations); after.runs()) {
    plan.new_deadline =
        plan.old_deadline ? plan.old_deadline->nominal : situation.now + after.after.seconds();
  }
  plan.kind = Plan::Kind::kWrite;
  plan.next = std::move(next);
  return plan;
}

Plan Planner::settle() {
  end_retime(draft.state, situation.now);
  if (!runs_timer(pod.settings) && !pod.node.empty() && !draft.state.any_hold() &&
      draft.resting.tolerations != pod.settings.tolerations) {
    note_no_timer(draft.state, situation.now);
  }
  return write(draft.settings());
}

Plan Planner::retime_to(Time deadline, Retime::Phase phase) {
  plan.next = cancel_timer(draft, deadline, situation.now, phase);
  plan.restricted = runs_timer(plan.next);
  if (plan.restricted) return refuse(kCannotCancel);
  if (!pod.has_room_for(plan.next)) return refuse(kFullAnnotations);
  plan.kind = phase == Retime::Phase::kRequested ? Plan::Kind::kWrite : Plan::Kind::kRetime;
  plan.new_deadline = deadline;
  return plan;
}

Plan Planner::resume_retime(Retime::Phase phase) {
  const auto aim = aim_of_retime(pod, situation);
  if (!aim || !beyond_help().empty()) return settle();
  if (!runs_timer(cancel_timer(draft, *aim, situation.now))) return retime_to(*aim, phase);
  // The timer cannot be cancelled, so end the retime rather than leave it open for good.
  plan.note = kCannotCancel;
  plan.restricted = true;
  return settle();
}

}  // namespace reprieve
