#include "kube/objects/pod_details.h"

namespace reprieve {

PodDetails read_pod_details(Json pod) {
  PodDetails details;
  pod["metadata"]["managedFields"].each([&](Json manager) {
    if (manager["manager"].text() != "reprieve") return;
    // The API server stores any JSON as a manager's fields.
    Json owned = manager["fieldsV1"];
    for (const char* step : {"f:metadata", "f:annotations"})
      owned = owned.is_object() ? owned[step] : Json();
    if (!owned.is_object()) return;
    details.plugin_wrote_hold = owned["f:reprieve/evict"].is_object();
    details.plugin_wrote_time = owned["f:reprieve/evict-after"].is_object();
  });
  return details;
}

}  // namespace reprieve
