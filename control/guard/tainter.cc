// Keeps `guard.taintUpTo`: failed nodes get the node controller's taint early while few are down,
// and lose it again when too many are.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "control/cache/stored_nodes.h"
#include "control/guard/guard_loop.h"
#include "policy/guard/taints.h"

namespace reprieve {
namespace {

constexpr Time kConfirmationLasts = 3;

std::string share_text(DownCount count) { return fmt::format("{} of {}", count.down, count.nodes); }

// It sends nothing unless some node's taint must come or go.
class Tainter final : public GuardTask {
 public:
  using GuardTask::GuardTask;

  void step(Clock::time_point /*now*/) override {
    const ClusterView& view = leader_.current();
    const int percent =
        cache().is_current() && pauses_.has_read() ? view.policy->guard.taint_up_to : 0;
    const bool resumes = std::exchange(percent_, percent) != percent;
    const bool counts = std::exchange(last_counted_, view.now) != view.now || resumes;
    if (counts && cache().complete()) {
      count(cache().nodes(), resumes);
      if (view.every_node_is_down || (percent != 0 && nodes_.count.is_above(percent)))
        take_taints_off();
    }
    if (view.now > confirmed_until_) confirmed_.clear();
    for (; !confirmed_.empty() && !writes_.is_full(); confirmed_.pop_back()) {
      if (may_taint(confirmed_.back().node)) taint(confirmed_.back());
    }
    const auto is_due = [&](const auto& each) { return may_taint(*cache().node(each.first)); };
    if (!counts || !confirmed_.empty() || !nodes_poll_.is_due() ||
        std::ranges::none_of(candidates_, is_due)) {
      return;
    }
    // A watch can lag unnoticed, so the count that decides is made from a fresh list.
    nodes_poll_.step(list_stored_nodes,
                     [this](std::vector<StoredNode> listed, const ApiError* failure, Time asked) {
                       if (leader_.troubles.note(LeaderTask::kTaint, "nodes", failure))
                         confirm(std::move(listed));
                       // A large cluster's lists take longer, and are then made less often.
                       return asked + std::clamp<Time>(4 * (leader_.api.now() - asked), 2, 10);
                     });
  }

 private:
  struct Candidate {
    Time failed_since = 0;  // When this leader first saw that.
    Time ready_changed = 0;
    bool audited = false;
  };

  void node_changed(const std::string& name) override {
    const NodeRef node = cache().node(name);
    const Time now = leader_.api.now();
    if (node && early_taint_of(*node) != nullptr) {
      tainted_.insert(name);
    } else {
      tainted_.erase(name);
    }
    // Count at each change too: a watch that has lagged can bring a mass failure and its recovery
    // between two turns.
    if (percent_ != 0 && cache().is_current() && cache().node_view().marked().is_above(percent_))
      nodes_.hold_back_until(now + kStragglersReturn);

    if (!node || node->awaited_taint().empty()) {
      candidates_.erase(name);
    } else if (Candidate& known = candidates_[name];
               known.failed_since == 0 || known.ready_changed != node->ready_changed) {
      known = {now, node->ready_changed};
    }
  }

  // `with_past` is for nodes whose recoveries may not have been seen.
  void count(const NodesByName& nodes, bool with_past) {
    const Time now = leader_.api.now();
    nodes_.count = cache().node_view().count(nodes, now);
    if (percent_ == 0) return;
    if (nodes_.count.is_above(percent_)) nodes_.hold_back_until(now + kStragglersReturn);
    if (const Time last = with_past ? last_mass_failure(nodes, percent_, now) : 0; last != 0)
      nodes_.hold_back_until(last + kStragglersReturn);
    const bool holds_back = now <= nodes_.holds_back_until && !candidates_.empty();
    if (!std::exchange(told_of_hold_, holds_back) && holds_back) {
      report_(GuardEvent::about(
          "not tainting", "down", share_text(nodes_.count),
          fmt::format("over {}% of all nodes are down, or may have been in the last five minutes",
                      percent_)));
    }
  }

