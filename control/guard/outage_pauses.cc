#include "control/guard/outage_pauses.h"

#include <algorithm>

namespace reprieve {

void OutagePauses::outage_changed(const OutageRef& record, bool /*urgent*/) {
  std::string& name = open_[record->node];
  if (!record->ended && std::exchange(name, record->name) != record->name)
    to_look_at_.insert(record->node);
  if (record->ended && (name.empty() || name == record->name)) open_.erase(record->node);
}

void OutagePauses::step() {
  constexpr int kNodesInOneTurn = 20;
  if (!cache().complete()) return;
  if (const uint64_t revision = pauses_.revision();
      std::exchange(revision_, revision) != revision) {
    for (const auto& [node, name] : open_) to_look_at_.insert(node);
  }
  for (int i = 0; i < kNodesInOneTurn && !to_look_at_.empty(); ++i)
    look_at(to_look_at_.extract(to_look_at_.begin()).value());
}

void OutagePauses::look_at(const std::string& node) {
  const ClusterView& view = leader_.current();
  if (std::ranges::none_of(*view.pauses, [&](auto& pause) { return pause.in_force(view.now); }))
    return;
  const NodeRef its_node = cache().node(node);
  for (const PodStore::Id id : cache().pods_on(node)) {
    const LivePod pod = cache().pods().get(id);
    const Pause* pause = view.pause_at(view.now, pod, its_node.get());
    if (pause != nullptr && pod.is_running()) cache().outages().note_pause(node, pause->name);
  }
}

}  // namespace reprieve
