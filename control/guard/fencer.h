// Puts `out-of-service` on the nodes that `guard.fenceOn` proves to be off, and takes it off again.
#pragma once

#include "control/guard/auto_pauser.h"
#include "control/guard/fencing.h"

namespace reprieve {

// It has no thread or timer of its own. It takes `mutex`, which is the cache's, as it needs it, and
// never holds it over a call of the API.
class Fencer final : private ClusterCache::Listener {
 public:
  Fencer(Api& api, ClusterCache& cache, std::mutex& mutex, AutoPauser& pauser,
         const OutageHooks& hooks, std::stop_token stop = {});
  ~Fencer() override;

  // Call it about once a second. It sends nothing unless some node may need it.
  void step();

 private:
  void node_changed(const std::string& name) override;
  std::map<std::string, FenceStep> candidates();
  NodeRef confirmed(const std::string& name, FenceStep step);
  std::optional<StoredNode> unchanged(const NodeRef& node);
  void fence(const std::string& name);
  void unfence(const std::string& name);

  Api& api_;
  ClusterCache& cache_;
  std::mutex& mutex_;
  AutoPauser& pauser_;
  const OutageHooks& hooks_;
  const std::stop_token stop_;
  Attempts attempt_;

  // Under the mutex, though only `step` writes the policy.
  std::shared_ptr<const Policy> policy_;
  std::map<std::string, FenceStep> candidates_;

  Pauses pauses_;
  Time pauses_read_ = 0;
  std::set<std::string> with_volumes_;
  Time volumes_read_ = 0;
  std::set<std::string> audited_;
};

}  // namespace reprieve
