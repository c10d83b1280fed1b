#include "policy/guard/node_view.h"

namespace reprieve {
namespace {

using Pulse = std::optional<NodeView::Pulse>;

constexpr Time kUsualLeaseDuration = 40;
// Spares wait this long at most for other failed nodes to be closed to the scheduler.
constexpr Time kLongestWaitForOthers = 120;

// Kubernetes also takes a node's status for a heartbeat. So a Ready node whose Lease has not been
// renewed for minutes does not use its Lease.
Pulse pulse_in_use(const Node& node, const NodeView& leases, Time now) {
  constexpr Time kAbandonedAfter = 600;
  const Pulse pulse = leases.pulse_of(node.name, now);
  const bool is_abandoned =
      pulse && !node.has_failed() &&
      now - (pulse->heard != 0 ? pulse->heard : pulse->arrived) > kAbandonedAfter;
  return is_abandoned || (pulse && pulse->duration <= 0) ? std::nullopt : pulse;
}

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

struct Census {
  DownCount silent;
  bool has_healthy = false;
  bool has_unbarred = false;  // The scheduler could still put a spare on some failed node.
};

Census take_census(const NodesByName& nodes, const NodeView& leases, Time now) {
  Census census;
  for (const auto& [name, node] : nodes) {
    const Pulse pulse = pulse_in_use(*node, leases, now);
    // Count late nodes too: nodes that fail together renewed their Leases at different moments.
    census.silent.add(*node, node->ready == Node::Ready::kUnknown || is_late(pulse));
    census.has_healthy |= node->ready == Node::Ready::kTrue && !node->is_down() && !is_late(pulse);
    census.has_unbarred |= (node->has_failed() || is_silent(pulse)) && !is_barred(*node);
  }
  return census;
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

// Notes a failure or a recovery.
void NodeCourses::follow(Known& known, const Node& node, const Pulse& pulse, Time now) {
  NodeCourse& course = known.course;
  if (course.is_down == node.is_down()) return;
  course.is_down = node.is_down();
  course.since = now;
  if (!course.is_down) {
    known.recovered = now;
    return;
  }
  if (node.ready == Node::Ready::kUnknown) {
    course.since = pulse && pulse->heard != 0 ? pulse->heard : course_of(node, now).since;
  } else if (pulse && !node.has_failed()) {
    course.since -= pulse->silent_for;
  }
  if (known.recovered) course.was_well_for = std::max<Time>(course.since - *known.recovered, 0);
}

std::vector<std::string> NodeCourses::review(const NodesByName& nodes, const NodeView& leases,
                                             EvictAfter taint_after, Time now) {
  const Census census = take_census(nodes, leases, now);
  if (census.silent.down > 1 && census.silent.is_above(10)) last_crowded_ = now;
  if (!census.has_healthy) last_without_healthy_ = now;
  // Wait after a large silence, so that its last nodes are not taken for a new, small failure.
  const bool few_are_silent = now > last_crowded_ + kSilentAfter;
  const bool has_healthy = now > last_without_healthy_ + kSilentAfter;

  std::vector<std::string> changed;
  for (const auto& [name, node] : nodes) {
    const Pulse pulse = pulse_in_use(*node, leases, now);
    const auto [entry, is_new] = known_.try_emplace(name);
    Known& known = entry->second;
    NodeCourse& course = known.course;
    const NodeCourse before = course;
    if (is_new && !node->is_down()) {
      course.since = course_of(*node, now).since;
      if (node->has_recovered()) known.recovered = course.since;
    }
    follow(known, *node, pulse, now);

    const bool is_heard = is_on_time(pulse, now);
    const bool is_lost = node->has_failed() ? node->ready == Node::Ready::kFalse || !is_heard
                                            : is_silent(pulse) && few_are_silent;
    course.may_start_spares = course.is_down && is_lost && has_healthy && is_barred(*node) &&
                              (!census.has_unbarred || now >= course.since + kLongestWaitForOthers);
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
