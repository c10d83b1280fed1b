// The cluster as it will be once the taints that are on their way have landed. A what-if supposes
// one more, and is otherwise reported like a real outage.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "policy/guard/cluster_view.h"
#include "policy/guard/replicas.h"
#include "policy/guard/verdict.h"
#include "report/command_view.h"

namespace reprieve {

// Whether and when a node that is down gets its NoExecute taint.
struct TaintOutlook {
  bool comes = true;
  std::string text;  // With no full stop. Empty if the taint comes within seconds.
  bool all_are_down = false;

  auto operator<=>(const TaintOutlook&) const = default;
};

using TaintOutlooks = std::map<std::string, TaintOutlook>;  // By node.

// For each of the cluster's nodes that is down and has no such taint yet. It takes the node
// controller's flags to have their defaults, which the API does not show. `leaders` is empty if the
// leader's report is not known.
TaintOutlooks taint_outlooks(const NodesByName& nodes, const ClusterView& view,
                             const NodeReport& leaders = {});

// A DaemonSet's controller deletes its own pods for a taint that they do not tolerate, and the
// guard is not asked.
bool is_deleted_by_daemon_set(const Pod& pod, std::span<const Taint> taints);

// A pod's verdict in the supposed cluster.
struct Forecast : Verdict {
  // It counts from a taint that the node controller has yet to write, and may hold back for long.
  bool awaits_taint = false;
  // Set if its node is down and has no taint yet. It lives as long as the supposed cluster.
  const TaintOutlook* taint_outlook = nullptr;
  // It stays on a node that is down only because no taint will come.
  bool gets_no_taint = false;
  // A pause covers it, and its DaemonSet's controller deletes it all the same.
  bool escapes_pause = false;
};

struct KnownNodes {
  NodesByName nodes;
  bool are_all = false;  // If not, it is not known how slowly the node controller will taint them.
  NodeReport leaders;    // Empty if that was not read.
};

// It lists the cluster's nodes only if they can matter to the selected pods. Throws ApiError and
// InputError.
KnownNodes read_known_nodes(const CommandView& view, bool supposes_a_taint = false);

struct WhatIf {
  Taint taint;
  std::function<bool(const std::string& node)> strikes;
};

// A group of `guard.autoPause` that is over its threshold.
struct TrippedPause {
  Pause pause;  // As it would be made now.
  enum class Outcome : uint8_t {
    kBegins,
    kInForce,  // The group already has one.
    kSpent,    // These nodes have had one, and have not recovered since.
    kAudited,
  };
  Outcome outcome = Outcome::kBegins;
};

class SupposedCluster {
 public:
  SupposedCluster(const ClusterView& real, KnownNodes known, const std::optional<WhatIf>& what_if);
  SupposedCluster(const SupposedCluster&) = delete;

  // Adds the automatic pauses that are about to begin. It may read every pod of the cluster.
  // Throws ApiError and InputError.
  std::vector<TrippedPause> add_automatic_pauses(const Selection& selection);

  const ClusterView& view() const { return view_; }
  // With the supposed failures and taints.
  const KnownNodes& known() const { return known_; }
  const Fences& fences() const { return fences_; }
  Forecast forecast(const LivePod& pod) const;

 private:
  struct Tainted {
    OutageRef record;
    size_t real_taints = 0;
    bool awaits_taint = false;
  };
  void land_taint(const std::string& name, Taint taint);

  const ClusterView real_;
  KnownNodes known_;
  TaintOutlooks outlooks_;
  Fences fences_;
  std::unordered_map<std::string, Tainted> tainted_;
  ClusterView view_;
};

}  // namespace reprieve
