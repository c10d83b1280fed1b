// Writing Events about pods. Both throw ApiError.
#pragma once

#include "control/move/event_queue.h"
#include "control/move/pod_change.h"

namespace reprieve {

// One that is there already is no error. With no occasion, each call makes a new one.
void write_event(Api& api, const PodEvent& event, const std::stop_token& stop,
                 std::string_view type = "Normal");

// The reconciler's, for a pod that it has changed.
void leave_event(Api& api, const Outcome& outcome, const std::stop_token& stop);

}  // namespace reprieve
