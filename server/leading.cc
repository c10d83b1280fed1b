#include "server/leading.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "control/cache/cluster_cache.h"
#include "control/guard/resource_calls.h"
#include "control/retime/change_events.h"
#include "control/retime/reconciler.h"
#include "control/runtime/pod_writer.h"
#include "kube/client/list.h"
#include "server/log.h"

namespace reprieve {
namespace {

void tell_of_change(const Outcome& outcome, Metrics& metrics, EventQueue& events) {
  using enum Outcome::Result;
  if (outcome.first_written != 0) events.add(reconciled_event(outcome));
  if (outcome.result == kAlready || outcome.result == kLeftAlone) return;
  const bool changed = outcome.result == kChanged;
  count_reconciled(metrics, changed);
  (changed ? log_info : log_warning)(
      changed ? "reconciled" : "not reconciled",
      {{"pod", outcome.pod.key()},
       {"deadline", outcome.new_deadline ? format_time(*outcome.new_deadline) : ""},
       {"note", outcome.note}});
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
  LeaderNotes notes;
};

// One term as the leader. The watches are its last members, so they run only while all their
// listeners exist.
class LeaderLoop {
 public:
  LeaderLoop(Replica& replica, const std::stop_token& term) : replica_(replica), workers_(term) {
    log_info("leading", {{"lease", replica.lease.text()}});
    show_leadership(replica.metrics, true, stale_);
    reconciler_.retimer().watch_events("");
    const std::lock_guard lock(mutex_);
    const auto [holds_back_until, last_led] = replica.notes.handover();
    view_.current().last_led = last_led;
    if (guard_) guard_->hold_back_until(holds_back_until);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the log gives nlohmann_json nothing to refuse.
  ~LeaderLoop() {
    replica_.notes.set("", {});
    show_leadership(replica_.metrics, false, false);
    log_info("no longer leading", {{"lease", replica_.lease.text()}});
  }

  void run() {
    while (!workers_.stop().stop_requested()) {
      if (!take_turn()) workers_.wait(std::chrono::milliseconds(50));
    }
  }

 private:
  void tell_of_guard(const GuardEvent& event) {
    log_at(static_cast<LogLevel>(event.level), event.what,
           std::vector<LogField>(event.fields.begin(), event.fields.end()));
    if (event.counter != nullptr) count_for_guard(replica_.metrics, *event.counter, event.code);
    if (event.on_pod) events_.add(*event.on_pod);
  }

  // This watch only says when to list the Pauses again, so an idle leader costs the API server
  // nothing. While the watch is broken, it says so every two seconds.
  std::jthread watch_pauses() {
    const auto ring = [this](const auto&...) {
      workers_.post([this] { guard_->pauses_changed(); });
    };
    return start_following(
        api_, kPausesPath,
        {.changed = ring, .deleted = ring, .listed = ring, .broken = ring, .unreadable = ring});
  }

  // True if there is more to do at once.
  bool take_turn() {
    const std::lock_guard lock(mutex_);
    workers_.finish_calls();
    view_.step();
    const bool guard_has_more = guard_ && guard_->step(Clock::now());
    const bool reconciler_has_more = reconciler_.step();
    if (std::exchange(stale_, cache_.may_be_stale()) != cache_.may_be_stale())
      show_leadership(replica_.metrics, true, stale_);
    if (const Time now = replica_.api.now(); std::exchange(published_, now) != now) publish();
    return guard_has_more || reconciler_has_more;
  }

  void publish() {
    constexpr size_t kLongestError = 300;
    const auto failing = troubles_.current();
    metrics_.show(published_, guard_.get(), failing);
    const auto lines = mapped(failing, [](const auto& task) {
      return fmt::format("[{}] {}", name_of(task.first), printable(task.second, kLongestError));
    });
    if (guard_) replica_.notes.set(joined(lines, "; "), guard_->node_report());
  }

  Replica& replica_;
  Api& api_ = replica_.api;
  bool stale_ = true;
  Time published_ = 0;
  FairMutex mutex_;
  WorkerThreads workers_;
  EventQueue events_{api_, tell_leaders_trouble};
  ClusterCache cache_{api_};
  Troubles troubles_{api_, tell_of_failing_task};
  LeaderView view_{api_,      cache_,           workers_,
                   troubles_, replica_.options, [this] { return replica_.policy.current(); }};
  LeaderMetrics metrics_{cache_, replica_.metrics, replica_.options.reconciles};
  const Report report_ = [this](const GuardEvent& event) { tell_of_guard(event); };
  const std::unique_ptr<GuardLoop> guard_ =
      replica_.options.guard ? std::make_unique<GuardLoop>(view_, report_) : nullptr;
  Reconciler reconciler_{view_, mutex_, [this](const Outcome& each) {
                           tell_of_change(each, replica_.metrics, events_);
                         }};
  const std::jthread pause_watch_ = guard_ ? watch_pauses() : std::jthread();
  const std::vector<std::jthread> watches_ =
      watch_cluster(api_, cache_, mutex_, tell_leaders_trouble, "", replica_.options.guard);
};

}  // namespace

std::jthread lead_when_elected(Api& api, const ObjectName& lease, const LeaderOptions& options,
                               const PolicySource& policy, Metrics& metrics) {
  add_leader_metrics(metrics, options.guard);
  return std::jthread([&api, lease, options, &policy, &metrics](const std::stop_token& stop) {
    Replica replica{api, lease, options, policy, metrics};
    const Leadership leadership{
        .lead = [&](const std::stop_token& term) { LeaderLoop(replica, term).run(); },
        .trouble = tell_leaders_trouble,
        .notes = [&](Json stored) { return replica.notes.next(stored, api.now()); }};
    run_while_leader(api, lease, leadership, stop);
  });
}

LeaseNotes LeaderNotes::next(Json stored, Time now) {
  // A live replica takes over in under 20 s, so after this long there was no leader at all.
  constexpr Time kLongestHandover = 60;
  const std::lock_guard lock(mutex_);
  last_led_ = stored["spec"]["renewTime"].time().value_or(0);
  // If nobody led, the replicas may have been cut off together with every node. Early taints then
  // wait for the nodes to return.
  const bool was_unled = last_led_ != 0 && now > last_led_ + kLongestHandover;
  const Time longest = now + kStragglersReturn;
  Time& until = report_.holds_back_until;
  until = std::clamp(was_unled ? longest : read_node_report(stored).holds_back_until, until,
                     std::max(until, longest));
  const auto [down, nodes] = report_.count;
  return {{kLeaderTroubleAnnotation, trouble_},
          {kNodesDownAnnotation, nodes == 0 ? "" : std::to_string(down)},
          {kNodesCountedAnnotation, nodes == 0 ? "" : std::to_string(nodes)},
          {kHoldsBackAnnotation, until < now ? "" : format_time(until)}};
}

void LeaderNotes::set(std::string trouble, const NodeReport& report) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
  report_ = {report.count, std::max(report_.holds_back_until, report.holds_back_until)};
}

LeaderNotes::Handover LeaderNotes::handover() const {
  const std::lock_guard lock(mutex_);
  return {report_.holds_back_until, last_led_};
}

}  // namespace reprieve
