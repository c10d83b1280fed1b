// What the commands that use a cluster share.
#pragma once

#include "base/text.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "kube/client/client.h"
#include "policy/model/pause.h"
#include "report/selection.h"
#include "report/write_planner.h"

namespace reprieve {

// Throws InputError.
ClusterConfig load_cluster(const ClusterOptions& options);

inline Caller caller_of(Client& client) { return {client, client.config().ns, warn}; }

// For a command that only reads: warns of what was named and not found, or could not be read.
// Returns the exit status.
int report_gaps(const Selection& selection);

inline EvictAfter flag_duration(std::string_view flag, const std::string& text) {
  return parse_flag(flag, text, parse_duration);
}

// From the flags that select pods to the selection of a Pause, or of an entry of its `except`.

// Each throws ApiError and InputError.
PauseSelection pause_selection_of(const SelectOptions& select, Client& client);

// A sentence for each part that matches nothing. Mistyped names and labels would otherwise do
// nothing, in silence.
std::vector<std::string> unmatched_parts(Client& client, const PauseSelection& scope);

// Why `scope`, which was made from `select`, would not let out the pods that were meant: a part
// matches nothing, or another workload's pods have the same labels. Empty if there is no such flaw.
std::string flaw_of_exception(Client& client, const SelectOptions& select,
                              const PauseSelection& scope);

// What `sync` does besides giving pods their times.

// Takes back pods that are set aside, as the leader would. It acts on all pods of each ReplicaSet
// that has a selected pod. For `--removed` it takes them all back, has Kubernetes look again at
// pods that it may have given up on, and opens silent nodes to the scheduler. False if some write
// failed.
bool finish_sync(const WritePlanner& planner, bool dry_run, JsonOutput& json);

}  // namespace reprieve
