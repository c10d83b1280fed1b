// The Pause resource, which stops the taint evictions of the pods that it covers.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "policy/model/pod.h"

namespace reprieve {

// A pod is selected if every part holds, and a part that is empty always does.
struct PauseSelection {
  std::vector<std::string> nodes;  // Sorted.
  Selector node_selector;
  std::vector<std::string> namespaces;  // `*` stands for any run of characters.
  Selector pod_selector;
  std::vector<std::string> node_taints;  // As in Node::has_taint_like. Only `except` has them.

  bool needs_node() const { return !node_selector.empty() || !node_taints.empty(); }
  // With no `node`, its labels and taints are taken to match.
  bool selects(const Pod& pod, const Node* node) const {
    return selects(pod.ns, pod.labels, pod.node, node);
  }
  // Whether it takes the node itself, and not only the pods of some namespaces or with some labels.
  bool selects_whole(const Node& node) const { return selects("", {}, node.name, &node); }
  bool selects(std::string_view ns, const Labels& labels, const std::string& node_name,
               const Node* node) const;
  // "pods in shop on nodes with zone=a", or "every pod".
  std::string text() const;
  bool operator==(const PauseSelection&) const = default;
};

struct PauseScope : PauseSelection {
  std::vector<PauseSelection> except;  // None is empty.

  // With no `node`, this is true if the pod would be covered on some node. The API server's own
  // enforcement errs the same way.
  bool covers(const Pod& pod, const Node* node) const;
  // "every pod (except pods in shop)"
  std::string description() const;
  bool operator==(const PauseScope&) const = default;
};

// What a Pause's status says of the pods behind it.
struct PauseCounts {
  int64_t waiting = 0;
  int64_t spared = 0;
  int64_t evicted_afterwards = 0;
  int64_t lost = 0;

  bool operator==(const PauseCounts&) const = default;
};

// The nodes whose failure an automatic pause is for.
struct DownNodes {
  std::vector<std::string> names;  // Sorted. A node that has recovered is taken out.
  // The keys of the NoExecute taints that made some of them count as down.
  std::vector<std::string> taints;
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
  std::optional<Time> from;
  std::optional<Time> until;
  PauseScope scope;
  // When `except` may last have been edited. 0 if it is as the Pause was made.
  Time except_edited = 0;
  // Why a selector or an entry of `except` was left out, so that the pause covers more.
  std::string flaw;

  // The API server has no clock, so its own enforcement goes by these marks in the status. Only a
  // pause with `from` is marked as begun.
  bool begun = false;
  std::optional<Time> ended;
  std::string ended_by;
  PauseCounts counts;
  std::optional<Time> healthy;        // When its group was found healthy, and could have another.
  std::optional<Time> nodes_deleted;  // Or when the last of the nodes that it waited for had gone.
  std::optional<DownNodes> down;
  // When the leader gave it the label that takes it out of the API server's own enforcement.
  std::optional<Time> labelled_ended;
  std::optional<int64_t> generation_at_end;  // As it was then.

  Time start() const { return std::max(created, from.value_or(0)); }
  bool is_over(Time now) const { return ended || (until && now >= *until); }
  bool is_scheduled(Time now) const { return !is_over(now) && !has_begun(now); }
  bool in_force(Time now) const { return !is_over(now) && has_begun(now); }
  // A pause that was ended before its `from` never begins.
  bool has_begun(Time now) const { return begun || !from || end_by(now) >= *from; }
  // Whether someone has edited the pause since it ended, and seems to expect it to act again.
  bool is_edited_in_vain(Time now) const {
    return ended && labelled_ended && generation > generation_at_end.value_or(generation) &&
           (!until || now < *until);
  }
  // When an automatic pause's failure was over: its nodes were healthy again, or were deleted.
  std::optional<Time> outage_closed() const { return healthy ? healthy : nodes_deleted; }
  // When it ended, or `now` if it has not.
  Time end_by(Time now) const { return ended.value_or(std::min(now, until.value_or(now))); }
  // Until when the API server enforced the pause. It has no clock, so it enforces a pause that has
  // run out until the leader labels it as ended.
  Time enforced_until(Time now) const {
    if (!ended) return now;
    return until && *ended >= *until ? labelled_ended.value_or(now) : *ended;
  }
};
using Pauses = std::vector<Pause>;

// The first that is in force and covers the pod, or null.
const Pause* pause_over(const Pod& pod, const Node* node, std::span<const Pause> pauses, Time now);
// When a pause last covered the pod: `now` if one does, and 0 if none has.
Time last_paused(const Pod& pod, const Node* node, std::span<const Pause> pauses, Time now);

// Finds each step in the life of each Pause once, for the leader's log and counters.
enum class PauseChange : uint8_t {
  kScheduled,
  kBegan,
  kNarrowed,  // It got another entry in `except`.
  kResumed,
  kRanOut,
  kCancelled,  // Before it began.
  kDeleted,
};
inline constexpr std::array<std::string_view, 7> kPauseChangeNames{
    "scheduled", "began", "narrowed", "resumed", "ran-out", "cancelled", "deleted"};
inline std::string_view name_of(PauseChange change) {
  return kPauseChangeNames.at(static_cast<size_t>(change));
}

// The step with which a pause that is over ended.
PauseChange how_it_ended(const Pause& pause, Time now);

// It has no clock, lock or I/O.
class PauseJournal {
 public:
  using Tell = std::function<void(PauseChange, const Pause&)>;
  explicit PauseJournal(Tell tell) : tell_(std::move(tell)) {}

  // Tells what has happened since the last call. The first call leaves out what happened before
  // `last_led`, since the previous leader has told of that.
  void review(const Pauses& stored, Time last_led, Time now);

 private:
  struct Seen {
    Pause pause;
    bool begun = false;
    bool over = false;
  };

  const Tell tell_;
  std::map<std::string, Seen> seen_;  // By uid.
  bool has_reviewed_ = false;
};

}  // namespace reprieve
