#include "control/retime/retimer.h"

#include <algorithm>
#include <utility>

#include "kube/client/list.h"

namespace reprieve {

using namespace std::chrono_literals;

bool RetimerCore::add_pod(LivePod pod, NodeRef node, PlanPod plan, bool urgent) {
  const std::string key = pod.key();
  if (changes_.contains(key)) return false;
  changes_.emplace(key, PodChange(std::move(pod), std::move(node), std::move(plan)));
  add(key, urgent);
  return true;
}

std::optional<RetimerCore::Job> RetimerCore::take_job(Instant now) {
  const auto task = take(now);
  if (!task) return std::nullopt;
  return Job{*task, &changes_.at(task->pod)};
}

std::optional<Outcome> RetimerCore::record(const Job& job, PodChange::Progress progress,
                                           Instant now) {
  using enum PodChange::Progress;
  const std::string& pod = job.task.pod;
  switch (progress) {
    case kFinished:
      finish(pod);
      return changes_.extract(pod).mapped().outcome();
    case kCancelled:
    case kCancelledNoTimer:
      cancelled(pod, job.change->outcome().new_deadline.value_or(0), progress == kCancelled, now);
      break;
    case kProbed:
      probed(pod, now);
      break;
    case kArmed:
      armed(pod, now);
      break;
    case kTryAgain:
      retry(job.task, now + 2s);
      break;
    case kStartOver:
      add(pod, true);
      break;
  }
  return std::nullopt;
}

std::vector<Outcome> RetimerCore::abandon() {
  std::vector<Outcome> outcomes;
  for (auto& [pod, change] : std::exchange(changes_, {})) {
    change.fail("interrupted");
    finish(pod);
    outcomes.push_back(change.outcome());
  }
  return outcomes;
}

Retimer::Retimer(Api& api, RetimerOptions options)
    : options_(std::move(options)),
      nodes_(api),
      context_{api,
               nodes_,
               options_.dry_run,
               stop_.get_token(),
               [this](const std::string& pod) { return cancelling(pod); },
               options_.yields},
      core_(options_.patience) {
  if (options_.events_in)
    watcher_ = std::jthread([this](const std::stop_token& stop) { watch_events(stop); });
}

Retimer::~Retimer() {
  stop_.request_stop();
  const std::lock_guard lock(mutex_);
  work_arrived_.notify_all();
}

bool Retimer::has_room(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return work_taken_.wait_for(
      lock, time, [&] { return core_.not_begun() < static_cast<size_t>(options_.parallel); });
}

void Retimer::add(LivePod pod, NodeRef node, PlanPod plan, bool urgent) {
  const std::lock_guard lock(mutex_);
  if (!core_.add_pod(std::move(pod), std::move(node), std::move(plan), urgent)) return;
  ++unreported_;
  if (workers_.size() < std::min<size_t>(options_.parallel, unreported_)) {
    workers_.emplace_back([this] { work(); });
  }
  work_arrived_.notify_one();
}

bool Retimer::is_idle(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return work_taken_.wait_for(lock, time, [&] { return unreported_ == 0; });
}

void Retimer::wind_down() {
  std::unique_lock lock(mutex_);
  core_.wind_down();
  while (working_ > 0 || core_.has_restores()) work_taken_.wait_for(lock, 50ms);
  const std::vector<Outcome> left = core_.abandon();
  unreported_ -= left.size();
  lock.unlock();
  for (const Outcome& outcome : left) options_.finished(outcome);
  while (!is_idle(1s)) {
  }
}

// Kubernetes' eviction controller confirms that it has cancelled a timer only by an Event.
void Retimer::watch_events(const std::stop_token& stop) {
  bool listing = false;
  const auto changed = [&](Json event) {
    if (listing) return;  // Listed Events are from before this run.
    const bool is_cancel = event["message"].text().starts_with("Cancelling deletion of Pod ");
    const std::string pod = is_cancel ? key_in(event["involvedObject"]) : "";
    const Time stamp = event["lastTimestamp"].time().value_or(0);
    const std::lock_guard lock(mutex_);
    core_.heard(pod, stamp, Clock::now());
  };
  const auto settle = [&](std::optional<std::string> forbidden) {
    const std::lock_guard lock(mutex_);
    watch_settled_ = true;
    watch_forbidden_ = std::move(forbidden);
    watch_changed_.notify_all();
  };
  const auto broken = [&](const ApiError& error, bool /*is_news*/) {
    if (error.status() == 403) settle(error.what());
  };
  follow(context_.api,
         with_query(core_path("events", *options_.events_in),
                    {{"fieldSelector", "reason=TaintManagerEviction"}}),
         {.listing = [&] { listing = true; },
          .changed = changed,
          .listed = [&] { listing = false; },
          .current = [&] { settle(std::nullopt); },
          .broken = broken},
         stop);
}

std::optional<std::string> Retimer::cancelling(const std::string& pod) {
  if (!options_.events_in) return "this command does not";
  std::unique_lock lock(mutex_);
  // A timer must not wait long for the watch to begin: a missed Event only costs a probe.
  watch_changed_.wait_until(lock, started_ + 2s, [&] { return watch_settled_; });
  if (!watch_forbidden_) core_.cancelling(pod, context_.api.now());
  return watch_forbidden_;
}

void Retimer::work() {
  std::unique_lock lock(mutex_);
  while (!stop_.stop_requested()) {
    const auto job = core_.take_job(Clock::now());
    if (!job) {
      // Steps fall due with time, so workers look again soon while any pod is under way.
      work_arrived_.wait_for(lock, core_.empty() ? 1h : 50ms);
      continue;
    }
    work_taken_.notify_all();
    work_arrived_.notify_one();  // There may be more.
    ++working_;
    lock.unlock();
    const PodChange::Progress progress = job->change->take(job->task.step, context_);
    lock.lock();
    --working_;
    const auto outcome = core_.record(*job, progress, Clock::now());
    if (!outcome) continue;
    lock.unlock();
    if (!stop_.stop_requested()) options_.finished(*outcome);
    lock.lock();
    if (--unreported_ == 0) work_taken_.notify_all();
  }
}

}  // namespace reprieve
