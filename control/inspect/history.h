// What `history` reads from a cluster.
#pragma once

#include "control/inspect/options.h"
#include "policy/guard/outage_history.h"
#include "policy/model/pause.h"

namespace reprieve {

// The outages are those of the selected nodes, and their counts are of the selected workloads.
struct History : OutageHistory {
  Time now = 0;
  Time since = 0;
  Pauses pauses;           // Those that were in force at some time since then, oldest first.
  bool has_pauses = true;  // False if the user may not list them.
  // Pods that were evicted, kept or lost there, and that the counts leave out.
  int64_t unselected = 0;
  int64_t unnamed = 0;  // Their node had more workloads than its record names.
};

// Throws ApiError and InputError.
History read_history(const Caller& caller, const SelectOptions& select, EvictAfter length);

}  // namespace reprieve
