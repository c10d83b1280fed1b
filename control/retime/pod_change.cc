#include "control/retime/pod_change.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "control/runtime/pod_writer.h"
#include "policy/change/retime.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

using Result = Outcome::Result;

constexpr std::string_view kOverruled = "someone else gave it another time meanwhile";

// The API server may drop the entry that keeps a hold from covering out-of-service.
bool has_all(Tolerations stored, Tolerations sent) {
  std::erase_if(sent, [](const Toleration& entry) { return entry.key == kOutOfService; });
  std::ranges::sort(stored);
  std::ranges::sort(sent);
  return std::ranges::includes(stored, sent);
}

}  // namespace

PodChange::PodChange(ChangeContext& context, LivePod pod, NodeRef node, PlanPod plan)
    : context_(context),
      node_(std::move(node)),
      plan_(std::move(plan)),
      outcome_{.pod = std::move(pod)} {}

StepResult PodChange::take(Step step) {
  try {
    if (step == Step::kBegin) return begin();
    if (step != Step::kGiveUp) return step_of_retime(step);
    return fail(
        "the controller manager did not confirm the cancel. If it is stalled, it may still have "
        "the old timer");
  } catch (const ApiError& error) {
    return recover(step, error);
  } catch (const InputError& error) {
    return fail(std::string("the API server's answer cannot be read: ") + error.what());
  } catch (const std::exception& error) {
    return fail(error.what());  // On a worker's thread, it would end the whole process.
  }
}

Plan PodChange::plan() const {
  return plan_(outcome_.pod, node_, overruled_ ? PlanFor::kFinishing : PlanFor::kRequest);
}

NodeRef PodChange::read_node_again() {
  return std::exchange(node_, context_.nodes.read(outcome_.pod.node, node_, context_.stop));
}

StepResult PodChange::begin() {
  const LivePod& pod = outcome_.pod;
  Plan next = plan();
  // On a node that has failed since it was read, a plain edit would be stored and ignored.
  if (next.kind == Plan::Kind::kRetime ||
      (next.writes() && !next.next.state->any_hold() && !pod.settings.state->any_hold() &&
       next.next.tolerations != pod.settings.tolerations)) {
    read_node_again();
    next = plan();
  }
  const bool written_before = outcome_.first_written != 0;
  if (!written_before) {
    outcome_.before = pod.settings;
    outcome_.old_deadline = next.old_deadline;
  }
  armed_ = false;
  if (next.kind == Plan::Kind::kRefused) return fail(next.note);
  if (next.kind == Plan::Kind::kLeftAlone) {
    return in_retime_ ? fail(next.note) : finish(Result::kLeftAlone, next.note);
  }
  outcome_.new_deadline = next.new_deadline;
  outcome_.note = next.note;
  if (next.kind == Plan::Kind::kNothing) {
    return finish(written_before ? Result::kChanged : Result::kAlready, next.note);
  }
  if (next.kind == Plan::Kind::kRetime) return cancel(next.next);
  if (const auto setback = write(next.next)) return *setback;
  return finish(Result::kChanged, next.note);
}

StepResult PodChange::cancel(const EvictionSettings& next) {
  const LivePod& pod = outcome_.pod;
  if (const auto why = context_.cancelling(pod.key())) {
    return fail("a retime needs to watch Events: " + *why);
  }
  const bool had_timer = countdown(pod.settings.tolerations, taints_of(node_)).runs();
  if (const auto setback = write(next)) return *setback;
  if (context_.dry_run) return finish(Result::kChanged, outcome_.note);
  return had_timer ? StepResult::kCancelled : StepResult::kCancelledNoTimer;
}

StepResult PodChange::step_of_retime(Step step) {
  const NodeRef known = read_node_again();
  const bool same_taints = node_ == known || (node_ && known && node_->taints == known->taints &&
                                              node_->taints_written == known->taints_written);
  if (step == Step::kRestore && same_taints) return restore();
  // While it waited, the node may have recovered or the policy may have come to hold it.
  const Plan next = plan();
  if (step == Step::kRestore) {
    // A new outage has started a timer from the time that remained of the old one.
    const bool owed_more =
        next.kind == Plan::Kind::kRetime && next.new_deadline > outcome_.new_deadline;
    return owed_more && may_try_again() ? begin() : restore();
  }
  if (next.kind != Plan::Kind::kRetime) return begin();
  if (step == Step::kCancelAgain) return cancel(next.next);
  const auto timer = step == Step::kArm ? arm_timer : probe_timer;
  const Draft draft(next.next, TolerationLimits::of(outcome_.pod, nullptr));
  if (const auto setback =
          write(timer(draft, *next.new_deadline, {context_.api.now(), node_.get()}))) {
    return *setback;
  }
  armed_ = step == Step::kArm;
  return armed_ ? StepResult::kArmed : StepResult::kProbed;
}

