#include "control/runtime/event_queue.h"

namespace reprieve {

EventQueue::EventQueue(Api& api, std::function<void(std::string_view)> trouble)
    : api_(api),
      trouble_(std::move(trouble)),
      thread_([this](const std::stop_token& stop) { write_all(stop); }) {}

void EventQueue::add(PodEvent event) {
  constexpr size_t kLongestBacklog = 10'000;
  const std::lock_guard lock(mutex_);
  if (backlog_.size() < kLongestBacklog) backlog_.push_back(std::move(event));
  added_.notify_one();
}

void EventQueue::write_all(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !backlog_.empty(); })) return;
    const PodEvent event = std::move(backlog_.front());
    backlog_.pop_front();
    lock.unlock();
    try {
      write_event(api_, event, stop);
    } catch (const std::exception& error) {
      if (!stop.stop_requested())
        trouble_("no Event for " + event.pod.text() + ": " + error.what());
    }
  }
}

}  // namespace reprieve
