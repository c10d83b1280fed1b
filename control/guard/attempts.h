// Calls of the API that a loop makes again within a second if they fail.
#pragma once

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <utility>

#include "kube/client/api.h"

namespace reprieve {

// An error is told once, and a conflict never. For one thread.
class Attempts {
 public:
  Attempts(std::function<void(std::string_view)> trouble, std::stop_token stop)
      : trouble_(std::move(trouble)), stop_(std::move(stop)) {}

  // False if it threw.
  bool operator()(const std::string& what, const std::function<void()>& call) {
    try {
      call();
      errors_.erase(what);
      return true;
    } catch (const std::runtime_error& error) {
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      if (stop_.stop_requested() || (refusal != nullptr && refusal->status() == 409)) return false;
      if (std::exchange(errors_[what], error.what()) != error.what())
        trouble_(what + ": " + error.what());
      return false;
    }
  }

 private:
  std::function<void(std::string_view)> trouble_;
  std::stop_token stop_;
  std::map<std::string, std::string> errors_;
};

}  // namespace reprieve
