// Reprieve's processes, on the real cores: a command of the plugin, and the leader.
#pragma once

#include "control/guard/evictor.h"
#include "control/guard/fencer.h"
#include "control/move/mover_core.h"
#include "control/move/reconciler_core.h"
#include "tests/sim/connection.h"

namespace reprieve::sim {

// What a process runs in.
struct Host {
  Scene& scene;
  ApiServer& server;
  std::optional<Ambush>& ambush;
  std::function<void(const Outcome&)> reported;
};

// Its calls throw Killed.
class Process {
 public:
  Process(const Host& host, Sender sender);
  Process(const Process&) = delete;
  virtual ~Process() = default;

  // Takes one step if any is due.
  virtual bool step();
  void heard(const std::string& pod, Time stamp) {
    mover_.heard(pod, stamp, host_.scene.instant());
  }
  virtual bool busy() const { return !mover_.empty(); }

 protected:
  virtual void finished(const Outcome&) {}
  void fill(ClusterCache& cache, ClusterCache::Resource resource);

  const Host& host_;
  Connection api_;
  MoverCore mover_{std::chrono::seconds(20)};

 private:
  RecentNodes nodes_{api_};
  const ChangeContext context_;
};

// `hold`, `release`, `set`, `sync` or `undo`, as the sender's intent says.
class Command : public Process {
 public:
  // For one pod, or for all.
  Command(const Host& host, const Sender& sender, std::optional<size_t> slot);

  // Ctrl-C.
  void interrupt();
  bool busy() const override { return interrupted_ ? mover_.has_restores() : Process::busy(); }

 private:
  Plan plan(const LivePod& pod, const NodeRef& node) const;

  bool interrupted_ = false;
  ClusterCache selection_{api_};
  const std::shared_ptr<const Policy> policy_;
};

class Leader : public Process {
 public:
  explicit Leader(const Host& host);

  bool step() override;
  void watched(ClusterCache::Resource resource, std::string object, bool deleted);
  // Until then that watch brings nothing. If it `breaks`, the leader knows, and lists again after.
  void lag_until(ClusterCache::Resource resource, Time time, bool breaks);
  void catch_up();
  bool lagging() const;
  const ClusterCache& cache() const { return cache_; }

 private:
  struct Watch {
    std::deque<std::pair<std::string, bool>> backlog;
    Time lags_until = 0;
    bool must_list = true;
  };

  void finished(const Outcome& outcome) override;
  void follow_watch(ClusterCache::Resource resource);
  Watch& watch(ClusterCache::Resource resource) {
    return watches_.at(static_cast<size_t>(resource));
  }

  std::array<Watch, 3> watches_;
  ClusterCache cache_{api_};
  const ReconcilerOptions options_;
  const ReconcilerHooks hooks_;
  std::optional<ReconcilerCore> reconciler_;
  std::mutex mutex_;
  const OutageHooks outage_hooks_{.policy = hooks_.policy};
  std::optional<AutoPauser> pauser_;
  std::optional<Fencer> fencer_;
  Time fencer_stepped_ = 0;
  const EvictorHooks evictor_hooks_{.policy = hooks_.policy,
                                    .owed = [this](std::span<const Pause> stored, Time now) {
                                      return pauser_->owed(stored, now);
                                    }};
  std::optional<Evictor> evictor_;
};

}  // namespace reprieve::sim
