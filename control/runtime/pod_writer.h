// One conditional write to a live pod.
#pragma once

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

}  // namespace reprieve
