// Leaves Events on pods from a thread of its own, so that nothing waits for one.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "control/runtime/pod_event.h"

namespace reprieve {

class EventQueue {
 public:
  EventQueue(Api& api, std::function<void(std::string_view)> trouble);

  // Any thread may call. Past a backlog of 10,000 the Event is dropped.
  void add(PodEvent event);

 private:
  void write_all(const std::stop_token& stop);

  Api& api_;
  const std::function<void(std::string_view)> trouble_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<PodEvent> backlog_;
  std::jthread thread_;
};

}  // namespace reprieve
