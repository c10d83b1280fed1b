// One simulated cluster, with Reprieve in it and the oracles looking on.
#pragma once

#include <list>

#include "tests/sim/bounds_oracle.h"
#include "tests/sim/guard_oracle.h"
#include "tests/sim/outage_oracle.h"
#include "tests/sim/processes.h"
#include "tests/sim/shadow_oracle.h"
#include "tests/sim/stranding_oracle.h"
#include "tests/sim/taint_oracle.h"

namespace reprieve::sim {

class World {
 public:
  World(const Setup& setup, std::string* trace, Tally* tally);
  World(const World&) = delete;

  Scene scene;
  ApiServer server{scene};
  ManagerState manager;
  EvictionController controller{scene, server, manager};
  std::optional<Ambush> ambush;
  std::list<Command> commands;
  std::optional<Leader> leader;
  Time leader_starts = kStart;
  // What each pod was made from, for `apply` and `replace`.
  std::array<StoredPod, kPodCount> manifests;

  void set_policy(const PolicySpec& policy);
  void start_command(const Sender& sender, std::optional<size_t> slot);
  void kill_leader();
  void lag_watch(ClusterCache::Resource resource, Seconds time, bool breaks);
  void delete_pause(const std::string& name);
  void stop_controller();
  void restart_controller();
  // The nodes, the Outages and the pods' conditions are about to go back to an older copy.
  void restoring();
  // Something has changed that the leader polls for.
  void wake_leader();

  // Lets everything that is due now happen.
  void settle();
  void wait(Seconds time);
  // Until the next pod that the guard must evict is long overdue, if that is within hours.
  void outlast_deadline();
  // Mends every fault, and checks that all comes to rest and can be put back.
  void finish();

 private:
  void written(const Write& write);
  void nudged(const Write& write);
  void pod_changed(const StoredPod* before, const StoredPod* after);
  void node_changed(const StoredNode& before, const StoredNode& after);
  void reported(const Outcome& outcome);
  bool delete_by_controller(size_t slot);
  void tidy_pods();
  bool step_processes();
  Time next_moment() const;
  bool leader_is_watching() const { return leader && leader->is_watching(); }
  void check_stranding();
  void check_deadlines();
  void check_interval(const StoredPod& stored, const LivePod& pod);
  void check_guards_deadline(const StoredPod& stored, const LivePod& pod);
  void check_status();

  void tidy_up(Intent::Kind kind);
  void check_finished(const StoredPod& pod);

  const Host host_{scene, server, ambush, [this](const Outcome& each) { reported(each); }};
  ShadowOracle shadow_{scene, server, manager};
  TimesOracle times_{scene, server};
  TimerOracle timers_{scene, server, controller, times_};
  BoundsOracle bounds_{scene, server, controller};
  GuardClock clock_{scene, server, timers_};
  GuardOracle guard_{scene, server, times_, clock_};
  StrandingOracle stranding_{scene, server, times_, bounds_, clock_, controller};
  OutageOracle outages_{scene, server, times_, clock_};
  TaintOracle taints_{scene, server};
  std::array<Time, kPodCount> asked_command_{};  // The deadline that was last compared.
  Time last_change_ = kStart;
  bool leader_has_records_ = false;
  bool was_watching_ = false;
  int writes_ = 0;
  int checked_version_ = 0;
};

}  // namespace reprieve::sim
