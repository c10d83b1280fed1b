// What hold, release, set, undo and sync have in common: plan, ask, write and sum up.
#pragma once

#include "control/inspect/selection.h"
#include "control/move/pod_change.h"

namespace reprieve {

struct WriteCommand {
  std::string_view name;  // "hold"
  std::string_view verb;  // "Hold"
  std::string_view done;  // "held"
  bool moves_timers = false;
  PlanPod plan;
  std::string_view if_slow;  // A warning for when writes take seconds each.
};

// Throws InputError, which names the flag.
EvictAfter flag_duration(std::string_view flag, const std::string& text);

// Returns the exit status.
int run_write_command(Client& client, const Selection& selection, const WriteOptions& options,
                      const WriteCommand& command);

}  // namespace reprieve
