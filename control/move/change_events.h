// The Events that a command leaves on the pods that it has changed.
#pragma once

#include <mutex>

#include "control/move/pod_change.h"
#include "control/runtime/pod_event.h"
#include "policy/change/change_record.h"

namespace reprieve {

PodEvent change_event(const LivePod& pod, const ChangeRecord& record);
// The reconciler's, for a pod that it has changed. Throws ApiError.
void leave_event(Api& api, const Outcome& outcome, const std::stop_token& stop);

// They are written after the last pod, so that none takes a change's turn at the API server.
class ChangeEvents {
 public:
  // Any thread may call. An outcome with no write leaves none.
  void add(const LastChange& change, const Outcome& outcome);

  struct Failures {
    size_t count = 0;
    std::string first_cause;
  };
  // Gives up after a run of failures, as when the right is missing.
  Failures write(Api& api, int parallel) const;

 private:
  std::mutex mutex_;
  std::vector<PodEvent> events_;
};

}  // namespace reprieve
