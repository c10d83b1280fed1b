// Puts `out-of-service` on the nodes that `guard.fenceOn` proves to be off, and takes it off again.

#include <map>
#include <set>

#include "control/cache/stored_nodes.h"
#include "control/guard/guard_loop.h"
#include "control/guard/resource_calls.h"
#include "kube/client/list.h"

namespace reprieve {
namespace {

constexpr Time kBetweenListsOfVolumes = 5;

// The nodes that have a VolumeAttachment.
std::set<std::string> nodes_with_volumes(Api& api, const Call& terms) {
  std::set<std::string> nodes;
  list(api, {.path = "/apis/storage.k8s.io/v1/volumeattachments", .stop = terms.stop},
       [&](Json attachment) { nodes.insert(attachment["spec"]["nodeName"].string()); });
  return nodes;
}

// It sends nothing unless some node may need it.
class Fencer final : public GuardTask {
 public:
  using GuardTask::GuardTask;

  void step(Clock::time_point /*now*/) override {
    const ClusterView& view = leader_.current();
    if (take_new_policy(view)) {
      for (const auto& [name, node] : cache().nodes()) node_changed(name);
    }
    if (!cache().is_current()) return;
    const bool audits = policy_->defaults.mode == Mode::kAudit;
    std::vector<NodeRef> recovered;
    for (auto& [name, candidate] : candidates_) {
      const NodeRef node = cache().node(name);
      const bool fences = fence_of(*node) == nullptr;
      const bool busy = fences
                            ? !writes_.has_room_for("node " + name) || (audits && candidate.audited)
                            : !volumes_poll_.is_due();
      if (busy || view.now < candidate.next_try) continue;
      // A machine that was NotReady when it went off says so until it is marked as silent.
      const NodeView& nodes = cache().node_view();
      const bool lease_allows = fences ? nodes.is_dead(*node, view.now)
                                       : !node->has_failed() || nodes.is_heard(name, view.now);
      const bool allowed = lease_allows && fence_step(*node, policy_->guard, pods_on(name),
                                                      *view.pauses, view.now) != FenceStep::kNone;
      const auto pauses_read = pauses_.just_read();
      if (allowed && fences && !pauses_read) return pauses_.read_soon();
      candidate.next_try = view.now + 1;
      if (allowed && fences) fence(node, *pauses_read, audits);
      if (allowed && !fences) recovered.push_back(node);
    }
    if (!recovered.empty()) unfence(std::move(recovered));
  }

 private:
  // A node that needs a step as far as the Node object shows.
  struct Candidate {
    Time next_try = 0;
    bool audited = false;
  };

  void node_changed(const std::string& name) override {
    const NodeRef node = cache().node(name);
    if (node && policy_ && fence_step(*node, policy_->guard, {}, {}, 0) != FenceStep::kNone) {
      candidates_.try_emplace(name);
    } else {
      candidates_.erase(name);
    }
  }

  void fence(const NodeRef& node, Time pauses_read, bool audits) {
    const std::string why = "it has the taint " + proof_of_shutdown(*node, policy_->guard)->key;
    const std::string lease = cache().node_view().version_of(node->name);
    const auto write = [node, audits, pauses_read, lease](Api& api, const Call& terms) {
      auto stored = read_stored_node(api, node->name, terms.stop);
      if (!stored || stored->node != *node || !lease_is_still(api, node->name, lease, terms.stop))
        return false;
      if (api.now() > pauses_read + kPausesStayFresh) throw ApiError(0, kApiIsTooSlow);
      stored->node.taints.push_back(fence_taint(kFencedByGuard, api.now()));
      return audits || write_taints(api, *stored, terms.stop);
    };
    writes_.start("node " + node->name, write, [this, name = node->name, why, audits](bool fenced) {
      if (!fenced) return;
      if (candidates_.contains(name)) candidates_.at(name).audited = audits;
      report_(audits ? GuardEvent::audited("fenceOn", "node", name, why)
                     : GuardEvent::about("fenced", "node", name, why, &kFencedNodes));
    });
  }

  // This runs in every mode, and after `fenceOn` has left the policy, since nothing else would take
  // the fence off.
  void unfence(std::vector<NodeRef> nodes) {
    volumes_poll_.step(
        nodes_with_volumes,
        [this, nodes = std::move(nodes)](const auto& with_volumes, const ApiError* failure, Time) {
          const bool listed = leader_.troubles.note(LeaderTask::kFence, "volumes", failure);
          bool waits = !listed;
          for (const NodeRef& node : nodes) {
            waits = waits || with_volumes.contains(node->name);
            if (listed && !with_volumes.contains(node->name)) take_fence_off(node);
          }
          return leader_.api.now() + (waits ? kBetweenListsOfVolumes : 1);
        });
  }

  void take_fence_off(const NodeRef& node) {
    const auto edit = [node](Node& stored) {
      if (stored == *node) std::erase(stored.taints, *fence_of(*node));
    };
    const auto write = [node, edit](Api& api, const Call& terms) {
      return edit_taints(api, node->name, edit, terms.stop);
    };
    writes_.start("node " + node->name, write, [this, node](bool unfenced) {
      const char* why = "its kubelet is heard again, and its pods and volumes have gone";
      if (unfenced) report_(GuardEvent::about("unfenced", "node", node->name, why));
    });
  }

  std::map<std::string, Candidate> candidates_;
  Calls writes_{leader_, LeaderTask::kFence, 16};
  Poll volumes_poll_ = leader_.poll();
};

}  // namespace

std::unique_ptr<GuardTask> make_fencer(GuardTask::Shared& shared) {
  return std::make_unique<Fencer>(shared);
}

}  // namespace reprieve
