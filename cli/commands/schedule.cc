#include "cli/print/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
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

// Keeps the selections up to date for good, and calls `show` again and again.
[[noreturn]] void watch_selections(Selection& selection, std::optional<Selection>& whole,
                                   const std::function<void()>& show) {
  using namespace std::chrono_literals;
  Api& api = selection.caller().api;
  ClusterCache cache(api);
  FairMutex mutex;
  [[maybe_unused]] const auto watches = watch_cluster(api, cache, mutex, warn, selection.ns());
  // Sleep four times as long as a report took, so that a large cluster is not kept busy.
  for (Clock::duration busy{};;) {
    sleep_for(std::max<Clock::duration>(1s, 4 * busy), {});
    const auto began = Clock::now();
    selection.read_manager();
    std::unique_lock lock(mutex);
    if (!cache.complete()) continue;
    selection.refresh(cache);
    if (whole) whole->refresh(cache);
    lock.unlock();
    try {
      show();
    } catch (const ApiError& error) {
      warn(std::string("what is shown is out of date: ") + error.what());
    }
    busy = std::min<Clock::duration>(Clock::now() - began, 5s);
  }
}

}  // namespace

int run_schedule(const ScheduleOptions& options) {
  const SelectOptions& select = options.select;
  std::optional<Taint> what_if;
  if (!options.what_if.empty()) what_if = parse_taint(options.what_if);
  if (what_if && select.nodes.empty() && select.node_selector.empty())
    throw InputError("--what-if needs --node or --node-selector");
  JsonOutput json(options.output);
  Client client(load_cluster(select.cluster));
  Selection selection(caller_of(client), select, {.every_node = what_if.has_value()});
  CommandView view(selection);
  Rights rights(client, selection.ns());
  // Whether a workload loses every replica also depends on the pods that were not selected.
  std::optional<Selection> whole;
  const auto read_whole = [&]() -> const Selection* {
    if (selection.is_whole()) return &selection;
    const SelectOptions all{.cluster = select.cluster, .all_namespaces = select.all_namespaces};
    if (!whole)
      unless_forbidden([&] { whole.emplace(caller_of(client), all, Selection::Needs{}); });
    return whole ? &*whole : nullptr;
  };
  std::optional<size_t> shown;
  const auto show = [&] {
    view.read_guard();
    const ScheduleReport report(view, what_if, read_whole);
    const auto last = std::exchange(shown, report.fingerprint);
    const bool redraws = last && !json && on_terminal();
    if (last == shown && !redraws) return;
    if (json) return print_schedule_json(report, json);
    if (last) fmt::print("{}{}\n", redraws ? "\033[H\033[2J" : "\n", format_time(report.now()));
    print_schedule(report, rights, options.all);
    if (std::fflush(stdout) != 0) fail_output(errno);
  };
  show();
  const int status = report_gaps(selection);
  if (options.watch && status == kExitFine) watch_selections(selection, whole, show);
  return status;
}

}  // namespace reprieve