StepResult PodChange::restore() {
  const Draft draft(outcome_.pod.settings, TolerationLimits::of(outcome_.pod, nullptr));
  if (const auto setback = write(restore_times(draft, context_.api.now()))) return *setback;
  return finish(armed_ ? Result::kChanged : Result::kNotChanged, outcome_.note);
}

StepResult PodChange::recover(Step step, const ApiError& error) {
  const std::string why = error.what();
  const bool passing = error.status() == 0 || error.status() == 429 || error.status() >= 500;
  if (may_try_again() && !context_.stop.stop_requested()) {
    if (passing && in_retime_) return StepResult::kTryAgain;
    // Admission refuses a plain edit if the node has failed since it was read.
    if (error.status() == 403 && step == Step::kBegin && node_) {
      context_.nodes.forget();
      const NodeRef known = read_node_again();
      if (node_ && node_->taints != known->taints) return StepResult::kStartOver;
    }
  }
  outcome_.unreachable = error.status() == 0;
  if (step != Step::kArm || passing) return fail(why);
  // The old timer is gone and the new one was refused. Restoring the full time is the next best.
  outcome_.note =
      "its full time now counts again, because the time that remains was refused: " + why;
  outcome_.new_deadline.reset();
  try {
    return restore();
  } catch (const std::runtime_error&) {
    return fail(why);
  }
}

std::optional<StepResult> PodChange::write(const EvictionSettings& next) {
  LivePod& pod = outcome_.pod;
  const LivePod known = pod;
  Written written = write_pod(context_.api, pod, next, context_.dry_run, context_.stop);
  if (written.kind == Written::Kind::kGone) return vanished("it no longer exists");
  if (written.kind == Written::Kind::kEdited) return after_edit(known);
  if (outcome_.first_written == 0) {
    outcome_.first_written = context_.api.now();
    outcome_.warnings = std::move(written.warnings);
  }
  const auto retime = pod.settings.state->retime;
  const bool was_step = next.state->retime.has_value();
  in_retime_ = retime && !context_.dry_run;
  if (retime) outcome_.new_deadline = retime->deadline;
  // With `timer-running: rearm`, the webhook turns an edit that meets a timer into a retime.
  if (retime && !was_step) {
    if (context_.dry_run) return std::nullopt;
    return may_try_again() ? StepResult::kStartOver : fail("admission keeps its retime open");
  }
  if ((was_step && !retime) || !has_all(pod.settings.tolerations, next.tolerations)) {
    return fail("an admission webhook changed what was written");
  }
  return std::nullopt;
}

StepResult PodChange::after_edit(const LivePod& known) {
  const LivePod& pod = outcome_.pod;
  const bool same_pod = pod.uid == known.uid;
  if (in_retime_ && !same_pod) return vanished("it was replaced in the middle of its retime");
  if (pod.facts.terminating && same_pod) return vanished("it began to terminate first");
  const auto& retime = pod.settings.state->retime;
  const bool taken_over = retime && retime != known.settings.state->retime &&
                          retime->phase != Retime::Phase::kRequested;
  if (taken_over && context_.yields)
    return finish(Result::kLeftAlone, "someone else is retiming it");
  if (in_retime_ && !context_.yields &&
      (pod.settings.evict_after != known.settings.evict_after ||
       resting_tolerations(pod.settings) != resting_tolerations(known.settings))) {
    if (taken_over || !retime) return finish(Result::kNotChanged, std::string(kOverruled));
    overruled_ = true;  // Nobody else may be there to finish it.
  }
  in_retime_ = in_retime_ && retime;
  if (!same_pod) node_ = nullptr;
  read_node_again();
  return may_try_again() ? StepResult::kStartOver : fail("others keep editing it");
}

StepResult PodChange::vanished(std::string_view how) {
  // The new timer has fired already, or the guard has evicted it at the retime's deadline.
  const bool is_due = in_retime_ && outcome_.new_deadline.value_or(kUnknownTime) <=
                                        context_.api.now() + kGateOpensEarly;
  if (armed_ || is_due) return finish(Result::kChanged, "");
  const bool mattered = in_retime_ || outcome_.old_deadline;
  return finish(mattered ? Result::kNotChanged : Result::kLeftAlone, std::string(how));
}

StepResult PodChange::finish(Result result, std::string note) {
  const bool overruled = overruled_ && result == Result::kChanged;
  outcome_.result = overruled ? Result::kNotChanged : result;
  outcome_.note = overruled ? std::string(kOverruled) : std::move(note);
  return StepResult::kFinished;
}

StepResult PodChange::fail(std::string why) {
  return finish(in_retime_ ? Result::kUnfinished : Result::kNotChanged, std::move(why));
}

}  // namespace reprieve
