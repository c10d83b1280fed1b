#include "server/leading.h"

#include <fmt/format.h>

#include "control/cache/watched_cluster.h"
#include "control/move/reconciler.h"
#include "kube/client/lease.h"
#include "server/census_metrics.h"
#include "server/guarding.h"
#include "server/latest.h"
#include "server/log.h"
#include "server/outage_metrics.h"

namespace reprieve {
namespace {

ReconcilerHooks reconciler_hooks(Metrics& metrics) {
  return {.finished =
              [&metrics](const Outcome& outcome) {
                const bool changed = outcome.result == Outcome::Result::kChanged;
                metrics.reconciled(changed);
                (changed ? log_info : log_warning)(
                    changed ? "reconciled" : "not reconciled",
                    {{"pod", outcome.pod.key()},
                     {"deadline", outcome.new_deadline ? format_time(*outcome.new_deadline) : ""},
                     {"note", outcome.note}});
              },
          .trouble =
              [](std::string_view error) {
                log_warning("reconciler", {{"error", error}});
              }};
}

void tell_leaders_trouble(std::string_view error) { log_warning("leader", {{"error", error}}); }

void tell_of_failing_task(LeaderTask task, std::string_view error) {
  log_warning("guard", {{"task", name_of(task)}, {"error", error}});
}

// What one replica keeps from term to term.
struct Replica {
  Api& api;
  const ObjectName lease;
  const LeaderOptions options;
  const PolicySource& policy;
  Metrics& metrics;
  const std::unique_ptr<GuardMetrics> guard_metrics =
      options.guard ? std::make_unique<GuardMetrics>(metrics) : nullptr;
  Latest<const std::string> trouble;
  // As in ClusterView.
  std::atomic<Time> last_led = 0;
  std::atomic<Time> unled_until = 0;
};

// One term as the leader. The watches are its last member, so they run only while all their
// listeners exist.
class LeaderLoop {
 public:
  LeaderLoop(Replica& replica, const std::stop_token& term)
      : replica_(replica),
        workers_(term),
        cache_(replica.api),
        troubles_(replica.api, tell_of_failing_task),
        view_(replica.api, cache_, workers_, troubles_, replica.options,
              [&policy = replica.policy] { return policy.current(); }),
        census_(cache_, replica.metrics, replica.policy.features().reconciler),
        outage_metrics_(cache_, replica.metrics),
        guard_(replica.guard_metrics ? std::make_unique<Guarding>(view_, *replica.guard_metrics)
                                     : nullptr),
        reconciler_(
            replica.policy.features().reconciler
                ? std::make_unique<Reconciler>(view_, mutex_, reconciler_hooks(replica.metrics))
                : nullptr),
        watches_(replica.api, cache_, mutex_, tell_leaders_trouble) {
    log_info("leading", {{"lease", replica.lease.text()}});
    replica.metrics.leading(true);
    const std::lock_guard lock(mutex_);
    view_.current().last_led = replica.last_led;
    view_.current().unled_until = replica.unled_until;
  }

  ~LeaderLoop() {
    replica_.trouble.set(std::make_shared<const std::string>());
    replica_.metrics.leading(false);
    log_info("no longer leading", {{"lease", replica_.lease.text()}});
  }

  void run() {
    while (!workers_.stop().stop_requested()) {
      if (!take_turn()) workers_.wait(std::chrono::milliseconds(50));
    }
  }

 private:
  // True if there is more to do at once.
  bool take_turn() {
    const std::lock_guard lock(mutex_);
    workers_.finish_calls();
    view_.step();
    const bool guard_has_more = guard_ && guard_->step();
    const bool reconciler_has_more = reconciler_ && reconciler_->step();
    if (std::exchange(stale_, cache_.may_be_stale()) != cache_.may_be_stale())
      replica_.metrics.view_is_stale(stale_);
    if (const Time now = replica_.api.now(); std::exchange(published_, now) != now) publish();
    return guard_has_more || reconciler_has_more;
  }

  void publish() {
    constexpr size_t kLongestError = 300;
    if (cache_.complete()) census_.publish();
    outage_metrics_.publish(published_);
    if (!guard_) return;
    const auto failing = troubles_.current();
    replica_.guard_metrics->failing(failing);
    std::string text;
    for (const auto& [task, error] : failing) {
      text += fmt::format("{}[{}] {}", text.empty() ? "" : "; ", name_of(task),
                          printable(error, kLongestError));
    }
    replica_.trouble.set(std::make_shared<const std::string>(std::move(text)));
  }

  Replica& replica_;
  bool stale_ = true;
  Time published_ = 0;
  FairMutex mutex_;
  WorkerThreads workers_;
  ClusterCache cache_;
  Troubles troubles_;
  LeaderView view_;
  CensusMetrics census_;
  OutageMetrics outage_metrics_;
  const std::unique_ptr<Guarding> guard_;
  const std::unique_ptr<Reconciler> reconciler_;
  const WatchedCluster watches_;
};

}  // namespace

std::jthread lead_when_elected(Api& api, const ObjectName& lease, const LeaderOptions& options,
                               const PolicySource& policy, Metrics& metrics) {
  metrics.leading(false);
  const std::shared_ptr<Replica> replica(new Replica{api, lease, options, policy, metrics});
  replica->trouble.set(std::make_shared<const std::string>());
  return std::jthread([replica](const std::stop_token& stop) {
    const Leadership leadership{
        .lead = [&](const std::stop_token& term) { LeaderLoop(*replica, term).run(); },
        .trouble = tell_leaders_trouble,
        .note = [&] { return *replica->trouble.get(); },
        .last_led =
            [&](Time renewed) {
              // A replica that is alive takes over in under 20 s.
              constexpr Time kLongestHandover = 60;
              const Time now = replica->api.now();
              replica->last_led = renewed;
              if (renewed != 0 && now > renewed + kLongestHandover) replica->unled_until = now;
            }};
    run_while_leader(replica->api, replica->lease, leadership, stop);
  });
}

}  // namespace reprieve
