// Reprieve's processes, on the real classes: a command of the plugin, and the leader.
#pragma once

#include "control/guard/guard_loop.h"
#include "control/retime/reconciler.h"
#include "control/retime/retimer.h"
#include "report/write_planner.h"
#include "tests/sim/connection.h"

namespace reprieve::sim {

// What a process runs in.
struct Host {
  Scene& scene;
  ApiServer& server;
  std::optional<Ambush>& ambush;
  std::function<void(const Outcome&)> reported;
};

// Its calls throw Killed. It is its own workers, and takes its retimer's steps one at a time.
class Process : protected Workers {
 public:
  Process(const Host& host, Sender sender);
  Process(const Process&) = delete;

  void heard(const std::string& pod, Time stamp) { driven_->heard(pod, stamp); }
  bool busy() const { return driven_->is_busy(); }

 protected:
  using Queued = std::deque<std::pair<std::function<void()>, Done>>;

  // The world gives this retimer its Events, so it needs no watch.
  void drive(Retimer& retimer);
  // Takes one of the retimer's steps, if any is due. All in `calls_` must be the retimer's.
  bool take_step();
  void report(const Outcome& outcome);

  const Host& host_;
  Connection api_;
  Queued calls_;

 private:
  void start(std::function<void()> call, Done done) override;
  std::stop_token stop() const override { return {}; }
  Clock::time_point instant() const override { return host_.scene.instant(); }

  Retimer* driven_ = nullptr;
  Queued steps_;
};

// `hold`, `release`, `set`, `sync` or `undo`, as the sender's intent says.
class Command : public Process {
 public:
  // For one pod, or for all.
  Command(const Host& host, const Sender& sender, std::optional<size_t> slot);

  bool step();
  // Ctrl-C.
  void interrupt() { retimer_.wind_down(); }

 private:
  const WritePlanner planner_;
  Retimer retimer_{api_, *this, {.finished = [this](const Outcome& each) { report(each); }}};
};

// What `schedule` and `explain` show.
std::optional<Deadline> deadline_shown(const Host& host, const StoredPod& pod);

// It makes its workers' calls one after another, between the turns of its loop.
class Leader : public Process {
 public:
  explicit Leader(const Host& host);

  bool step();
  // A change of a pod's conditions alone is no news.
  void watched(ClusterCache::Resource resource, std::string object, bool deleted,
               bool is_news = true);
  // Until then that watch brings nothing. If it `breaks`, the leader knows, and lists again after.
  void lag_until(ClusterCache::Resource resource, Time time, bool breaks);
  void catch_up();
  bool lagging() const;
  // Whether a change would reach it at once.
  bool is_watching() const;
  bool follows_leases() const;
  // Whether an ambush has come since the last call.
  bool was_ambushed() { return std::exchange(api_.ambushed, false); }

  std::optional<Deadline> deadline_of(const LivePod& pod);
  // Whether the pod has an Event, and a gauge counts it, that say why it stays.
  bool has_told_of(int uid) const;

 private:
  struct Watch {
    std::deque<std::pair<std::string, bool>> backlog;
    Time lags_until = 0;
    bool must_list = true;
    bool has_news = false;
  };

  bool make_calls();
  void note(const GuardEvent& event);
  void bring_leases();
  void fill(ClusterCache::Resource resource);
  void follow_watch(ClusterCache::Resource resource);
  Watch& watch(ClusterCache::Resource resource) {
    return watches_.at(static_cast<size_t>(resource));
  }

  std::array<Watch, 4> watches_;
  std::array<Time, kNodeCount> leases_brought_{};
  ClusterCache cache_{api_};
  std::multimap<Time, std::function<void()>> results_;
  Troubles troubles_{api_, [](auto, auto) {}};
  LeaderView view_;
  FairMutex mutex_;
  Reconciler reconciler_{view_, mutex_, [this](const Outcome& each) { report(each); }};
  std::set<std::string> told_;
  int pauses_version_ = 0;
  const Report report_ = [this](const GuardEvent& event) { note(event); };
  std::optional<GuardLoop> guard_;
};

}  // namespace reprieve::sim
