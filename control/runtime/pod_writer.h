// One conditional write to a live pod.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "kube/client/api.h"
#include "policy/model/pod.h"

namespace reprieve {

struct Written {
  enum class Kind {
    kYes,
    kEdited,  // Or replaced by a pod of the same name. Nothing was written.
    kGone,
  };
  Kind kind = Kind::kYes;
  std::vector<std::string> warnings;
};

// Leaves `pod` as the API server has it now. A change that Reprieve does not care about, such as
// one of the status, is written over. Throws ApiError and InputError.
Written write_pod(Api& api, LivePod& pod, const EvictionSettings& next, bool dry_run,
                  const std::stop_token& stop);

// The same for a nudge. `ns` may be null.
Written write_nudge(Api& api, LivePod& pod, const Namespace* ns, bool dry_run,
                    const std::stop_token& stop);

// An Event about a pod or its node, and the one call that writes it.
struct PodEvent {
  ObjectName pod;  // With no namespace, it is a Node.
  std::string uid;
  std::string reason;
  std::string message;
  // Part of its name, so that a pod gets one Event for each occasion, however many replicas tell of
  // it. If it is empty, each write makes a new one.
  std::string occasion;
  std::string_view type = "Normal";
};

// It is no error if the Event exists already. Throws ApiError.
void write_event(Api& api, const PodEvent& event, const std::stop_token& stop);

// Leaves Events on pods from a thread of its own, so that nothing waits for one.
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
