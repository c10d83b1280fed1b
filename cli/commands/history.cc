#include "cli/print/history.h"

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/commands/write_command.h"

namespace reprieve {

int run_history(const HistoryOptions& options) {
  const EvictAfter length = flag_duration("--since", options.since);
  JsonOutput json(options.output);
  Client client(load_cluster(options.select.cluster));
  const History history = read_history(caller_of(client), options.select, length);
  json ? print_history_json(history, json) : print_history(history, options.all);
  if (!options.select.require_match || !history.workloads.empty()) return kExitFine;
  warn("no selected pod was evicted, kept or lost");
  return kExitFindings;
}

}  // namespace reprieve
