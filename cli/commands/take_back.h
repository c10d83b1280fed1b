// What `sync` does besides giving pods their times.
#pragma once

#include "cli/print/json_output.h"
#include "report/write_planner.h"

namespace reprieve {

// Takes back pods that are set aside, as the leader would. It acts on all pods of each ReplicaSet
// that has a selected pod. For `--removed` it takes them all back, has Kubernetes look again at
// pods that it may have given up on, and opens silent nodes to the scheduler. False if some write
// failed.
bool finish_sync(const WritePlanner& planner, bool dry_run, JsonOutput& json);

}  // namespace reprieve
