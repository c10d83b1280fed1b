// The Outage record: what the leader has seen of one node's trouble. docs/reference/resources.md
// describes it.
#pragma once

#include <array>
#include <map>

#include "policy/model/pod.h"

namespace reprieve {

// The NoExecute taints that a node had from one change of them until the next.
struct TaintPeriod {
  Time since = 0;
  // If false, nobody watched the change. The taints were there by `since`, and what the node had
  // before that is unknown.
  bool seen = false;
  Taints taints;

  bool operator==(const TaintPeriod&) const = default;
};

// What became of one workload's pods.
struct EvictionCounts {
  int64_t by_kubernetes = 0;
  int64_t by_reprieve = 0;
  int64_t kept = 0;  // By a pause.
  int64_t lost = 0;  // In spite of a pause.
  int64_t set_aside = 0;
  // When the first and the last of them were counted.
  Time first = 0;
  Time last = 0;

  int64_t evicted() const { return by_kubernetes + by_reprieve; }
  void add(const EvictionCounts& more);

  bool operator==(const EvictionCounts&) const = default;
};

struct Outage {
  enum class End : uint8_t {
    kRecovered,
    kEmptied,  // The node is Ready, and its taints evict none of the pods that are left.
    kNodeDeleted,
    kUnseen,  // It ended while no leader was watching.
  };
  static constexpr std::array<std::string_view, 4> kEndNames{"recovered", "emptied", "node-deleted",
                                                             "unseen"};

  // Empty for a node whose taints evict no pod yet. Only the leader's memory has such a record.
  std::string name;
  std::string node;
  std::string node_uid;
  std::string zone;
  Time began = 0;
  std::optional<Time> ended;
  End how_ended = End::kRecovered;

  // The node as it was last seen. The last period has its taints.
  Time ready_changed = 0;
  Time taints_written = 0;
  std::vector<TaintPeriod> periods;  // Oldest first, and never empty.

  std::map<std::string, EvictionCounts> workloads;  // By NAMESPACE/KIND/NAME.
  std::vector<std::string> pauses;                  // The first few that covered one of its pods.

  bool is_open() const { return !name.empty() && !ended; }
  // The length so far, if the outage has not ended.
  Time length(Time now) const { return ended.value_or(now) - began; }
  // Over all its workloads.
  EvictionCounts total() const;
  // False if the node's only trouble was a taint that someone put on it.
  bool is_failure() const;
  // The longest that the node had NoExecute taints without a break, which is what a pod's timer
  // counts.
  Time tainted_for(Time now) const;
  // Whether the node looks as it did when it was last seen.
  bool matches(const Node& current) const;
  // Whether `matches` would notice every change that nobody watched. An undated taint that is taken
  // off and put back shows only in managedFields, which a Node may lack.
  bool is_verifiable() const;

  bool operator==(const Outage&) const = default;
};
using OutageRef = std::shared_ptr<const Outage>;

Taints evicting_taints(const Node& node);

// The values of `evictAfter` that people usually choose among.
inline constexpr std::array<Time, 6> kUsualTimes{30, 60, 120, 300, 900, 3600};
inline constexpr size_t kOutagesOfAFlappingNode = 3;

}  // namespace reprieve
