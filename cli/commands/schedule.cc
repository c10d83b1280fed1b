#include "cli/print/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "control/cache/cluster_cache.h"

namespace reprieve {
namespace {

// As `kubectl taint` spells one: KEY[=VALUE][:EFFECT].
Taint parse_taint(std::string_view text) {
  const auto fail = [&](const std::string& why) {
    return InputError("--what-if " + excerpt(text) + ": " + why);
  };
  const size_t colon = std::min(text.find(':'), text.size());
  if (colon < text.size() && text.substr(colon + 1) != kNoExecute)
    throw fail("only the effect NoExecute evicts");
  const size_t equals = std::min(text.find('='), colon);
  Taint taint{std::string(full_taint_key(text.substr(0, equals)))};
  if (equals < colon) taint.value = text.substr(equals + 1, colon - equals - 1);
  if (!is_qualified_name(taint.key)) throw fail("that cannot be a taint's key");
  if (!is_label_value(taint.value)) throw fail("that cannot be a taint's value");
  return taint;
}

class ScheduleRun {
 public:
  ScheduleRun(const ScheduleOptions& options, std::optional<Taint> what_if)
      : options_(options), what_if_(std::move(what_if)) {}

  int once() {
    show();
    return report_gaps(selection_);
  }

  [[noreturn]] void watch() {
    using namespace std::chrono_literals;
    ClusterCache cache(client_);
    FairMutex mutex;
    [[maybe_unused]] const auto watches =
        watch_cluster(client_, cache, mutex, warn, selection_.ns());
    // Sleep four times as long as a report took, so that a large cluster is not kept busy.
    for (Clock::duration busy{};;) {
      sleep_for(std::max<Clock::duration>(1s, 4 * busy), {});
      const auto began = Clock::now();
      selection_.read_manager();
      std::unique_lock lock(mutex);
      if (!cache.complete()) continue;
      selection_.refresh(cache);
      if (whole_) whole_->refresh(cache);
      lock.unlock();
      try {
        show();
      } catch (const ApiError& error) {
        warn(std::string("what is shown is out of date: ") + error.what());
      }
      busy = std::min<Clock::duration>(Clock::now() - began, 5s);
    }
  }

 private:
  // Whether a workload loses every replica also depends on the pods that were not selected.
  const Selection* whole() {
    if (selection_.is_whole()) return &selection_;
    const SelectOptions all{.cluster = select_.cluster, .all_namespaces = select_.all_namespaces};
    if (!whole_)
      unless_forbidden([&] { whole_.emplace(caller_of(client_), all, Selection::Needs{}); });
    return whole_ ? &*whole_ : nullptr;
  }

  void show() {
    view_.read_guard();
    const ScheduleReport report(view_, what_if_, [&] { return whole(); });
    const auto last = std::exchange(shown_, report.fingerprint);
    const bool redraws = last && !json_ && on_terminal();
    if (last == shown_ && !redraws) return;
    if (json_) return print_schedule_json(report, json_);
    if (last) fmt::print("{}{}\n", redraws ? "\033[H\033[2J" : "\n", format_time(report.now()));
    print_schedule(report, rights_, options_.all);
    if (std::fflush(stdout) != 0) fail_output(errno);
  }

  const ScheduleOptions& options_;
  const SelectOptions& select_ = options_.select;
  const std::optional<Taint> what_if_;
  JsonOutput json_{options_.output};
  Client client_{load_cluster(select_.cluster)};
  Selection selection_{caller_of(client_), select_, {.every_node = what_if_.has_value()}};
  CommandView view_{selection_};
  Rights rights_{client_, selection_.ns()};
  std::optional<Selection> whole_;
  std::optional<size_t> shown_;
};

}  // namespace

int run_schedule(const ScheduleOptions& options) {
  std::optional<Taint> what_if;
  if (!options.what_if.empty()) what_if = parse_taint(options.what_if);
  if (what_if && options.select.nodes.empty() && options.select.node_selector.empty())
    throw InputError("--what-if needs --node or --node-selector");
  ScheduleRun run(options, std::move(what_if));
  const int status = run.once();
  if (options.watch && status == kExitFine) run.watch();
  return status;
}

}  // namespace reprieve
