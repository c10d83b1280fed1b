// One seeded sequence of outages, changes and faults in the cluster of spare_cluster.h.
#pragma once

#include "tests/sim/scene.h"

namespace reprieve::sim::spares {

// Plays it once, and then again for each of the leader's first writes, with a crash just after
// that write. Returns the first failure, and leaves its trace.
std::optional<Failure> play_with_each_crash(uint64_t seed, std::string& trace, Tally& tally);

}  // namespace reprieve::sim::spares
