// Whether a node's kubelet is alive, by whether its Lease changes. The dates in the Lease are no
// guide, since they come from the node's own clock.
#pragma once

#include <mutex>
#include <unordered_map>

#include "kube/client/api.h"

namespace reprieve {

// Any thread may call.
class KubeletLeases {
 public:
  enum class Sign : uint8_t {
    kLapsed,   // It has not changed for its whole duration, or there is none.
    kRenewed,  // A kubelet that is not Ready renews it too.
    kUnsure,   // Ask again in a while.
  };

  // `terms` gives the timeout, the attempts and the stop. Throws ApiError and InputError.
  Sign read(Api& api, const std::string& node, Call terms = {});

 private:
  struct Seen {
    std::string version;
    Time since = 0;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Seen> seen_;
};

}  // namespace reprieve
