// The view of the cluster for a command, which reads it once, and only as much as it needs.
#pragma once

#include <unordered_map>

#include "report/installation.h"
#include "report/selection.h"

namespace reprieve {

// At first it has only the selection's nodes, and no guard. Each call that reads throws ApiError
// and InputError. Once the reading is done, any thread may use it.
class CommandView {
 public:
  // `selection` must outlive it. `ns` is the one namespace that will be asked about, or empty.
  CommandView(const Selection& selection, std::string ns);
  explicit CommandView(const Selection& selection) : CommandView(selection, selection.ns()) {}
  CommandView(const CommandView&) = delete;

  const Installation& read_installation();
  // The policy that the options name, or else the webhook's.
  void read_policy(const PolicyOptions& options);
  // The same, but if the webhook's cannot be read it warns that `consequence`, unless that is
  // empty.
  void read_policy_if_any(const PolicyOptions& options, std::string_view consequence);
  void use_policy(std::optional<Policy> policy);
  // Whether the guard is on, and if so its pauses, its records and the policy. What the user may
  // not read is marked as unread. Call it again to bring the view up to date.
  void read_guard();

  // As of the last reading.
  const ClusterView& get() const { return view_; }
  // Null if it has not been read.
  const Policy* policy() const { return has_policy_ ? view_.policy.get() : nullptr; }
  const Selection& selection() const { return selection_; }
  // As of now, for a plan.
  Situation situation_of(const LivePod& pod, const NodeRef& node) const;

 private:
  const Selection& selection_;
  const std::string ns_;
  std::optional<Installation> installation_;
  bool asked_for_policy_ = false;
  bool has_policy_ = false;
  std::unordered_map<std::string, OutageRef> stored_;  // The newest of each node.
  ClusterView view_;
};

}  // namespace reprieve
