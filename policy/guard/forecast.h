// A pod's deadline with the taints that its node does not have yet.
#pragma once

#include "policy/timing/deadline.h"

namespace reprieve {

bool has_evicting_taint(std::span<const Taint> taints, std::string_view key);
// Whether the node controller's NoExecute taint is on it.
bool has_builtin_taint(std::span<const Taint> taints);

// The key of the taint that the node controller owes a node that is down. Empty if none.
std::string_view awaited_taint(const Node& node);

struct Forecast {
  std::shared_ptr<const Node> node;  // With those taints.
  std::optional<Deadline> deadline;
  // It counts from a taint that the node controller has yet to write, and may hold back for long.
  bool awaits_taint = false;

  std::span<const Taint> taints() const { return node ? node->taints : std::span<const Taint>(); }
};

// Supposes that the node gets its awaited taint now, and `what_if` unless that is null.
Forecast forecast(const LivePod& pod, std::shared_ptr<const Node> node, Situation situation,
                  const Taint* what_if);

}  // namespace reprieve
