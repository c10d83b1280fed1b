#include "control/retime/step_queue.h"

#include <algorithm>

#include "policy/time/deadline.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// The controller reads the newest copy of a pod, so it can take two quick writes for one.
constexpr auto kBetweenWrites = 1s;
constexpr auto kBeforeRestore = 2s;
constexpr auto kQuiet = 3s;
// An Event is dated in whole seconds by the controller's clock.
constexpr Time kStampSlack = kClockSkew + 2;
// One pod's name gets 25 Events before it is throttled.
constexpr int kMostProbesOfOnePod = 6;

StepQueue::Task take_front(std::deque<std::string>& queue) {
  StepQueue::Task task{std::move(queue.front()), Step::kBegin};
  queue.pop_front();
  return task;
}

}  // namespace

void StepQueue::add(const std::string& pod, bool urgent) {
  entries_.try_emplace(pod);
  (urgent ? urgent_ : unhurried_).push_back(pod);
}

std::optional<StepQueue::Task> StepQueue::take(Instant now) {
  if (only_restores_) {
    std::erase_if(due_, [](const auto& each) { return each.second.step != Step::kRestore; });
    if (due_.empty() || due_.begin()->first > now) return std::nullopt;
    return due_.extract(due_.begin()).mapped();
  }
  if (now >= next_sweep_) {
    give_up_on_lost_events(now);
    next_sweep_ = now + 100ms;
  }
  if (!urgent_.empty()) return take_front(urgent_);
  if (!due_.empty() && due_.begin()->first <= now) return due_.extract(due_.begin()).mapped();
  if (!to_probe_.empty() && probing_.size() + awaiting_.size() < kMostProbes) {
    const std::string pod = to_probe_.extract(to_probe_.begin()).value().second;
    probing_.insert(pod);
    return Task{pod, Step::kProbe};
  }
  if (!unhurried_.empty()) return take_front(unhurried_);
  return std::nullopt;
}

bool StepQueue::has_steps() const {
  if (!only_restores_) return !entries_.empty();
  return std::ranges::any_of(due_,
                             [](const auto& each) { return each.second.step == Step::kRestore; });
}

void StepQueue::cancelling(const std::string& pod, Time api_time) {
  Entry& entry = entries_.at(pod);
  entry.cancel_sent = api_time;
  entry.confirmed = false;
}

void StepQueue::heard(const std::string& pod, Time stamp, Instant now) {
  last_heard_ = now;
  newest_stamp_ = stamp;
  const auto found = entries_.find(pod);
  if (found == entries_.end()) return;
  // An Event can wait a minute in the controller's queue, and then tells of an older cancel.
  const auto& sent = found->second.cancel_sent;
  if (!sent || stamp + kStampSlack < *sent) return;
  found->second.confirmed = true;
  arm_if_confirmed(pod);
}

void StepQueue::record(const Task& task, StepResult result, Instant now, Time deadline) {
  const std::string& pod = task.pod;
  Entry& entry = entries_.at(pod);
  switch (result) {
    case StepResult::kFinished:
      probing_.erase(pod);
      entries_.erase(pod);
      break;
    case StepResult::kCancelled:
    case StepResult::kCancelledNoTimer:
      entry.deadline = deadline;
      entry.cancelled_at = now;
      probing_.erase(pod);
      if (result == StepResult::kCancelled) {
        awaiting_.insert(pod);
      } else {
        to_probe_.emplace(deadline, pod);
      }
      arm_if_confirmed(pod);
      break;
    case StepResult::kProbed:
      if (++entry.probes == 1) entry.first_probe = now;
      due_.emplace(now + kBetweenWrites * entry.probes, Task{pod, Step::kCancelAgain});
      break;
    case StepResult::kArmed:
      due_.emplace(now + kBeforeRestore, Task{pod, Step::kRestore});
      break;
    case StepResult::kTryAgain:
      due_.emplace(now + 2s, task);
      break;
    case StepResult::kStartOver:
      add(pod, true);
      break;
  }
}

void StepQueue::arm_if_confirmed(const std::string& pod) {
  const Entry& entry = entries_.at(pod);
  if (entry.confirmed && awaiting_.erase(pod) + to_probe_.erase({entry.deadline, pod}) > 0) {
    due_.emplace(entry.cancelled_at + kBetweenWrites, Task{pod, Step::kArm});
  }
}

// Events come in order. A pod's Event is lost if all Events have stopped, or later ones have come.
bool StepQueue::event_is_lost(const Entry& entry, Instant now) const {
  Instant earliest = entry.cancelled_at + kQuiet;
  if (entry.probes > 1) {
    const Instant backed_off = entry.cancelled_at + kQuiet * entry.probes;
    earliest = std::max(earliest, std::min(backed_off, entry.first_probe + patience_));
  }
  return now >= earliest && (now - last_heard_ >= kQuiet ||
                             newest_stamp_ > entry.cancel_sent.value_or(0) + kStampSlack);
}

void StepQueue::give_up_on_lost_events(Instant now) {
  std::erase_if(awaiting_, [&](const std::string& pod) {
    const Entry& entry = entries_.at(pod);
    if (!event_is_lost(entry, now)) return false;
    // While the controller is heard from, a lost Event is worth another try.
    const bool silent =
        entry.probes > 0 && now - std::max(entry.first_probe, last_heard_) >= patience_;
    if (silent || entry.probes >= kMostProbesOfOnePod) {
      due_.emplace(now, Task{pod, Step::kGiveUp});
    } else {
      to_probe_.emplace(entry.deadline, pod);
    }
    return true;
  });
}

}  // namespace reprieve
