#include "control/retime/retimer.h"

#include <utility>

#include "kube/client/list.h"

namespace reprieve {

Retimer::Retimer(Api& api, Workers& workers, RetimerOptions options)
    : workers_(workers),
      options_(std::move(options)),
      context_{.api = api,
               .dry_run = options_.dry_run,
               .stop = workers.stop(),
               .cancelling = [this](const std::string& pod) { return cancelling(pod); },
               .yields = options_.yields} {}

void Retimer::add(LivePod pod, NodeRef node, PlanPod plan, bool urgent) {
  const std::string key = pod.key();
  PodChange change(context_, std::move(pod), std::move(node), std::move(plan));
  if (changes_.emplace(key, std::move(change)).second) queue_.add(key, urgent);
}

void Retimer::step() {
  for (; working_ < options_.parallel; ++working_) {
    const auto task = queue_.take(workers_.instant());
    if (!task) return;
    // A pod has one step at a time, so the worker has its change to itself.
    PodChange& change = changes_.at(task->pod);
    workers_.ask(
        context_.api, [&change, step = task->step](Api&, const Call&) { return change.take(step); },
        [this, task](StepResult result, const ApiError*) { record(*task, result); });
  }
}

void Retimer::record(const StepQueue::Task& task, StepResult result) {
  --working_;
  const Time deadline = changes_.at(task.pod).outcome().new_deadline.value_or(0);
  queue_.record(task, result, workers_.instant(), deadline);
  if (result == StepResult::kFinished)
    options_.finished(changes_.extract(task.pod).mapped().outcome());
}

void Retimer::abandon() {
  for (auto& [pod, change] : std::exchange(changes_, {})) {
    change.fail("interrupted");
    options_.finished(change.outcome());
  }
}

// Kubernetes' eviction controller confirms that it has cancelled a timer only by an Event.
void Retimer::watch_events(const std::string& ns) {
  why_unwatched_.reset();
  // A timer must not wait long for the watch to begin: a missed Event only costs a probe.
  watch_due_ = Clock::now() + std::chrono::seconds(2);
  const auto listing = std::make_shared<bool>();
  const auto changed = [this, listing](Json event) {
    if (*listing) return;  // Listed Events are from before this run.
    const bool is_cancel = event["message"].text().starts_with("Cancelling deletion of Pod ");
    heard(is_cancel ? key_in(event["involvedObject"]) : "",
          event["lastTimestamp"].time().value_or(0));
  };
  const auto broken = [this](const ApiError& error, bool /*is_news*/) {
    if (error.status() == 403) watch_settled(error.what());
  };
  const std::string path =
      with_query(core_path("events", ns), {{"fieldSelector", "reason=TaintManagerEviction"}});
  watcher_ = start_following(context_.api, path,
                             {.listing = [listing] { *listing = true; },
                              .changed = changed,
                              .listed = [listing] { *listing = false; },
                              .current = [this] { watch_settled(std::nullopt); },
                              .broken = broken});
}

void Retimer::watch_settled(std::optional<std::string> forbidden) {
  const std::lock_guard lock(watch_mutex_);
  watch_due_.reset();
  why_unwatched_ = std::move(forbidden);
  watch_changed_.notify_all();
}

void Retimer::heard(const std::string& pod, Time stamp) {
  workers_.post([this, pod, stamp] { queue_.heard(pod, stamp, workers_.instant()); });
}

// This runs on a worker. The loop learns of the cancel before its Event, which is posted later.
std::optional<std::string> Retimer::cancelling(const std::string& pod) {
  std::unique_lock lock(watch_mutex_);
  if (const auto due = watch_due_)
    watch_changed_.wait_until(lock, *due, [&] { return !watch_due_; });
  if (!why_unwatched_)
    workers_.post([this, pod, now = context_.api.now()] { queue_.cancelling(pod, now); });
  return why_unwatched_;
}

}  // namespace reprieve