  // `node` may be newer than the cache's.
  bool may_taint(const Node& node) const {
    const ClusterView& view = leader_.current();
    const auto known = candidates_.find(node.name);
    if (percent_ == 0 || nodes_.count.nodes == 0 || view.now <= nodes_.holds_back_until ||
        view.manager.away || known == candidates_.end() || node.awaited_taint().empty()) {
      return false;
    }
    const auto& [failed_since, ready_changed, audited] = known->second;
    if (ready_changed != node.ready_changed ||
        (audited && view.policy->defaults.mode == Mode::kAudit) ||
        !has_settled(node, failed_since, cache().node_view(), view.now)) {
      return false;
    }
    return is_worth_tainting(node, pods_on(node.name), view);
  }

  void confirm(std::vector<StoredNode> listed) {
    NodesByName nodes;
    for (const StoredNode& each : listed) {
      Node node = each.node;
      // A recovery that the watch has brought is in the count already.
      const NodeRef cached = cache().node(node.name);
      if (cached && cached->ready_changed == node.ready_changed) node.ready_changed = 0;
      nodes[each.node.name] = std::make_shared<const Node>(std::move(node));
    }
    count(nodes, true);
    std::erase_if(listed, [&](const StoredNode& each) { return !may_taint(each.node); });
    confirmed_ = std::move(listed);
    confirmed_until_ = leader_.api.now() + kConfirmationLasts;
  }

  void taint(const StoredNode& stored) {
    const std::string name = stored.node.name;
    const std::string why =
        fmt::format("it is {}, and {} nodes are down", short_taint_name(stored.node.failure_key()),
                    share_text(nodes_.count));
    if (leader_.current().policy->defaults.mode == Mode::kAudit) {
      candidates_.at(name).audited = true;
      return report_(GuardEvent::audited("taintUpTo", "node", name, why));
    }
    const auto write = [stored](Api& api, const Call& terms) {
      StoredNode edited = stored;
      Node& node = edited.node;
      node.tainted_by_guard = api.now();
      node.taints.push_back(
          {.key = std::string(node.failure_key()), .added = node.tainted_by_guard});
      return write_taints(api, edited, terms.stop);
    };
    writes_.start("node " + name, write, [this, name, why](bool written) {
      if (written) report_(GuardEvent::about("tainted", "node", name, why, &kTaintedNodes));
    });
  }

  // When every node is down, the node controller takes its taints off once, and misses any that
  // Reprieve writes just then. So Reprieve removes its own in every mode, and after `taintUpTo` has
  // left the policy.
  void take_taints_off() {
    const std::string why = share_text(nodes_.count) + " nodes are down";
    const auto edit = [](Node& node) {
      if (const Taint* own = early_taint_of(node)) std::erase(node.taints, Taint(*own));
    };
    for (const std::string& name : tainted_) {
      const auto write = [name, edit](Api& api, const Call& terms) {
        return edit_taints(api, name, edit, terms.stop);
      };
      writes_.start("node " + name, write, [this, name, why](bool removed) {
        if (!removed) return;
        tainted_.erase(name);
        last_counted_ = 0;  // The next ones need not wait for the next second.
        report_(GuardEvent::about("untainted", "node", name, why));
      });
    }
  }

  NodeReport& nodes_ = shared_.nodes;
  int percent_ = 0;  // The limit. 0 if there is none, or the view may be missing something.
  std::map<std::string, Candidate> candidates_;
  std::set<std::string> tainted_;
  Calls writes_{leader_, LeaderTask::kTaint, 16};
  Poll nodes_poll_ = leader_.poll();
  // From a fresh list of nodes, and to be tainted before `confirmed_until_`.
  std::vector<StoredNode> confirmed_;
  Time confirmed_until_ = 0;
  bool told_of_hold_ = false;
  Time last_counted_ = 0;
};

}  // namespace

std::unique_ptr<GuardTask> make_tainter(GuardTask::Shared& shared) {
  return std::make_unique<Tainter>(shared);
}

}  // namespace reprieve
