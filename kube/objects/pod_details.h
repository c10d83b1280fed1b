// What only the commands need to know of a pod, and the server does not keep.
#pragma once

#include "base/json.h"

namespace reprieve {

struct PodDetails {
  // By managedFields: the plugin was the last to write that annotation.
  bool plugin_wrote_hold = false;
  bool plugin_wrote_time = false;

  bool operator==(const PodDetails&) const = default;
};

// Throws FieldError.
PodDetails read_pod_details(Json pod);

}  // namespace reprieve
