#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "control/guard/gate.h"
#include "control/guard/resource_calls.h"
#include "report/command_view.h"

namespace reprieve {
namespace {

// The name of a Pause has no slash, so a word with one is a workload for --only.
ResumeOptions with_workload_apart(ResumeOptions options) {
  std::erase_if(options.names, [&](const std::string& word) {
    const bool is_workload = options.only && word.find('/') != std::string::npos;
    if (is_workload) options.select.names.push_back(word);
    return is_workload;
  });
  if (options.names.empty() != options.all)
    throw InputError("name the pauses to end, or give --all");
  const SelectOptions& select = options.select;
  if (!select.names.empty() && (select.all_namespaces || !select.selector.empty()))
    throw InputError("a workload cannot be selected together with -A or -l");
  return options;
}

// A Pause that has run out is ended too, since the API server enforces it until it is marked.
Pauses pauses_to_end(const Pauses& all, const ResumeOptions& options, Time now) {
  for (const std::string& name : options.names) {
    const Pause* found = first_with(all, name, &Pause::name);
    if (found == nullptr)
      throw InputError("there is no Pause " + excerpt(name) + ". See kubectl get pauses");
    if (found->ended) say("Pause {} ended at {}.", name, format_time(*found->ended));
  }
  return filtered(all, [&](const Pause& pause) {
    if (!options.all) return !pause.ended && contains(options.names, pause.name);
    // Whoever ends an outage's pauses does not mean next week's maintenance.
    if (pause.is_scheduled(now))
      say("Pause {} is scheduled, and stays so. Name it to cancel it.", pause.name);
    return !pause.ended && !pause.is_scheduled(now);
  });
}

BehindPause show_effect(Client& client, const ClusterOptions& cluster, const Pauses& ending,
                        const std::optional<PauseSelection>& only) {
  const Selection selection(caller_of(client), {.cluster = cluster, .all_namespaces = true}, {});
  CommandView view(selection);
  view.read_guard();
  const auto [freed, kept] = effect_of_resume(view, ending, only.value_or(PauseSelection()));
  const std::string due = counted(freed.due, "pod");
  fmt::print("{}\n", freed.due == 0 ? "No pod is overdue."
                                    : paint(Colour::kRed, due + " will be EVICTED NOW."));
  if (freed.first_pending) {
    say("{} will go when due. The first is due at {}.", counted(freed.pending, "pod"),
        format_time(*freed.first_pending));
  }
  if (freed.recovered > 0)
    say("{} that the controller tried to evict will stay.", counted(freed.recovered, "pod"));
  if (kept > 0) say("{} will wait behind another pause.", counted(kept, "pod"));
  return freed;
}

// Ends each pause, or lets `only` out of it.
void resume_each(Client& client, const Pauses& pauses, const std::optional<PauseSelection>& only) {
  if (only) {
    for (const Pause& pause : pauses) {
      add_exception(client, pause, *only);
      say("Pause {} no longer covers {}.", pause.name, only->text());
    }
    return warn(
        "this edits spec.except. If a GitOps tool applies the Pause, make the same edit in its "
        "file, or the tool may undo it");
  }
  const std::string user = own_user_name(client);
  for (const Pause& pause : pauses) {
    resume_pause(client, pause, user);
    say("Pause {} {}.", pause.name,
        pause.is_scheduled(client.now()) ? "is cancelled" : "has ended");
  }
}

}  // namespace

int run_resume(const ResumeOptions& given) {
  const ResumeOptions options = with_workload_apart(given);
  JsonOutput json(options.output);
  BehindPause freed;
  const auto finish = [&](int status, const Pauses& changed = {}) {
    json.end({{"resumed", mapped(options.only ? Pauses() : changed, &Pause::name)},
              {"narrowed", mapped(options.only ? changed : Pauses(), &Pause::name)},
              {"overdue", freed.due},
              {"notYetDue", freed.pending},
              {"firstDueAt", json_time(freed.first_pending)},
              {"recovered", freed.recovered}});
    return status;
  };
  const auto refuse = [&](const std::string& why) {
    say("Nothing was changed{}{}.", why.empty() ? "" : ": ", why);
    return finish(kExitFindings);
  };
  Client client(load_cluster(options.select.cluster));
  const auto all = list_pauses(client);
  if (!all)
    throw InputError("this cluster has no Pause resource: the chart's guard.enabled is off");
  std::optional<PauseSelection> only;
  if (options.only) only = pause_selection_of(options.select, client);
  if (only == PauseSelection())
    throw InputError("--only -A selects every pod. Select fewer, or leave --only out");
  const Pauses ending = pauses_to_end(*all, options, client.now());
  if (ending.empty()) {
    if (options.all) say("No pause is in force.");
    return finish(kExitFine);
  }
  const std::string flaw = only ? flaw_of_exception(client, options.select, *only) : "";
  if (!flaw.empty()) return refuse(flaw);
  for (const Pause& pause : ending) {
    say("Pause {} {} {}{}{}", pause.name,
        pause.is_scheduled(client.now()) ? "is scheduled to cover" : "covers",
        pause.scope.description(), pause.reason.empty() ? "." : ": ", pause.reason);
  }
  const bool any_has_begun =
      std::ranges::any_of(ending, [&](const Pause& each) { return each.has_begun(client.now()); });
  if (any_has_begun) freed = show_effect(client, options.select.cluster, ending, only);
  const std::string pauses = counted(ending.size(), "pause");
  const std::string question =
      only ? fmt::format("Let {} out of {}?", printable(only->text()), pauses)
           : "End " + pauses + '?';
  if (!options.yes && !ask(question)) return refuse("");
  // After the question, which may have waited long.
  if (any_has_begun && !options.force && read_guard_health(client).has_leader != true) {
    return refuse(
        "no replica of Reprieve is seen to lead. Without one, deletions that the controller has "
        "queued go through, even on recovered nodes, and pods that were refused stay on dead "
        "ones. Give --force to go on");
  }
  resume_each(client, ending, only);
  return finish(kExitFine, ending);
}

}  // namespace reprieve
