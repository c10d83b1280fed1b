#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/connect.h"
#include "cli/commands/pause.h"
#include "cli/print/output.h"
#include "cli/print/pause_report.h"
#include "control/guard/guard_health.h"
#include "control/guard/pauses.h"

namespace reprieve {
namespace {

// One that has run out counts until it is marked, since the API server still enforces it.
Pauses pauses_to_end(const Pauses& all, const ResumeOptions& options) {
  for (const std::string& name : options.names) {
    const auto found = std::ranges::find(all, name, &Pause::name);
    if (found == all.end())
      throw InputError("there is no Pause " + excerpt(name) + ". See kubectl get pauses");
    if (found->ended) fmt::print("Pause {} ended at {}.\n", name, format_time(*found->ended));
  }
  Pauses chosen = all;
  std::erase_if(chosen, [&](const Pause& pause) {
    return pause.ended || (!options.all && std::ranges::count(options.names, pause.name) == 0);
  });
  return chosen;
}

BehindPause show_effect(Client& client, const ClusterOptions& cluster, const Pauses& ending) {
  const Selection selection(caller_of(client), {.cluster = cluster, .all_namespaces = true}, {});
  CommandView view(selection);
  view.read_guard();
  const auto [freed, kept] = effect_of_resume(view, ending);
  const std::string due = counted(freed.due, "pod");
  fmt::print("{}\n", freed.due == 0 ? "No pod is overdue."
                                    : paint(Colour::kRed, due + " will be EVICTED NOW."));
  if (freed.first_pending) {
    fmt::print("{} will go when due. The first is due at {}.\n", counted(freed.pending, "pod"),
               format_time(*freed.first_pending));
  }
  if (freed.recovered > 0)
    fmt::print("{} that the controller tried to evict will stay.\n",
               counted(freed.recovered, "pod"));
  if (kept > 0) fmt::print("{} will wait behind another pause.\n", counted(kept, "pod"));
  return freed;
}

bool agrees_to_resume(size_t pauses) {
  const auto answer = ask(fmt::format("End {}?", counted(pauses, "pause")));
  if (!answer)
    throw InputError("no answer, so nothing was changed. Give --yes to go on without asking");
  return *answer;
}

struct Resumed {
  std::vector<std::string> names;
  BehindPause freed;
};

int resume_pauses(const ResumeOptions& options, Resumed& resumed) {
  if (options.names.empty() != options.all)
    throw InputError("name the pauses to end, or give --all");
  Client client(load_cluster(options.cluster));
  const auto all = list_pauses(client);
  if (!all)
    throw InputError("this cluster has no Pause resource: the chart's guard.enabled is off");
  const Pauses ending = pauses_to_end(*all, options);
  if (ending.empty()) {
    if (options.all) fmt::print("No pause is in force.\n");
    return kExitFine;
  }
  for (const Pause& pause : ending) {
    fmt::print("{}\n", printable(fmt::format("Pause {} covers {}{}{}", pause.name,
                                             pause.scope.description(),
                                             pause.reason.empty() ? "." : ": ", pause.reason)));
  }
  resumed.freed = show_effect(client, options.cluster, ending);
  if (!options.yes && !agrees_to_resume(ending.size())) {
    fmt::print("Nothing was changed.\n");
    return kExitFindings;
  }
  // After the question, which may have waited long.
  if (!options.force && read_guard_health(client).has_leader != true) {
    fmt::print(
        "Nothing was changed: no replica of Reprieve is seen to lead. Without one, deletions that "
        "the controller has queued go through, even on recovered nodes, and pods that were refused "
        "stay on dead ones. Give --force to go on.\n");
    return kExitFindings;
  }
  const std::string user = own_user_name(client);
  for (const Pause& pause : ending) {
    resume_pause(client, pause, user);
    resumed.names.push_back(pause.name);
    fmt::print("Pause {} has ended.\n", pause.name);
  }
  return kExitFine;
}

}  // namespace

int run_resume(const ResumeOptions& options) {
  JsonOutput json(options.output);
  Resumed resumed;
  const int status = resume_pauses(options, resumed);
  json.members({{"resumed", resumed.names},
                {"overdue", resumed.freed.due},
                {"notYetDue", resumed.freed.pending},
                {"firstDueAt", json_time(resumed.freed.first_pending)},
                {"recovered", resumed.freed.recovered}});
  json.end();
  return status;
}

}  // namespace reprieve
