// Keeps the verdict on each pod of a tainted node up to date, and reports refusals and evictions.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "control/cache/leader_view.h"
#include "control/guard/guard_event.h"
#include "control/guard/guard_loop.h"
#include "control/runtime/workers.h"
#include "policy/guard/verdict.h"

namespace reprieve {

// Writes what policy/guard/verdict.h asks for: the proof, the reset of DisruptionTarget, and
// nudges.

// A part of GuardLoop.
class PodKeeper {
 public:
  using Id = PodStore::Id;
  static constexpr double kWritesPerSecond = 50;

  PodKeeper(LeaderView& leader, const Report& report) : leader_(leader), report_(report) {}

  // What a pod that was looked at needs.
  void file(Id id, const Upkeep& upkeep);
  void forget(Id id);
  // Starts the writes that the rate allows. The view must be current.
  void step(Clock::time_point now);

 private:
  // A write of conditions comes before any nudge: Kubernetes resets DisruptionTarget after two
  // minutes, and the proof must be written before that.
  struct Turn {
    bool nudges = false;
    Time from = 0;
    Id id = 0;
    auto operator<=>(const Turn&) const = default;
  };
  struct Notes {
    Turn turn;
    Time rests_until = 0;  // After a write, so that the watch can bring it.
    Time next_nudge = 0;
    uint8_t nudges = 0;
    uint8_t failures = 0;
  };

  std::optional<Id> next_due(Time now);
  void write(Id id);
  void written(Id id, const LivePod& pod, bool nudges, const ApiError* failure);

  LeaderView& leader_;
  const Report& report_;
  std::unordered_map<Id, Notes> notes_;
  std::set<Turn> turns_;
  RateLimit rate_;
  std::map<std::string, size_t> under_way_;  // By namespace.
};

class DuePods : public GuardTask {
 public:
  using Id = PodStore::Id;
  using GuardTask::GuardTask;

 protected:
  // Looks at some of the pods whose verdict may have changed. True if there are more.
  bool look();
  // Judges one pod now. Nothing unless it is to go.
  std::optional<Eviction> look_at(Id id);

  // If the pod went during a try that deleted nothing, the controller got there first.
  void eviction_ended(const Eviction& eviction);
  EvictionQueue queue_;
  PodKeeper keeper_{leader_, report_};

 private:
  // The parts of the view whose changes the cache does not tell of.
  struct Inputs {
    uint64_t pauses = 0;
    ControllerManager manager;
    bool every_node_is_down = false;
    bool operator==(const Inputs&) const = default;
  };

  void pod_changed(Id id, const LivePod& pod) override;
  void pod_deleted(Id id) override;
  void pod_orphaned(Id id, const Node& node) override;
  void pod_affected(Id id) override;

  void pod_left(Id id, LivePod pod);
  void note_refusal(Id id, const LivePod& pod, const Verdict& found);
  void note_audited(Id id, const LivePod& pod, const ClusterView& view);

  const Time term_began_ = leader_.api.now();
  std::shared_ptr<const Policy> policy_;
  Inputs inputs_;
  std::vector<bool> alive_;
  // The pods that have a mark or a proof, each with the last try that was told of.
  std::unordered_map<Id, Time> tried_;
  std::set<std::string> left_mid_try_;  // The uids of pods that went while the evictor tried.
  std::set<Id> audited_;                // Pods in audit mode that were told of.
};

}  // namespace reprieve
