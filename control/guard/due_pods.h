// Keeps the verdict on each pod of a tainted node up to date, and reports refusals and evictions.
#pragma once

#include <set>
#include <unordered_map>

#include "control/guard/guard_loop.h"
#include "control/guard/pod_keeper.h"

namespace reprieve {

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
