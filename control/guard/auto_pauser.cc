// Makes and ends the Pauses of `guard.autoPause`.

#include <set>
#include <unordered_map>
#include <utility>

#include "control/cache/cluster_cache.h"
#include "control/guard/guard_loop.h"
#include "policy/guard/auto_pause.h"

namespace reprieve {
namespace {

// It keeps count of the nodes that are down. A change costs at most a pass over the pods of one
// node, and nothing if that node has no trouble.
class AutoPauser final : public GuardTask {
 public:
  using GuardTask::GuardTask;

  // Afterwards the view has a Pause for each group that has tripped, even if it is not stored yet.
  void step(Clock::time_point /*now*/) override {
    // A later list, which can take a minute, leaves the cache whole and must not hold up a pause.
    has_seen_everything_ = has_seen_everything_ || cache().complete();
    if (!has_seen_everything_ || !pauses_.has_read()) return;
    const ClusterView& view = leader_.current();
    const Time now = view.now;
    const uint64_t revision = pauses_.revision();
    if (!count_changes(view) && now == reviewed_ && revision == reviewed_pauses_) return;
    reviewed_ = now;
    reviewed_pauses_ = revision;
    outages_.review(groups_, cache().nodes(), pauses_.stored(), now, cache().is_current());
    const bool audits = policy_->defaults.mode == Mode::kAudit;
    if (audits) outages_.forget_owed();
    tell_audited(audits ? groups_.tripped() : std::set<std::string>(), now);
    pauses_.create(outages_.owed(now));
  }

  void amend(GuardCounts& counts) const override {
    for (Pause& pause : counts.pauses) outages_.bring_up_to_date(pause, reviewed_);
  }

 private:
  struct Counted {
    NodeRef node;
    NodeTrouble trouble;
  };

  void pod_changed(Id id, const LivePod& /*pod*/) override { pod_deleted(id); }
  void pod_deleted(Id id) override {
    const std::string& name = cache().pods().node(id);
    const NodeRef node = cache().node(name);
    if (node && (node->has_failed() || cache().outages().find(name))) changed_.insert(name);
  }

  void node_changed(const std::string& name) override { changed_.insert(name); }

  // Takes in the changes since the last call. True if there were any.
  bool count_changes(const ClusterView& view) {
    const bool new_policy = take_new_policy(view);
    if (new_policy) {
      groups_ = NodeGroups(policy_->guard.auto_pauses);
      counted_.clear();
      for (const auto& [name, node] : cache().nodes()) changed_.insert(name);
    }
    while (!to_recount_after_.empty() && to_recount_after_.begin()->first < view.now)
      changed_.insert(to_recount_after_.extract(to_recount_after_.begin()).value().second);
    const auto changed = std::exchange(changed_, {});
    if (policy_->guard.auto_pauses.empty()) return new_policy;
    for (const std::string& name : changed) recount(name, view.now, new_policy);
    return new_policy || !changed.empty();
  }

  void recount(const std::string& name, Time now, bool is_first_count) {
    const auto old = counted_.extract(name);
    if (old) groups_.add(*old.mapped().node, old.mapped().trouble, -1);
    const NodeRef node = cache().node(name);
    if (!node) return;
    NodeTrouble trouble(*node, cache().outages().find(name), now);
    for (const Id id : cache().pods_on(name)) {
      if (trouble.needs_pods()) trouble.add(cache().pods().get(id));
    }
    if (old) trouble.follow(old.mapped().trouble);
    if (is_first_count) trouble.assume_emptied();
    if (const auto until = trouble.down_until()) to_recount_after_.emplace(*until, name);
    groups_.add(*node, trouble);
    counted_.emplace(name, Counted{node, std::move(trouble)});
  }

  void tell_audited(std::set<std::string> tripped, Time now) {
    const auto told = std::exchange(audited_, std::move(tripped));
    for (const std::string& key : audited_) {
      if (told.contains(key)) continue;
      const Pause pause = groups_.find(key)->pause(now);
      report_(GuardEvent::audited("autoPause", "pause", pause.name, pause.reason));
    }
  }

  NodeGroups groups_;
  std::unordered_map<std::string, Counted> counted_;
  std::set<std::string> changed_;
  std::set<std::pair<Time, std::string>> to_recount_after_;
  GroupOutages outages_;
  bool has_seen_everything_ = false;
  Time reviewed_ = 0;
  uint64_t reviewed_pauses_ = 0;
  std::set<std::string> audited_;
};

}  // namespace

std::unique_ptr<GuardTask> make_auto_pauser(GuardTask::Shared& shared) {
  return std::make_unique<AutoPauser>(shared);
}

}  // namespace reprieve
