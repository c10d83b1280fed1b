// The leader's real SpareKeeper in the cluster of spare_cluster.h, with its calls and its watches.
#pragma once

#include "control/guard/guard_loop.h"
#include "tests/sim/connection.h"
#include "tests/sim/spare_cluster.h"

namespace reprieve::sim::spares {

// What outlasts a leader.
struct Stage {
  Scene& scene;
  Cluster& cluster;
  std::shared_ptr<const Policy> policy;
  bool may_patch_nodes = true;
  std::optional<Ambush> ambush;
  int writes = 0;
  std::optional<int> killed_after_write;
  // Is given each pod that the leader writes, as it was and as it is.
  std::function<void(const Replica&, const Replica&)> written;
};

// It makes its workers' calls one after another, between the turns of its loop.
class SpareLeader : private Api, private Workers {
 public:
  using Resource = ClusterCache::Resource;
  explicit SpareLeader(Stage& stage);

  // All that it does in one second. Throws Killed.
  void run();
  void watched(Resource resource, std::string object, bool deleted = false);
  // That watch brings nothing until then, and the leader does not notice.
  void lag_until(Resource resource, Time time) { watch(resource).lags_until = time; }

 private:
  struct Watch {
    std::deque<std::pair<std::string, bool>> backlog;
    Time lags_until = 0;
  };
  Watch& watch(Resource resource) { return watches_.at(static_cast<size_t>(resource)); }
  void follow_watches();

  Answer send(const Call& call) override;
  Time now() const override { return stage_.scene.now; }
  std::string route(const Call& call);
  std::string read_owner(std::string_view name) const;
  std::string write_pod(Replica& pod, const Call& call);
  std::string write_node(Machine& machine, const Call& call);
  void start(std::function<void()> call, Done done) override;
  std::stop_token stop() const override { return {}; }

  Stage& stage_;
  Cluster& cluster_;
  JsonParser parser_;
  std::array<Watch, 4> watches_;
  std::deque<std::pair<std::function<void()>, Done>> calls_;
  ClusterCache cache_{*this};
  Troubles troubles_{*this,
                     [this](auto, std::string_view error) { stage_.scene.say("    {}", error); }};
  LeaderView view_;
  const Report report_;
  GuardTask::Shared shared_{view_, report_};
  const std::unique_ptr<GuardTask> keeper_ = make_spare_keeper(shared_);
};

}  // namespace reprieve::sim::spares
