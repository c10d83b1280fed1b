// Writing Events about pods. It throws ApiError.
#pragma once

#include "control/runtime/event_queue.h"

namespace reprieve {

// One that is there already is no error. With no occasion, each call makes a new one.
void write_event(Api& api, const PodEvent& event, const std::stop_token& stop,
                 std::string_view type = "Normal");

}  // namespace reprieve
