// A pod's verdict with the taints that its node does not have yet.
#pragma once

#include "policy/guard/taint_outlook.h"
#include "policy/guard/verdict.h"

namespace reprieve {

bool has_evicting_taint(std::span<const Taint> taints, std::string_view key);
// Whether the node controller's NoExecute taint is among them.
bool has_builtin_taint(std::span<const Taint> taints);

// The key of the taint that the node controller owes a node that is down. Empty if none.
std::string_view awaited_taint(const Node& node);

// That controller deletes its own pods for a taint that they do not tolerate, and the guard is not
// asked.
bool is_deleted_by_daemon_set(const Pod& pod, std::span<const Taint> taints);

// Its `node` has those taints.
struct Forecast : Verdict {
  // It counts from a taint that the node controller has yet to write, and may hold back for long.
  bool awaits_taint = false;
  // Why it stays on a node that is down: no taint will come. It lives as long as the outlooks.
  const TaintOutlook* no_taint = nullptr;
  // A pause covers it, and its DaemonSet's controller deletes it all the same.
  bool escapes_pause = false;
};

// Supposes that the node gets its awaited taint now, and `what_if` unless that is null. A pod that
// is not bound is supposed to be on a node with no other taint.
Forecast forecast(const LivePod& pod, const ClusterView& view, const Taint* what_if,
                  const TaintOutlooks& outlooks = {});

}  // namespace reprieve
