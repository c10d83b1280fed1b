// Lets only so many threads do something at once.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/io.h"

namespace reprieve {

// GCC 12's std::counting_semaphore can miss a wake-up.
class Places {
  struct GiveBack {
    void operator()(Places* places) const {
      const std::lock_guard lock(places->mutex_);
      ++places->free_;
      places->freed_.notify_one();
    }
  };

 public:
  // It is given back when it goes out of scope.
  using Place = std::unique_ptr<Places, GiveBack>;

  explicit Places(size_t count) : free_(count) {}

  // Null if none was free by the deadline.
  Place take(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (!freed_.wait_until(lock, deadline, [&] { return free_ > 0; })) return nullptr;
    --free_;
    return Place(this);
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t free_;
};

}  // namespace reprieve
