// A value that one thread replaces and many read.
#pragma once

#include <memory>
#include <mutex>

namespace reprieve {

template <typename T>
class Latest {
 public:
  std::shared_ptr<T> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  void set(std::shared_ptr<T> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<T> value_;
};

}  // namespace reprieve
