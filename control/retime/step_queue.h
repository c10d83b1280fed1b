// Which pod takes which step of its retime next, and when a silent controller is asked again.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "base/duration.h"
#include "base/io.h"

namespace reprieve {

enum class Step { kBegin, kProbe, kCancelAgain, kArm, kRestore, kGiveUp };

enum class StepResult {
  kFinished,
  kCancelled,
  kCancelledNoTimer,  // So no Event will come.
  kProbed,
  kArmed,
  kTryAgain,
  kStartOver,
};

// The controller queues 1,000 Events and drops the rest, so only this many are asked for at once.
inline constexpr size_t kMostProbes = 300;

// Pods are known by NAMESPACE/NAME. It has no clock and no lock of its own.
class StepQueue {
 public:
  using Instant = Clock::time_point;
  struct Task {
    std::string pod;
    Step step;
    bool operator==(const Task&) const = default;
  };

  // `patience` is how long to go on probing a pod that is not confirmed.
  explicit StepQueue(Clock::duration patience) : patience_(patience) {}

  // An urgent pod has a timer to stop, and goes before the later steps of others.
  void add(const std::string& pod, bool urgent);
  size_t not_begun() const { return urgent_.size() + unhurried_.size(); }
  std::optional<Task> take(Instant now);
  // Call it once for each task that was taken. `deadline` is the pod's new one, after a cancel.
  void record(const Task& task, StepResult result, Instant now, Time deadline = 0);
  // From now on only restores are taken: an armed pod would have too little time in its next
  // outage.
  void wind_down() { only_restores_ = true; }
  // Whether any step is yet to be taken.
  bool has_steps() const;

  // Call just before a cancel is sent, since its Event may come before the answer does.
  void cancelling(const std::string& pod, Time api_time);
  // An Event of the controller's. `pod` is empty unless it tells of a cancel.
  void heard(const std::string& pod, Time stamp, Instant now);

 private:
  struct Entry {
    Time deadline = 0;
    std::optional<Time> cancel_sent;
    Instant cancelled_at;
    bool confirmed = false;
    int probes = 0;
    Instant first_probe;
  };
  void arm_if_confirmed(const std::string& pod);
  bool event_is_lost(const Entry& entry, Instant now) const;
  void give_up_on_lost_events(Instant now);

  const Clock::duration patience_;
  std::unordered_map<std::string, Entry> entries_;
  std::deque<std::string> urgent_;
  std::deque<std::string> unhurried_;
  std::multimap<Instant, Task> due_;
  std::set<std::pair<Time, std::string>> to_probe_;
  std::set<std::string> probing_;
  std::set<std::string> awaiting_;
  Instant last_heard_;
  Time newest_stamp_ = 0;
  Instant next_sweep_;
  bool only_restores_ = false;
};

}  // namespace reprieve
