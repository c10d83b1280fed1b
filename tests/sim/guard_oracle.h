// With the guard on, no pod goes early, under a pause or from a node that has recovered.
#pragma once

#include "tests/sim/guard_clock.h"

namespace reprieve::sim {

class GuardOracle {
 public:
  GuardOracle(Scene& scene, const ApiServer& server, const TimesOracle& times,
              const GuardClock& clock)
      : scene_(scene), server_(server), times_(times), clock_(clock) {}

  // `lagging` is whether the leader's watches have yet to bring something.
  void deleting(const StoredPod& pod, const Sender& sender, bool lagging);

 private:
  bool is_evicted_by_taint(const StoredPod& pod) const;
  void check_gate(const StoredPod& pod);
  void check_evictor(const StoredPod& pod, bool lagging);

  Scene& scene_;
  const ApiServer& server_;
  const TimesOracle& times_;
  const GuardClock& clock_;
};

}  // namespace reprieve::sim
