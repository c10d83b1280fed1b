// `hold`, `release`, `set`, `undo` and `sync`: each plans, asks, writes and sums up.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/output.h"
#include "cli/print/plan_table.h"
#include "control/guard/resource_calls.h"
#include "control/retime/change_events.h"
#include "control/retime/retimer.h"
#include "policy/guard/verdict.h"
#include "report/write_planner.h"

namespace reprieve {
namespace {

struct Wording {
  std::string_view verb;
  std::string_view done;
};

// In the order of WriteRequest::Kind.
constexpr std::array<Wording, 5> kWordings{{{"Hold", "held"},
                                            {"Release", "released"},
                                            {"Change", "changed"},
                                            {"Change", "changed"},
                                            {"Undo changes to", "undone"}}};

constexpr std::string_view kIfHoldIsSlow =
    "the writes are slow, as when each waits for a webhook that does not answer. With the guard "
    "on, kubectl reprieve pause stops every eviction with one write that needs no webhook, only "
    "the right to create pauses";

WriteRequest request_of(const WriteOptions& options) {
  WriteRequest request = options.request;
  request.set.time = flag_duration("--evict-after", options.evict_after);
  request.set.from_now = options.from == "now";
  if (!options.removed.empty())
    request.removed = options.removed == "all" ? Removed::kAll : Removed::kGuard;
  return request;
}

Outcome::Result result_without_write(const Plan& plan) {
  using enum Outcome::Result;
  if (plan.kind == Plan::Kind::kRefused) return kNotChanged;
  return plan.kind == Plan::Kind::kLeftAlone ? kLeftAlone : kAlready;
}

using namespace std::chrono_literals;

constexpr size_t kRowsBeforeAsking = 20;
// With this many failures in a row, the other pods would only wait for the same one.
constexpr int kMostUnreachable = 64;

// The chart gives each hook more than this.
constexpr auto kSlowWrite = 1500ms;

// While one exists, the first Ctrl-C or SIGTERM is only noted. A second ends the process as usual.
class Interrupt {
 public:
  Interrupt() { handle_with(note); }
  Interrupt(const Interrupt&) = delete;
  ~Interrupt() { handle_with(SIG_DFL); }

  static bool came() { return interrupted; }

 private:
  static void handle_with(void (*handler)(int)) {
    std::signal(SIGINT, handler);
    std::signal(SIGTERM, handler);
  }
  static void note(int /*signal*/) {
    interrupted = true;
    handle_with(SIG_DFL);
  }

  static inline std::atomic<bool> interrupted = false;
};

// Takes turns of the retimer's loop. False if the time was up before `is_over` was true.
bool run_until(WorkerThreads& workers, Retimer& retimer, const std::function<bool()>& is_over,
               Clock::duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end; workers.wait(50ms)) {
    workers.finish_calls();
    retimer.step();
    if (is_over()) return true;
  }
  return false;
}

class CommandRun {
 public:
  explicit CommandRun(const WriteOptions& options) : options_(options) {}

  int run() {
    int status = plan_and_write();
    json_.members({{"command", request_.name()}, {"dryRun", options_.dry_run}});
    if (request_.kind == WriteRequest::Kind::kSync && !was_stopped_ &&
        !finish_sync(planner_, options_.dry_run, json_)) {
      status = std::max(status, kExitFindings);
    }
    summary_.print_json(json_);
    json_.end();
    const int output_error = std::fflush(stdout) == 0 ? 0 : errno;
    if (const std::string lost = write_events(client_, events_, options_.parallel); !lost.empty())
      warn(lost);
    if (output_error != 0) fail_output(output_error);
    return status;
  }

 private:
  int plan_and_write() {
    for (const auto* gaps : {&selection_.missing(), &selection_.unreadable()}) {
      for (const auto& [what, why] : *gaps) summary_.add_failure(what, why);
    }
    if (selection_.is_empty() && summary_.status() == kExitFine) {
      say("No pods are selected {}.", selection_.where());
      return options_.select.require_match ? kExitFindings : kExitFine;
    }
    make_plan();
    if (!intents_.empty()) {
      if (!json_ || must_ask()) print_plan();
      if (must_ask() &&
          !ask(fmt::format("{} {} {}?", wording_.verb, counted(intents_.size(), "pod"),
                           selection_.ns().empty() ? "across namespaces" : selection_.where()))) {
        was_stopped_ = true;
        say("Nothing was changed.");
        return kExitFindings;
      }
      write();
      if (summary_.has_close_calls()) settle_close_calls();
    }
    const std::string done(wording_.done);
    if (!json_) summary_.print(options_.dry_run ? "would be " + done + " (dry run)" : done);
    return summary_.status();
  }

  void make_plan() {
    Surroundings surroundings(selection_);
    intents_ = planner_.plan_all([&](PodStore::Id id, LivePod pod, const Plan& plan) {
      if (!plan.writes()) {
        return summary_.add({.result = result_without_write(plan),
                             .pod = std::move(pod),
                             .old_deadline = plan.old_deadline,
                             .note = plan.note});
      }
      Cautions found = cautions_of(pod, plan, planner_.view(), surroundings, client_.now());
      notes_.add(pod, plan, found, planner_.view());
      if (!found.empty()) cautions_[id] = std::move(found);
    });
  }

