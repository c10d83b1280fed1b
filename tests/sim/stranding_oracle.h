// Never stranded: while a leader works, a pod that is past its deadline and under no pause either
// goes, or has an Event and a metric that say why it cannot. It may wait for Kubernetes only while
// that still has it in mind.
#pragma once

#include "tests/sim/bounds_oracle.h"
#include "tests/sim/guard_clock.h"

namespace reprieve::sim {

class StrandingOracle {
 public:
  StrandingOracle(Scene& scene, const ApiServer& server, const TimesOracle& times,
                  const BoundsOracle& bounds, const GuardClock& clock,
                  const EvictionController& controller)
      : scene_(scene),
        server_(server),
        times_(times),
        bounds_(bounds),
        clock_(clock),
        controller_(controller) {}

  // Something has happened that the leader may take a while to catch up with.
  void disturbed() { calm_since_ = scene_.now; }
  void written(const Write& write);
  void nudged(const StoredPod& pod);

  // Whenever a working leader has had its turn. `is_told_of` is for a pod's uid.
  void check(const std::function<bool(int uid)>& is_told_of);
  // When the next pod must have gone, for a run that wants to get there. kForever if none must.
  Time next_check() const;

 private:
  struct Notes {
    Time last_paused = 0;
    bool paused = false;
    Time untold_since = kForever;
    Time overdue_since = kForever;
    Time marked_since = kForever;  // And paused.
    int nudges = 0;
    Time next_nudge = 0;
    Time last_awaited = 0;  // When it was last Kubernetes' turn.
  };

  void check_mark(const StoredPod* pod, Notes& notes);
  Time due_by(const StoredPod& pod) const;
  bool has_obstacle(const StoredPod& pod, Time due) const;

  Scene& scene_;
  const ApiServer& server_;
  const TimesOracle& times_;
  const BoundsOracle& bounds_;
  const GuardClock& clock_;
  const EvictionController& controller_;
  std::array<Notes, kPodCount> pods_;
  Time calm_since_ = 0;
};

}  // namespace reprieve::sim
