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

Result result_without_write(const Plan& plan) {
  if (plan.kind == Plan::Kind::kRefused) return Result::kNotChanged;
  return plan.kind == Plan::Kind::kLeftAlone ? Result::kLeftAlone : Result::kAlready;
}

PodChange::PodChange(LivePod pod, NodeRef node, PlanPod plan)
    : node_(std::move(node)), plan_(std::move(plan)), outcome_{.pod = std::move(pod)} {}

PodChange::Progress PodChange::take(Step step, const ChangeContext& context) {
  try {
    if (step == Step::kBegin) return begin(context);
    if (step != Step::kGiveUp) return step_of_retime(step, context);
    return fail(
        "the controller manager did not confirm the cancel. If it is stalled, it may still have "
        "the old timer");
  } catch (const ApiError& error) {
    return recover(step, error, context);
  } catch (const InputError& error) {
    return fail(std::string("the API server's answer cannot be read: ") + error.what());
  } catch (const std::exception& error) {
    return fail(error.what());  // On a worker's thread, it would end the whole process.
  }
}

Plan PodChange::plan() const {
  return plan_(outcome_.pod, node_, overruled_ ? PlanFor::kFinishing : PlanFor::kRequest);
}

PodChange::Progress PodChange::begin(const ChangeContext& context) {
  const LivePod& pod = outcome_.pod;
  Plan next = plan();
  // On a node that has failed since it was read, a plain edit would be stored and ignored.
  if (next.kind == Plan::Kind::kRetime ||
      (next.writes() && !next.next.state->any_hold() && !pod.settings.state->any_hold() &&
       next.next.tolerations != pod.settings.tolerations)) {
    node_ = context.nodes.read(pod.node, node_, context.stop);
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
  if (next.kind == Plan::Kind::kRetime) return cancel(next.next, context);
  if (const auto setback = write(next.next, context)) return *setback;
  return finish(Result::kChanged, next.note);
}

PodChange::Progress PodChange::cancel(const EvictionSettings& next, const ChangeContext& context) {
  const LivePod& pod = outcome_.pod;
  if (const auto why = context.cancelling(pod.key())) {
    return fail("a retime needs to watch Events: " + *why);
  }
  const bool had_timer = countdown(pod.settings.tolerations, taints_of(node_)).runs();
  if (const auto setback = write(next, context)) return *setback;
  if (context.dry_run) return finish(Result::kChanged, outcome_.note);
  return had_timer ? Progress::kCancelled : Progress::kCancelledNoTimer;
}

PodChange::Progress PodChange::step_of_retime(Step step, const ChangeContext& context) {
  const LivePod& pod = outcome_.pod;
  const NodeRef known = std::exchange(node_, context.nodes.read(pod.node, node_, context.stop));
  const bool same_taints = node_ == known || (node_ && known && node_->taints == known->taints &&
                                              node_->taints_written == known->taints_written);
  if (step == Step::kRestore && same_taints) return restore(context);
  // While it waited, the node may have recovered or the policy may have come to hold it.
  const Plan next = plan();
  if (step == Step::kRestore) {
    // A new outage has started a timer from the time that remained of the old one.
    const bool owed_more =
        next.kind == Plan::Kind::kRetime && next.new_deadline > outcome_.new_deadline;
    return owed_more && may_try_again() ? begin(context) : restore(context);
  }
  if (next.kind != Plan::Kind::kRetime) return begin(context);
  if (step == Step::kCancelAgain) return cancel(next.next, context);
  const auto timer = step == Step::kArm ? arm_timer : probe_timer;
  const Draft draft(next.next, TolerationLimits::of(pod, nullptr));
  if (const auto setback =
          write(timer(draft, *next.new_deadline, {context.api.now(), node_.get()}), context)) {
    return *setback;
  }
  armed_ = step == Step::kArm;
  return armed_ ? Progress::kArmed : Progress::kProbed;
}

PodChange::Progress PodChange::restore(const ChangeContext& context) {
  const Draft draft(outcome_.pod.settings, TolerationLimits::of(outcome_.pod, nullptr));
  if (const auto setback = write(restore_times(draft, context.api.now()), context)) return *setback;
  return finish(armed_ ? Result::kChanged : Result::kNotChanged, outcome_.note);
}

PodChange::Progress PodChange::recover(Step step, const ApiError& error,
                                       const ChangeContext& context) {
  const std::string why = error.what();
  const bool passing = error.status() == 0 || error.status() == 429 || error.status() >= 500;
  if (may_try_again() && !context.stop.stop_requested()) {
    if (passing && in_retime_) return Progress::kTryAgain;
    // Admission refuses a plain edit if the node has failed since it was read.
    if (error.status() == 403 && step == Step::kBegin && node_) {
      context.nodes.forget();
      const NodeRef known =
          std::exchange(node_, context.nodes.read(outcome_.pod.node, node_, context.stop));
      if (node_ && node_->taints != known->taints) return Progress::kStartOver;
    }
  }
  outcome_.unreachable = error.status() == 0;
  if (step != Step::kArm || passing) return fail(why);
  // The old timer is gone and the new one was refused. Restoring the full time is the next best.
  outcome_.note =
      "its full time now counts again, because the time that remains was refused: " + why;
  outcome_.new_deadline.reset();
  try {
    return restore(context);
  } catch (const std::runtime_error&) {
    return fail(why);
  }
}

std::optional<PodChange::Progress> PodChange::write(const EvictionSettings& next,
                                                    const ChangeContext& context) {
  LivePod& pod = outcome_.pod;
  const LivePod known = pod;
  Written written = write_pod(context.api, pod, next, context.dry_run, context.stop);
  if (written.kind == Written::Kind::kGone)
    return vanished("it no longer exists", context.api.now());
  if (written.kind == Written::Kind::kEdited) return after_edit(known, context);
  if (outcome_.first_written == 0) {
    outcome_.first_written = context.api.now();
    outcome_.warnings = std::move(written.warnings);
  }
  const auto retime = pod.settings.state->retime;
  const bool was_step = next.state->retime.has_value();
  in_retime_ = retime && !context.dry_run;
  if (retime) outcome_.new_deadline = retime->deadline;
  // With `timer-running: rearm`, the webhook turns an edit that meets a timer into a retime.
  if (retime && !was_step) {
    if (context.dry_run) return std::nullopt;
    return may_try_again() ? Progress::kStartOver : fail("admission keeps its retime open");
  }
  if ((was_step && !retime) || !has_all(pod.settings.tolerations, next.tolerations)) {
    return fail("an admission webhook changed what was written");
  }
  return std::nullopt;
}

PodChange::Progress PodChange::after_edit(const LivePod& known, const ChangeContext& context) {
  const LivePod& pod = outcome_.pod;
  const bool same_pod = pod.uid == known.uid;
  if (in_retime_ && !same_pod)
    return vanished("it was replaced in the middle of its retime", context.api.now());
  if (pod.facts.terminating && same_pod)
    return vanished("it began to terminate first", context.api.now());
  const auto& retime = pod.settings.state->retime;
  const bool taken_over = retime && retime != known.settings.state->retime &&
                          retime->phase != Retime::Phase::kRequested;
  if (taken_over && context.yields)
    return finish(Result::kLeftAlone, "someone else is retiming it");
  if (in_retime_ && !context.yields &&
      (pod.settings.evict_after != known.settings.evict_after ||
       resting_tolerations(pod.settings) != resting_tolerations(known.settings))) {
    if (taken_over || !retime) return finish(Result::kNotChanged, std::string(kOverruled));
    overruled_ = true;  // Nobody else may be there to finish it.
  }
  in_retime_ = in_retime_ && retime;
  node_ = context.nodes.read(pod.node, same_pod ? node_ : nullptr, context.stop);
  return may_try_again() ? Progress::kStartOver : fail("others keep editing it");
}

PodChange::Progress PodChange::vanished(std::string_view how, Time now) {
  // The new timer has fired already, or the guard has evicted it at the retime's deadline.
  const bool is_due =
      in_retime_ && outcome_.new_deadline.value_or(kUnknownTime) <= now + kGateOpensEarly;
  if (armed_ || is_due) return finish(Result::kChanged, "");
  const bool mattered = in_retime_ || outcome_.old_deadline;
  return finish(mattered ? Result::kNotChanged : Result::kLeftAlone, std::string(how));
}

PodChange::Progress PodChange::finish(Result result, std::string note) {
  const bool overruled = overruled_ && result == Result::kChanged;
  outcome_.result = overruled ? Result::kNotChanged : result;
  outcome_.note = overruled ? std::string(kOverruled) : std::move(note);
  return Progress::kFinished;
}

PodChange::Progress PodChange::fail(std::string why) {
  return finish(in_retime_ ? Result::kUnfinished : Result::kNotChanged, std::move(why));
}

}  // namespace reprieve
