// What past Outages add up to, for `history`.
#pragma once

#include "policy/model/outage.h"

namespace reprieve {

// The values of `evictAfter` that people usually choose among.
inline constexpr std::array<Time, 6> kUsualTimes{30, 60, 120, 300, 900, 3600};
inline constexpr size_t kOutagesOfAFlappingNode = 3;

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

struct OutageHistory {
  std::vector<Outage> outages;  // Oldest first.
  // The outages of nodes that failed together, as indexes. Oldest first.
  std::vector<std::vector<size_t>> incidents;
  std::map<std::string, EvictionCounts> workloads;  // By NAMESPACE/KIND/NAME.
  std::vector<FlappingNode> flapping;               // The most outages first.
  Recoveries from_failures;
  Recoveries from_other_taints;
};

OutageHistory history_of_outages(std::vector<Outage> outages, Time now);

}  // namespace reprieve
