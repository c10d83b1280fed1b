// What `history` reads from a cluster.
#pragma once

#include <array>
#include <map>

#include "policy/model/outage.h"
#include "policy/model/pause.h"
#include "report/selection.h"

namespace reprieve {

// The outages that nodes came back from.
struct Recoveries {
  std::vector<Time> lengths;  // Shortest first.
  // For each of kUsualTimes, in how many the node was tainted for at least that long.
  std::array<size_t, kUsualTimes.size()> would_evict{};

  // The length that this share of them did not pass. There must be some.
  Time percentile(size_t percent) const;
};

struct FlappingNode {
  std::string node;
  size_t outages = 0;
  Time seconds_down = 0;
  Time last_began = 0;
};

// The outages are those of the selected nodes, and their counts are of the selected workloads.
struct History {
  Time now = 0;
  Time since = 0;
  std::vector<Outage> outages;  // Oldest first.
  // The outages of nodes that failed together, as indexes. Oldest first.
  std::vector<std::vector<size_t>> incidents;
  std::map<std::string, EvictionCounts> workloads;  // By NAMESPACE/KIND/NAME.
  std::vector<FlappingNode> flapping;               // The most outages first.
  Recoveries from_failures;
  Recoveries from_other_taints;
  Pauses pauses;           // Those that were in force at some time since then, oldest first.
  bool has_pauses = true;  // False if the user may not list them.
  // Pods that were evicted, kept or lost there, and that the counts leave out.
  int64_t unselected = 0;
  int64_t unnamed = 0;  // Their node had more workloads than its record names.
};

// Sorts the outages, and works out from them the incidents, workloads, flapping and recoveries.
History summed_up(History history);

// Throws ApiError and InputError.
History read_history(const Caller& caller, const SelectOptions& select, EvictAfter length);

}  // namespace reprieve
