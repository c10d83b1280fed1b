// The record that admission keeps of holds, releases, new times and undos.
#pragma once

#include "control/runtime/event_queue.h"
#include "server/review.h"

namespace reprieve {

class ChangeLog {
 public:
  // With no `events_api` it only logs.
  explicit ChangeLog(Api* events_api);

  // For each review that the validating hook has answered. Any thread may call, and none waits.
  void note(const Review& review, const AdmissionResult& result, Time now);

 private:
  std::optional<EventQueue> events_;
};

}  // namespace reprieve
