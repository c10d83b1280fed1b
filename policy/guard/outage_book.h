// The leader's Outage records: opened, kept up to date and ended as nodes and pods change.
#pragma once

#include <functional>
#include <unordered_map>

#include "policy/model/outage.h"

namespace reprieve {

// It has no clock, lock or I/O. A record that has been handed out never changes: each change makes
// a new one.
class OutageBook {
 public:
  static constexpr size_t kMostPeriods = 32;
  static constexpr size_t kMostWorkloads = 20;
  static constexpr size_t kMostPauses = 5;
  static constexpr std::string_view kOtherWorkloads = "(other)";

  // Called with each new version of a record that is open or has just ended. `urgent` means that
  // deadlines depend on the change, and is false if only counts have changed.
  using Changed = std::function<void(const OutageRef&, bool urgent)>;
  explicit OutageBook(Changed changed) : changed_(std::move(changed)) {}

  // Null if the node has neither a NoExecute taint nor an open Outage.
  OutageRef find(const std::string& node) const { return value_in(entries_, node).record; }

  // `before` or `after` is null if the Node did not or does not exist. `watched` is false if other
  // changes may have come between the two. `evicts_a_pod` is as in `pods_changed`.
  void node_changed(const NodeRef& before, const NodeRef& after, bool watched, bool evicts_a_pod,
                    Time now);
  // Whether the node's taints, or those that its failure will bring, evict one of its pods.
  void pods_changed(const Node& node, bool evicts_a_pod, Time now);
  void count(const Pod& pod, int64_t EvictionCounts::*what, Time now);
  void note_pause(const std::string& node, const std::string& pause);

  // Takes over an open record that an earlier leader stored, or ends it. `node` is null if it has
  // gone. Call `pods_changed` afterwards.
  void adopt(Outage stored, const Node* node, Time now);

 private:
  struct Entry {
    OutageRef record;
    // The Node as it was at the start of the newest period whose beginning nobody saw.
    NodeRef first_seen;
  };

  void put(Outage record, bool urgent);
  void end(Outage record, Outage::End how, Time now);
  void settle(Outage record, const Node& node, bool opens, bool evicts_a_pod, Outage::End how,
              Time now);

  const Changed changed_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace reprieve