  // Each pod that goes sooner or loses its author's hold is named, however many there are.
  void print_plan() {
    std::vector<PodStore::Id> shown;
    for (const auto& intent : intents_) {
      if (options_.dry_run || shown.size() < kRowsBeforeAsking || cautions_.contains(intent.id))
        shown.push_back(intent.id);
    }
    const auto row = [&](PodStore::Id id) {
      const LivePod pod = selection_.pods().get(id);
      return plan_row(pod, planner_.plan(pod, selection_.node(pod.node)), value_in(cautions_, id),
                      client_.now());
    };
    print_table(kPlanHeader, shown, row);
    if (shown.size() < intents_.size())
      say("... and {} more; --dry-run lists all", intents_.size() - shown.size());
    Rights rights(client_, selection_.ns());
    notes_.print(rights);
    std::fflush(stdout);
  }

  bool must_ask() const { return !options_.yes && !options_.dry_run && intents_.size() > 1; }

  void write() {
    const LastChange change{std::string(request_.name()), client_.now(),
                            printable(own_user_name(client_), LastChange::kLongestText),
                            printable(options_.reason, LastChange::kLongestText)};
    size_t finished = 0;
    int unreachable = 0;
    const auto finish = [&](const Outcome& outcome) {
      summary_.add(outcome, value_in(cautions_, *selection_.pods().find(outcome.pod.key())));
      unreachable = outcome.unreachable ? unreachable + 1 : 0;
      if (!options_.dry_run && outcome.first_written != 0)
        events_.push_back(command_event(change, outcome));
      ++finished;
    };
    WorkerThreads workers({});
    Retimer retimer(client_, workers,
                    {.parallel = static_cast<size_t>(options_.parallel),
                     .dry_run = options_.dry_run,
                     .patience = patience_,
                     .finished = finish});
    if (request_.retimes_timers()) retimer.watch_events(selection_.ns());
    const PlanPod plan = planner_.plan_to_write(change);
    const Interrupt interrupt;
    Progress progress;
    size_t begun = 0;
    const auto started = Clock::now();
    bool hinted = request_.kind != WriteRequest::Kind::kHold;
    const auto show = [&](std::string_view step, size_t done, size_t total) {
      if (!hinted && finished == 0 && Clock::now() - started > kSlowWrite) {
        progress.clear();
        warn(kIfHoldIsSlow);
        hinted = true;
      }
      progress.show(step, done, total);
    };
    const auto has_room = [&] { return retimer.has_room(); };
    const auto is_idle = [&] { return !retimer.is_busy(); };
    for (const auto& intent : intents_) {
      while (!Interrupt::came() && !run_until(workers, retimer, has_room, 100ms))
        show("Writing", begun, intents_.size());
      LivePod pod = selection_.pods().get(intent.id);
      if (Interrupt::came() || unreachable >= kMostUnreachable) {
        summary_.add_failure(pod.key(), Interrupt::came()
                                            ? "interrupted"
                                            : "not tried, because the API server does not answer");
        continue;
      }
      const NodeRef node = selection_.node(pod.node);
      retimer.add(std::move(pod), node, plan, intent.urgent);
      if (++begun > kRowsBeforeAsking) show("Writing", begun, intents_.size());
    }
    while (!Interrupt::came() && !run_until(workers, retimer, is_idle, 250ms))
      show("Finished", finished, begun);
    was_stopped_ = Interrupt::came();
    if (was_stopped_) {
      progress.clear();
      warn("interrupted. Finishing the writes that are under way; interrupt again to stop at once");
      retimer.wind_down();
      while (!run_until(workers, retimer, is_idle, 1s)) {
      }
      retimer.abandon();
    }
    progress.clear();
  }

  // A timer that has fired cannot delete a paused pod. The pauses are read only now, so that they
  // delay no write.
  void settle_close_calls() {
    CommandView view(selection_);
    try {
      view.read_guard();
    } catch (const std::runtime_error&) {
      return;  // The doubt stands.
    }
    summary_.clear_close_calls([&](const std::string& key) {
      const auto id = selection_.pods().find(key);
      const Pause* pause = id ? verdict(selection_.pods().get(*id), view.get()).pause : nullptr;
      return pause != nullptr && pause->in_force(view.get().now);
    });
  }

  const WriteOptions& options_;
  const WriteRequest request_ = request_of(options_);
  const Wording wording_ = kWordings.at(static_cast<size_t>(request_.kind));
  const std::chrono::seconds patience_{
      std::min(flag_duration("--confirm-timeout", options_.confirm_timeout), EvictAfter(86400))
          .seconds()};
  Client client_{load_cluster(options_.select.cluster)};
  const WritePlanner planner_{caller_of(client_), options_.select, request_};
  const Selection& selection_ = planner_.selection();
  JsonOutput json_{options_.output};
  Summary summary_{selection_, static_cast<bool>(json_)};
  // These are written after the last pod, so that they delay no change.
  std::vector<PodEvent> events_;
  std::unordered_map<PodStore::Id, Cautions> cautions_;
  CautionNotes notes_;
  std::vector<WritePlanner::Change> intents_;
  bool was_stopped_ = false;  // By the user.
};

}  // namespace

int run_write(const WriteOptions& options) { return CommandRun(options).run(); }

}  // namespace reprieve
