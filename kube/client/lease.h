// Leader election by a coordination.k8s.io Lease.
#pragma once

#include "kube/client/api.h"

namespace reprieve {

// client-go's defaults.
struct LeaseTimes {
  // Others wait this long after they last saw the Lease change.
  std::chrono::seconds duration{15};
  // From the sending of the last renewal that was stored: a retry period and the renew deadline.
  // What is left of `duration` is the time that the leader has to stop.
  Clock::duration term = std::chrono::seconds(12);
  Clock::duration request = std::chrono::seconds(5);
  Clock::duration retry = std::chrono::seconds(2);
};

// The Lease's annotation that says what its holder is failing to do.
inline constexpr const char* kLeaderTroubleAnnotation = "reprieve/trouble";

struct Leadership {
  // Called each time that this process wins the Lease. The token is stopped before another process
  // can take over. If it throws, the term ends and the Lease is given up.
  std::function<void(const std::stop_token&)> lead;
  std::function<void(std::string_view)> trouble;
  // Asked at each renewal for the annotation's value. Empty leaves it out.
  std::function<std::string()> note = [] { return std::string(); };
  // Called before each `lead`, with when any holder last renewed the Lease. 0 if none has.
  std::function<void(Time)> last_led = [](Time) {};
};

// Runs until `stop`, and then gives the Lease up, so that the next leader starts at once.
void run_while_leader(Api& api, const ObjectName& lease, const Leadership& leadership,
                      const std::stop_token& stop, const LeaseTimes& times = {});

}  // namespace reprieve
