#include "policy/guard/node_view.h"

#include <algorithm>

namespace reprieve {

void DownCount::add(const Node& node, bool is_down, int step) {
  if (!node.counts_for_disruption()) return;
  nodes += step;
  if (is_down) down += step;
}

void NodeView::node_changed(const Node* before, const Node* after) {
  if (before != nullptr) marked_.add(*before, before->has_failed(), -1);
  if (after != nullptr) marked_.add(*after, after->has_failed());
}

void NodeView::lease_changed(const std::string& node, const KubeletLease* lease, Time now) {
  if (lease == nullptr) {
    leases_.erase(node);
    return;
  }
  const auto [seen, is_new] = leases_.try_emplace(node);
  if (!is_new && seen->second.lease == *lease) return;
  // A change that came in a list may be old.
  const Time undated = watching_ && !is_new ? now : 0;
  seen->second = {*lease, now, lease->written != 0 ? lease->written : undated};
}

void NodeView::set_watching(bool watching, Time now) {
  watching_ = watching;
  since_ = now;
}

std::string NodeView::version_of(const std::string& node) const {
  const auto seen = leases_.find(node);
  return seen == leases_.end() ? "" : seen->second.lease.version;
}

Time NodeView::silent_for(const std::string& node, Time now) const {
  const auto seen = leases_.find(node);
  return !watching_ || seen == leases_.end() ? 0 : now - std::max(seen->second.arrived, since_);
}

bool NodeView::is_heard(const std::string& node, Time now) const {
  const auto seen = leases_.find(node);
  return seen != leases_.end() && now <= seen->second.heard + kSilentAfter;
}

bool NodeView::is_dead(const Node& node, Time now) const {
  const auto seen = leases_.find(node.name);
  return node.has_failed() && watching_ &&
         (seen == leases_.end() || silent_for(node.name, now) > seen->second.lease.duration);
}

std::optional<NodeView::Pulse> NodeView::pulse_of(const std::string& node, Time now) const {
  const auto found = leases_.find(node);
  if (found == leases_.end()) return std::nullopt;
  const Seen& seen = found->second;
  return Pulse{seen.lease.duration, seen.heard, seen.arrived, silent_for(node, now)};
}

DownCount NodeView::count(const NodesByName& nodes, Time now) const {
  DownCount count;
  for (const auto& [name, node] : nodes)
    count.add(*node, node->has_failed() || silent_for(name, now) >= kSilentAfter);
  return count;
}

}  // namespace reprieve
