// Changes and retimes many live pods at once. The commands and the reconciler share it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "control/retime/pod_change.h"

namespace reprieve {

// The pods that are being changed, and the step that each takes next. It has no thread, clock or
// lock of its own.
class RetimerCore : public StepQueue {
 public:
  // One step of one pod. Taking it talks to the API and touches only that pod, so it needs no
  // lock. Give the result to `record`.
  struct Job {
    Task task;
    PodChange* change;
  };

  using StepQueue::StepQueue;

  // `urgent` is for a pod with a timer to stop. False if the pod is under way already.
  bool add_pod(LivePod pod, NodeRef node, PlanPod plan, bool urgent);
  bool empty() const { return changes_.empty(); }

  std::optional<Job> take_job(Instant now);
  // The outcome, if that was the pod's last step.
  std::optional<Outcome> record(const Job& job, PodChange::Progress progress, Instant now);

  // The outcomes of the pods that are left. No job may be running, and none may be taken
  // afterwards.
  std::vector<Outcome> abandon();

 private:
  std::unordered_map<std::string, PodChange> changes_;
};

struct RetimerOptions {
  // The namespace in which to watch the eviction controller's Events; empty is every namespace.
  // Nothing if no pod will be retimed.
  std::optional<std::string> events_in;
  int parallel = 32;
  bool dry_run = false;
  bool yields = false;  // As in ChangeContext.
  // How long a pod is probed while the controller says nothing.
  std::chrono::seconds patience{20};
  // Called once for each pod, from several threads at once.
  std::function<void(const Outcome&)> finished;
};

// RetimerCore with threads and a clock. Any thread may call. Destroying it abandons what is under
// way, which is safe at every step.
class Retimer {
 public:
  Retimer(Api& api, RetimerOptions options);
  ~Retimer();

  // Whether a pod would be begun soon, waiting up to `time` for that. Pods are begun in the order
  // given, so feed them only as there is room, the nearest deadline first.
  bool has_room(Clock::duration time = {});
  // `urgent` is for a pod with a timer to stop. A pod that is under way is ignored.
  void add(LivePod pod, NodeRef node, PlanPod plan, bool urgent);
  // Whether every pod has finished, waiting up to `time` for that.
  bool is_idle(Clock::duration time);
  // Gives armed pods their full times back, and finishes the others where they stand. Add no more.
  void wind_down();

 private:
  void work();
  void watch_events(const std::stop_token& stop);
  std::optional<std::string> cancelling(const std::string& pod);

  const RetimerOptions options_;
  std::stop_source stop_;
  RecentNodes nodes_;
  const ChangeContext context_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_taken_;
  RetimerCore core_;
  size_t unreported_ = 0;
  size_t working_ = 0;

  const Clock::time_point started_ = Clock::now();
  std::condition_variable watch_changed_;
  bool watch_settled_ = false;  // The watch of Events has begun, or has been forbidden.
  std::optional<std::string> watch_forbidden_;

  std::jthread watcher_;
  std::vector<std::jthread> workers_;
};

}  // namespace reprieve
