// Changes and retimes many live pods at once. The commands and the reconciler share it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "control/retime/pod_change.h"
#include "control/runtime/workers.h"

namespace reprieve {

struct RetimerOptions {
  size_t parallel = 32;
  bool dry_run = false;
  bool yields = false;  // As in ChangeContext.
  // How long a pod is probed while the controller says nothing.
  std::chrono::seconds patience{20};
  // Called in the loop, once for each pod.
  std::function<void(const Outcome&)> finished;
};

// For its owner's loop, which finishes the workers' calls. Workers take the steps of the pods.
class Retimer {
 public:
  Retimer(Api& api, Workers& workers, RetimerOptions options);
  // Ends the workers, and abandons what is under way, which is safe at every step.
  ~Retimer() { workers_.end(); }

  // Watches the eviction controller's Events, without which no pod is retimed. An empty `ns` is
  // every namespace. Call it before the first step.
  void watch_events(const std::string& ns);
  // The watch has begun, or has been `forbidden`. Any thread may call.
  void watch_settled(std::optional<std::string> forbidden);
  // As StepQueue::heard. Any thread may call.
  void heard(const std::string& pod, Time stamp);

  // Whether a pod would be begun soon. Pods are begun in the order given, so feed them only as
  // there is room, the nearest deadline first.
  bool has_room() const { return queue_.not_begun() < options_.parallel; }
  // `urgent` is for a pod with a timer to stop. A pod that is under way is ignored.
  void add(LivePod pod, NodeRef node, PlanPod plan, bool urgent);
  bool is_changing(const std::string& pod) const { return changes_.contains(pod); }
  // Starts the steps that are due. Steps fall due with time, so call it often.
  void step();
  // Whether a step is being taken, or is yet to be.
  bool is_busy() const { return working_ > 0 || queue_.has_steps(); }

  // From now on it only gives armed pods their full times back.
  void wind_down() { queue_.wind_down(); }
  // Finishes the pods that are left where they stand. It must not be busy.
  void abandon();

 private:
  void record(const StepQueue::Task& task, StepResult result);
  std::optional<std::string> cancelling(const std::string& pod);

  Workers& workers_;
  const RetimerOptions options_;
  ChangeContext context_;
  StepQueue queue_{options_.patience};
  std::unordered_map<std::string, PodChange> changes_;
  size_t working_ = 0;

  std::mutex watch_mutex_;
  std::condition_variable watch_changed_;
  // A cancel waits until then for the watch to settle. Nothing if there is no need to wait.
  std::optional<Clock::time_point> watch_due_;
  std::optional<std::string> why_unwatched_ = "this command does not";
  std::jthread watcher_;
};

}  // namespace reprieve
