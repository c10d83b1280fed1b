// Lets tests/e2e/test_timer_model.py hold the simulated eviction controller against the real one.
#pragma once

namespace reprieve::sim {

// Each line of standard input is a list of {"at": SECONDS, "pod": POD, "node": NODE}. For each, it
// prints when the controller deletes the pod, or null.
int replay_histories();

}  // namespace reprieve::sim
