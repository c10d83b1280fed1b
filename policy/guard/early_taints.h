// When `guard.taintUpTo` may write the node controller's taint before that controller does.
// docs/reference/outage-settings.md gives the reasoning.
#pragma once

#include <unordered_map>

#include "policy/guard/cluster_view.h"

namespace reprieve {

// Twice the time between a kubelet's renewals of its Lease.
inline constexpr Time kCountSettles = 20;
// After too many nodes were down, the last to come back get this long.
inline constexpr Time kStragglersReturn = 300;

struct DownCount {
  int64_t down = 0;
  int64_t nodes = 0;

  // A failure of every node is always above the limit.
  bool is_above(int percent) const {
    return down > 0 && (down == nodes || down * 100 > nodes * percent);
  }
};

// The last moment at which too many nodes may have been down, by the dates of their Ready
// conditions. It is for a reader that was not watching then. 0 if that was long ago, or never.
Time last_mass_failure(const NodesByName& nodes, int percent, Time now);

// Whether an early taint could do anything: not if pauses cover every pod that it would evict.
bool is_worth_tainting(const Node& node, std::span<const LivePod> pods, const ClusterView& view);

// The taint that `taintUpTo` wrote, if the node still has it. Otherwise null.
const Taint* early_taint_of(const Node& node);

// The resourceVersion of each node's Lease, from one list.
using LeaseVersions = std::unordered_map<std::string, std::string>;

// It has no clock, lock or I/O.
class EarlyTaints {
 public:
  void take_leases(const LeaseVersions& versions, Time asked, Time answered);

  // Counts the nodes that are not Ready, and those whose Lease has stopped changing if that is
  // known. If they are too many, no node is tainted for kStragglersReturn.
  DownCount count(const NodesByName& nodes, int percent, Time now);
  void too_many_were_down(Time when) { too_many_at_ = std::max(too_many_at_, when); }
  bool holds_back(Time now) const {
    return too_many_at_ != 0 && now <= too_many_at_ + kStragglersReturn;
  }

  // For a node that was first seen to have failed at `failed_since`. Call `count` first.
  bool may_taint(const Node& node, Time failed_since, Time now) const;

 private:
  struct Lease {
    std::string version;
    Time renewed_after = 0;  // 0 if it has not been seen to change.
    Time unchanged_since = 0;
  };

  bool knows_leases(Time now) const;
  bool is_heard(const std::string& node) const;

  std::unordered_map<std::string, Lease> leases_;
  // Of the unbroken series of lists.
  Time first_answered_ = 0;
  Time last_asked_ = 0;
  Time too_many_at_ = 0;
};

}  // namespace reprieve
