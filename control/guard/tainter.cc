#include "control/guard/tainter.h"

#include <fmt/format.h>

#include <algorithm>

#include "kube/client/list.h"
#include "policy/guard/forecast.h"

namespace reprieve {
namespace {

constexpr size_t kMostTaintsAtOnce = 16;
constexpr Time kConfirmationLasts = 3;

// A large cluster's lists take longer, and are then made less often.
Time next_list_after(Time asked, Time now) {
  return asked + std::clamp<Time>(4 * (now - asked), 2, 10);
}

LeaseVersions list_node_leases(Api& api, Call terms) {
  terms.path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
  LeaseVersions versions;
  const auto keep = [&](Json lease) {
    versions[lease["metadata"]["name"].string()] = lease["metadata"]["resourceVersion"].text();
  };
  list(api, terms, keep, [](const UnreadableObject&) {});
  return versions;
}

}  // namespace

void Tainter::node_changed(const std::string& name) {
  const NodeRef node = cache().node(name);
  if (node && early_taint_of(*node) != nullptr) {
    tainted_.insert(name);
  } else {
    tainted_.erase(name);
  }
  if (node && node->has_failed()) {
    failed_.insert(name);
  } else {
    failed_.erase(name);
  }
  // A watch that has lagged brings a failure and its recovery between two turns.
  const DownCount marked{std::ssize(failed_), std::ssize(cache().nodes())};
  if (counted_for_percent_ != 0 && cache().is_current() && marked.is_above(counted_for_percent_))
    rules_.too_many_were_down(leader_.api.now());

  if (!node || awaited_taint(*node).empty()) {
    candidates_.erase(name);
  } else if (Candidate& known = candidates_[name];
             known.failed_since == 0 || known.ready_changed != node->ready_changed) {
    known = {leader_.api.now(), node->ready_changed};
  }
}

void Tainter::count(const NodesByName& nodes, const ClusterView& view) {
  last_count_ = rules_.count(nodes, view.policy->guard.taint_up_to, view.now);
  if (view.every_node_is_down) rules_.too_many_were_down(view.now);
  const bool holds_back = rules_.holds_back(view.now) && !candidates_.empty();
  if (!std::exchange(told_of_hold_, holds_back) && holds_back) {
    hooks_.acted(
        {OutageAct::Kind::kTaintsHeld, fmt::format("{} of {}", last_count_.down, last_count_.nodes),
         fmt::format("over {}% of all nodes are down, or may have been in the last five minutes",
                     view.policy->guard.taint_up_to)});
  }
}

bool Tainter::is_wanted(const std::string& name, const ClusterView& view) const {
  if (candidates_.at(name).audited && view.policy->defaults.mode == Mode::kAudit) return false;
  std::vector<LivePod> pods;
  for (const PodStore::Id id : cache().pods_on(name)) pods.push_back(cache().pods().get(id));
  return is_worth_tainting(*cache().node(name), pods, view);
}

// `node` may be newer than the cache's.
bool Tainter::may_taint(const Node& node, const ClusterView& view) const {
  const auto known = candidates_.find(node.name);
  return counted_for_percent_ != 0 && !view.manager.away && known != candidates_.end() &&
         known->second.ready_changed == node.ready_changed && !awaited_taint(node).empty() &&
         rules_.may_taint(node, known->second.failed_since, view.now) && is_wanted(node.name, view);
}

void Tainter::step() {
  const ClusterView& view = leader_.current();
  const bool is_new_second = std::exchange(last_step_, view.now) != view.now;
  if (is_new_second && view.every_node_is_down) take_taints_off();
  const int percent =
      cache().is_current() && pauses_.has_read() ? view.policy->guard.taint_up_to : 0;
  const bool resumes = std::exchange(counted_for_percent_, percent) != percent;
  if (percent == 0 || view.now > confirmed_until_) confirmed_.clear();
  if (percent == 0 || !(is_new_second || resumes || !confirmed_.empty())) return;
  if (resumes) {
    rules_.too_many_were_down(last_mass_failure(cache().nodes(), percent, view.now));
    // The replicas may have been cut off together with every node.
    rules_.too_many_were_down(view.unled_until);
  }
  count(cache().nodes(), view);

  for (; !confirmed_.empty() && being_written_.size() < kMostTaintsAtOnce; confirmed_.pop_back()) {
    if (may_taint(confirmed_.back().node, view)) taint(confirmed_.back(), view);
  }
  if (view.now < next_list_ || !confirmed_.empty()) return;
  // While the Ready conditions alone are above the limit, the Leases have nothing to add.
  if (DownCount{std::ssize(failed_), std::ssize(cache().nodes())}.is_above(percent)) return;
  const auto wanted = [&](const auto& candidate) { return is_wanted(candidate.first, view); };
  next_list_ = view.now + 2;
  if (std::ranges::any_of(candidates_, wanted)) list_leases();
}

void Tainter::list_leases() {
  next_list_ = kUnknownTime;
  leader_.workers.ask(
      [&api = leader_.api, terms = leader_.workers.one_try()] {
        return list_node_leases(api, terms);
      },
      [this, asked = leader_.api.now()](const LeaseVersions& versions, const ApiError* failure) {
        const ClusterView& view = leader_.current();
        next_list_ = next_list_after(asked, view.now);
        if (!leader_.troubles.note(LeaderTask::kTaint, "the nodes' Leases", failure)) return;
        rules_.take_leases(versions, asked, view.now);
        if (view.policy->guard.taint_up_to == 0) return;
        count(cache().nodes(), view);
        const auto is_due = [&](const auto& each) {
          return may_taint(*cache().node(each.first), view);
        };
        if (std::ranges::any_of(candidates_, is_due)) list_nodes(asked);
      });
}

// A watch can lag unnoticed, so the count that decides is made from a fresh list.
void Tainter::list_nodes(Time began) {
  next_list_ = kUnknownTime;
  leader_.workers.ask(
      [&api = leader_.api, terms = leader_.workers.one_try()] {
        return list_stored_nodes(api, terms);
      },
      [this, began](std::vector<StoredNode> listed, const ApiError* failure) {
        const ClusterView& view = leader_.current();
        next_list_ = next_list_after(began, view.now);
        if (!leader_.troubles.note(LeaderTask::kTaint, "nodes", failure) ||
            view.policy->guard.taint_up_to == 0) {
          return;
        }
        NodesByName nodes;
        for (const StoredNode& each : listed) {
          Node node = each.node;
          // A recovery that the watch has brought is in the count already.
          const NodeRef cached = cache().node(node.name);
          if (cached && cached->ready_changed == node.ready_changed) node.ready_changed = 0;
          nodes[each.node.name] = std::make_shared<const Node>(std::move(node));
        }
        rules_.too_many_were_down(
            last_mass_failure(nodes, view.policy->guard.taint_up_to, view.now));
        count(nodes, view);
        std::erase_if(listed, [&](const StoredNode& each) { return !may_taint(each.node, view); });
        confirmed_ = std::move(listed);
        confirmed_until_ = view.now + kConfirmationLasts;
      });
}

void Tainter::taint(const StoredNode& stored, const ClusterView& view) {
  const std::string name = stored.node.name;
  OutageAct act{
      OutageAct::Kind::kTainted, name,
      fmt::format("it is {}, and {} of {} nodes are down",
                  short_taint_name(stored.node.failure_key()), last_count_.down, last_count_.nodes),
      view.policy->defaults.mode == Mode::kAudit};
  if (act.audited) {
    candidates_.at(name).audited = true;
    return hooks_.acted(act);
  }
  if (!being_written_.insert(name).second) return;
  leader_.workers.start([&api = leader_.api, stored,
                         stop = leader_.workers.stop()] { add_early_taint(api, stored, stop); },
                        [this, act = std::move(act)](const ApiError* failure) {
                          being_written_.erase(act.subject);
                          const bool gone = failure != nullptr && failure->status() == 404;
                          leader_.troubles.note(LeaderTask::kTaint, "node " + act.subject,
                                                gone ? nullptr : failure);
                          if (failure == nullptr) hooks_.acted(act);
                        });
}

// The node controller does so too, but only once, and so misses a taint that is written just then.
// This is done in every mode, and after `taintUpTo` has left the policy.
void Tainter::take_taints_off() {
  for (const std::string& name : tainted_) {
    if (being_written_.size() >= kMostTaintsAtOnce || !being_written_.insert(name).second) continue;
    leader_.workers.ask(
        [&api = leader_.api, name, stop = leader_.workers.stop()] {
          const auto stored = read_stored_node(api, name, stop);
          const Taint* own = stored ? early_taint_of(stored->node) : nullptr;
          if (own != nullptr) remove_taint(api, *stored, *own, stop);
          return own != nullptr;
        },
        [this, name](bool removed, const ApiError* failure) {
          being_written_.erase(name);
          leader_.troubles.note(LeaderTask::kTaint, "node " + name, failure);
          if (removed) hooks_.acted({OutageAct::Kind::kUntainted, name, "every node is down"});
        });
  }
}

}  // namespace reprieve
