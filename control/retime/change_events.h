// The Events and log lines that report a change of a pod's time or hold.
#pragma once

#include "control/retime/pod_change.h"
#include "control/runtime/pod_writer.h"

namespace reprieve {

struct ChangeRecord {
  LastChange change;
  // "2m", "held (2m)"
  std::string old_time;
  std::string new_time;
  // The Event's reason: Held, Released, Retimed or Undone.
  std::string_view kind;
  std::optional<Time> old_deadline;
  std::optional<Time> new_deadline;

  // "set by alice: 1h -> 10m; eviction ... -> ...; reason: INC-4711"
  std::string message() const;
};

// The record of a write that admission sees. Nothing unless it is a command's first write, edits an
// annotation or begins a retime.
std::optional<ChangeRecord> record_of_write(const EvictionSettings& before,
                                            const EvictionSettings& after, std::string_view user,
                                            Time now);

PodEvent change_event(const LivePod& pod, const ChangeRecord& record);
// For a pod that the leader has changed.
PodEvent reconciled_event(const Outcome& outcome);

// For a pod that a command has written.
PodEvent command_event(const LastChange& change, const Outcome& outcome);

// Writes several at once. It gives up after a run of failures, as when the right is missing.
// Returns a sentence on those that were not written, or empty text.
std::string write_events(Api& api, std::span<const PodEvent> events, int parallel);

}  // namespace reprieve
