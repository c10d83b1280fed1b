// The Pause resource, which stops the taint evictions of the pods that it covers.
#pragma once

#include <algorithm>
#include <span>

#include "policy/model/pod.h"

namespace reprieve {

// A pod is covered if every part holds, and a part that is empty always does.
struct PauseScope {
  std::vector<std::string> nodes;  // Sorted.
  Selector node_selector;
  std::vector<std::string> namespaces;  // `*` stands for any run of characters.
  Selector pod_selector;

  // With no `node`, its labels are unknown and are taken to match.
  bool covers(const Pod& pod, const Node* node) const;
  // "pods in shop on nodes with zone=a", or "every pod".
  std::string text() const;

  bool operator==(const PauseScope&) const = default;
};

// What a Pause's status says of the pods behind it.
struct PauseCounts {
  int64_t waiting = 0;
  int64_t spared = 0;
  int64_t evicted_afterwards = 0;

  bool operator==(const PauseCounts&) const = default;
};

// The nodes whose failure an automatic pause is for.
struct DownNodes {
  std::vector<std::string> names;  // Sorted. A node that has recovered is taken out.
  std::vector<std::string>
      taints;             // The keys of the NoExecute taints that made some of them count.
  int64_t threshold = 0;  // The group is healthy again once fewer than this are left.

  bool operator==(const DownNodes&) const = default;
};

struct Pause {
  std::string name;
  std::string uid;
  std::string resource_version;
  int64_t generation = 0;
  Time created = 0;
  std::string paused_by;
  bool made_by_reprieve = false;  // Or by its plugin. Reprieve deletes no other.
  std::string group;              // Of nodes, if `autoPause` made it.

  std::string reason;
  std::optional<Time> until;
  PauseScope scope;
  // Why a selector could not be read. It is then left out, so the pause covers more.
  std::string flaw;

  std::optional<Time> ended;  // The mark that the API server's own enforcement goes by.
  PauseCounts counts;
  std::optional<Time> healthy;  // When its group was found healthy, and could have another.
  std::optional<DownNodes> down;
  // When the leader gave it the label that takes it out of the API server's own enforcement.
  std::optional<Time> labelled_ended;

  bool in_force(Time now) const { return !ended && (!until || now < *until); }
  // When it ended, or `now` if it is in force.
  Time end_by(Time now) const { return ended.value_or(std::min(now, until.value_or(now))); }
  // The API server cannot read a clock. It enforces a pause that has run out until that is marked.
  Time enforced_until(Time now) const {
    if (!ended) return now;
    return until && *ended >= *until ? labelled_ended.value_or(now) : *ended;
  }
};
using Pauses = std::vector<Pause>;

// The first that is in force and covers the pod, or null.
const Pause* pause_over(const Pod& pod, const Node* node, std::span<const Pause> pauses, Time now);

}  // namespace reprieve
