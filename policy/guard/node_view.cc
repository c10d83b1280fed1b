#include "policy/guard/node_view.h"

namespace reprieve {
namespace {

using Pulse = std::optional<NodeView::Pulse>;

constexpr Time kUsualLeaseDuration = 40;
// Spares wait this long at most for other failed nodes to be closed to the scheduler.
constexpr Time kLongestWaitForOthers = 120;

// The longest that a working kubelet's Lease stands still, with clocks that count whole seconds.
Time longest_gap(const Pulse& pulse) { return pulse->duration / 4 + 1; }
bool is_late(const Pulse& pulse) { return pulse && pulse->silent_for > longest_gap(pulse); }
bool is_silent(const Pulse& pulse) {
  return is_late(pulse) && pulse->silent_for >= pulse->duration / 2;
}
bool is_on_time(const Pulse& pulse, Time now) {
  return pulse && now - pulse->heard <= longest_gap(pulse) + 1;
}

// The scheduler goes by taints, and not by the Ready condition.
bool is_barred_by_kubernetes(const Node& node) {
  return std::ranges::any_of(node.taints, [](const Taint& taint) {
    return is_builtin(taint.key) && taint.effect == kNoSchedule;
  });
}
bool is_barred(const Node& node) {
  return node.is_tainted_silent() || is_barred_by_kubernetes(node);
}

// Notes a failure or a recovery.
void follow_change(NodeCourse& course, const Node& node, const Pulse& pulse, Time now) {
  course.is_down = node.is_down();
  course.since = now;
  if (!course.is_down) {
    course.recovered = now;
    return;
  }
  if (node.ready == Node::Ready::kUnknown) {
    course.since = pulse && pulse->heard != 0 ? pulse->heard : course_of(node, now).since;
  } else if (pulse && !node.has_failed()) {
    course.since -= pulse->silent_for;
  }
  if (course.recovered) course.was_well_for = std::max<Time>(course.since - *course.recovered, 0);
}

}  // namespace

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

// Kubernetes also takes a node's status for a heartbeat. So a Ready node whose Lease has not been
// renewed for minutes does not use its Lease.
std::optional<NodeView::Pulse> NodeView::pulse_of(const Node& node, Time now) const {
  constexpr Time kAbandonedAfter = 600;
  const auto seen = leases_.find(node.name);
  if (seen == leases_.end()) return std::nullopt;
  const auto& [lease, arrived, heard] = seen->second;
  const bool is_abandoned = now - (heard != 0 ? heard : arrived) > kAbandonedAfter;
  if (lease.duration <= 0 || (is_abandoned && !node.has_failed())) return std::nullopt;
  return Pulse{lease.duration, heard, silent_for(node.name, now)};
}

DownCount NodeView::count(const NodesByName& nodes, Time now) const {
  DownCount count;
  for (const auto& [name, node] : nodes)
    count.add(*node, node->has_failed() || silent_for(name, now) >= kSilentAfter);
  return count;
}

NodeCourse course_of(const Node& node, Time now) {
  NodeCourse course{.is_down = node.is_down(),
                    .since = std::min(node.ready_changed, now),
                    .may_start_spares = node.is_down(),
                    .is_steady = !node.is_down(),
                    .settles_in = kUsualLeaseDuration / 4};
  // Kubernetes marks a node only after it has been silent for a while.
  if (node.ready == Node::Ready::kUnknown) course.since -= kUsualLeaseDuration;
  if (node.is_down() && !node.has_failed()) course.since = now - kSilentAfter;
  return course;
}

std::vector<std::string> NodeCourses::review(const NodesByName& nodes, const NodeView& leases,
                                             EvictAfter taint_after, Time now) {
  DownCount silent;
  bool any_is_healthy = false;
  bool has_unbarred = false;  // The scheduler could still put a spare on some failed node.
  for (const auto& [name, node] : nodes) {
    const Pulse pulse = leases.pulse_of(*node, now);
    // Count late nodes too: nodes that fail together renewed their Leases at different moments.
    silent.add(*node, node->ready == Node::Ready::kUnknown || is_late(pulse));
    any_is_healthy |= node->ready == Node::Ready::kTrue && !node->is_down() && !is_late(pulse);
    has_unbarred |= (node->has_failed() || is_silent(pulse)) && !is_barred(*node);
  }
  if (silent.down > 1 && silent.is_above(10)) last_crowded_ = now;
  if (!any_is_healthy) last_without_healthy_ = now;
  // Wait after a large silence, so that its last nodes are not taken for a new, small failure.
  const bool few_are_silent = now > last_crowded_ + kSilentAfter;
  const bool has_healthy = now > last_without_healthy_ + kSilentAfter;

  std::vector<std::string> changed;
  for (const auto& [name, node] : nodes) {
    const Pulse pulse = leases.pulse_of(*node, now);
    const auto [entry, is_new] = known_.try_emplace(name);
    NodeCourse& course = entry->second;
    const NodeCourse before = course;
    if (is_new && !node->is_down()) {
      course.since = course_of(*node, now).since;
      if (node->has_recovered()) course.recovered = course.since;
    }
    if (course.is_down != node->is_down()) follow_change(course, *node, pulse, now);

    const bool is_heard = is_on_time(pulse, now);
    const bool is_lost = node->has_failed() ? node->ready == Node::Ready::kFalse || !is_heard
                                            : is_silent(pulse) && few_are_silent;
    course.may_start_spares = course.is_down && is_lost && has_healthy && is_barred(*node) &&
                              (!has_unbarred || now >= course.since + kLongestWaitForOthers);
    // Until the Leases have been read, a silent node looks like one that keeps none.
    const bool keeps_no_lease = !pulse && leases.is_watching();
    course.is_steady = !course.is_down && (is_heard || keeps_no_lease);
    course.settles_in = (pulse ? pulse->duration : kUsualLeaseDuration) / 4;

    // In a large failure Kubernetes marks nodes slowly, and the spares of the first would land on
    // the rest. So those are tainted too, once their Leases have run out.
    const bool earns_taint = has_healthy && is_silent(pulse) &&
                             EvictAfter(pulse->silent_for) >= taint_after &&
                             (few_are_silent || pulse->silent_for > pulse->duration);
    const bool keeps_taint = node->is_tainted_silent() && !is_heard && !keeps_no_lease;
    course.wants_taint =
        !taint_after.is_never() && !is_barred_by_kubernetes(*node) && (earns_taint || keeps_taint);
    if (course != before) changed.push_back(name);
  }
  if (known_.size() > nodes.size())
    std::erase_if(known_, [&](const auto& each) { return !nodes.contains(each.first); });
  return changed;
}

}  // namespace reprieve
