// Keeps `replaceAfter`: carries out the plan of each ReplicaSet that has a pod on a failed node, a
// pod that is set aside, or a spare.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "control/cache/leader_view.h"
#include "control/cache/stored_nodes.h"
#include "control/guard/guard_event.h"
#include "control/guard/guard_loop.h"
#include "control/guard/spare_calls.h"
#include "control/runtime/workers.h"
#include "policy/guard/node_view.h"

namespace reprieve {
namespace {

constexpr double kSpareWritesPerSecond = 50;
constexpr size_t kMostTurnsAtOnce = 8;
constexpr size_t kMostStepsInATurn = 50;
constexpr Time kOwnersStayGood = 60;
constexpr Time kNeighboursStayGood = 10;
// No step is begun later than this after its plan was made.
constexpr Time kPlanStaysGood = 3;

// It watches no ReplicaSets: it reads one when its pods need a step, when pods
// of its Deployment come or go, and once a minute besides.
class SpareKeeper final : public GuardTask {
 public:
  using GuardTask::GuardTask;

  void step(Clock::time_point now) override {
    constexpr size_t kPodsInOneStep = 500;
    if (!cache().is_current()) return;
    review_nodes();
    keep_silent_taints();
    rate_.earn(now, kSpareWritesPerSecond, kSpareWritesPerSecond);
    // No ReplicaSet acts while the controller manager is away, and what it does later is not known.
    if (leader_.current().manager.away) return;
    for (size_t pods = 0; !looks_.empty() && looks_.begin()->first <= leader_.api.now();) {
      if (pods >= kPodsInOneStep) {
        shared_.is_behind = true;
        return;
      }
      const std::string set = looks_.extract(looks_.begin()).value().second;
      pods += 1 + cache().pods_of(set).size();
      look(set);
    }
    while (!turns_.empty() && under_way_ < kMostTurnsAtOnce && rate_.allows()) {
      ++under_way_;
      rate_.spend();
      read(turns_.extract(turns_.begin()).value().second, false);
    }
  }

  void amend(GuardCounts& counts) const override {
    for (const auto& [set, workload] : workloads_) {
      for (const auto& [name, why] : workload.aside) ++counts.aside.at(static_cast<size_t>(why));
    }
  }

 private:
  struct Workload {
    std::optional<Owners> owners;
    Time owners_good_until = 0;
    std::optional<Time> next_look;  // Its place in `looks_`.
    Time rests_until = 0;
    uint8_t failures = 0;  // In a row.
    bool is_busy = false;  // From when it joins `turns_` until its calls have ended.
    bool needs_neighbours = false;
    // The cache has all of its writes once it has this version. Nothing after a write that failed,
    // and may have been stored.
    std::optional<int64_t> written_version = 0;
    int64_t pending_spares = 0;
    std::vector<std::pair<std::string, StaysAside>> aside;
    std::set<std::string> audited;
  };
  struct Reading {
    Owners owners;
    std::optional<Neighbours> neighbours;
    std::optional<std::vector<LivePod>> pods;
  };
  // The steps of one turn, and how far a worker got with them.
  struct Batch {
    std::vector<SpareStep> steps;
    size_t taken = 0;
    std::string version;
  };

  void pod_changed(Id id, const LivePod& pod) override {
    version_seen_ = canonical_integer(pod.resource_version).value_or(0);
    const std::string& set = cache().pods().replica_set(id);
    if (pod.aside || pod.is_spare()) look_again(set, 0);
    if (pod.node.empty() || pod.facts.terminating) doubt_owners(set);
    pod_affected(id);
  }

  void pod_deleted(Id id) override { doubt_owners(cache().pods().replica_set(id)); }

  void pod_affected(Id id) override {
    const std::string& set = cache().pods().replica_set(id);
    if (!set.empty() &&
        (workloads_.contains(set) || courses_.of(cache().pods().node(id)).may_start_spares))
      look_again(set, 0);
  }

  void node_changed(const std::string& name) override { to_retaint_.insert(name); }

  void review_nodes() {
    const ClusterView& view = leader_.current();
    const bool is_new_policy = take_new_policy(view);
    if (std::exchange(last_reviewed_, view.now) == view.now && !is_new_policy) return;
    const EvictAfter taint_after =
        leader_.options.may_patch_nodes ? policy_->first_replacement(false) : EvictAfter::never();
    std::vector<std::string> changed =
        courses_.review(cache().nodes(), cache().node_view(), taint_after, view.now);
    if (is_new_policy) {
      for (const auto& [name, node] : cache().nodes()) changed.push_back(name);
    }
    for (const std::string& name : changed) {
      to_retaint_.insert(name);
      for (const Id id : cache().pods_on(name)) pod_affected(id);
    }
    std::erase_if(neighbours_, [&](const auto& each) {
      return each.second.first + kNeighboursStayGood < view.now;
    });
  }

  // Keeps kSilentTaint on the nodes that are to have it, and on no other.
  void keep_silent_taints() {
    const Time now = leader_.api.now();
    std::erase_if(taint_rests_until_, [&](const auto& each) { return each.second <= now; });
    std::erase_if(to_retaint_, [&](const std::string& name) {
      if (taint_writes_.is_full()) return false;
      const NodeRef node = cache().node(name);
      const bool wanted = courses_.of(name).wants_taint;
      if (!node || node->is_tainted_silent() == wanted || !leader_.options.may_patch_nodes)
        return true;
      if (!taint_rests_until_.contains(name)) write_silent_taint(node, wanted);
      return false;
    });
  }

  void write_silent_taint(const NodeRef& node, bool adds) {
    const std::string lease = cache().node_view().version_of(node->name);
    const auto write = [name = node->name, adds, lease](Api& api, const Call& terms) {
      const auto edit = [&](Node& stored) {
        if (!adds) return stored.remove_taints(kSilentTaint);
        if (!stored.is_tainted_silent() && lease_is_still(api, name, lease, terms.stop))
          stored.taints.push_back({std::string(kSilentTaint), "", std::string(kNoSchedule)});
      };
      return edit_taints(api, name, edit, terms.stop);
    };
    taint_writes_.start("node " + node->name, write, [this, node, adds](bool written) {
      taint_rests_until_[node->name] = leader_.api.now() + (written ? 1 : 2);
      if (!written) return;
      const char* reason = adds ? "SilenceTainted" : "SilenceUntainted";
      const char* message = adds ? "Its Lease is not being renewed, so it gets no new pods"
                                 : "Reprieve no longer keeps new pods off it";
      report_({.what = adds ? "tainted as silent" : "no longer tainted as silent",
               .fields = {{"node", node->name}},
               .counter = &kSilenceTaints,
               .code = kTaintChanges.at(adds ? 1 : 0),
               .on_pod = PodEvent{{"", node->name}, node->uid, reason, message}});
    });
  }

  // A pod has come or gone, as in a rollout or a change of scale. The names of one Deployment's
  // ReplicaSets differ only after their last dash.
  void doubt_owners(const std::string& set) {
    if (set.empty()) return;
    const std::string deployment = set.substr(0, set.rfind('-') + 1);
    for (auto each = workloads_.lower_bound(deployment);
         each != workloads_.end() && each->first.starts_with(deployment); ++each) {
      if (each->first.rfind('-') >= deployment.size()) continue;
      each->second.owners_good_until = 0;
      look_again(each->first, 0);
    }
  }

  void look_again(const std::string& set, Time when) {
    Workload& workload = workloads_[set];
    when = std::max(when, workload.rests_until);
    if (workload.next_look && *workload.next_look <= when) return;
    if (workload.next_look) looks_.erase({*workload.next_look, set});
    workload.next_look = when;
    if (!workload.is_busy) looks_.emplace(when, set);
  }

  // What `reading` lacks is taken from the cache.
  SparePlan plan(const std::string& set, const Reading& reading) {
    Workload& workload = workloads_.at(set);
    const std::string ns = set_name(set).ns;
    const auto known = neighbours_.find(ns);
    int64_t& pending = pending_spares_[ns];
    pending -= workload.pending_spares;
    SparePlan planned = plan_spares(
        reading.pods ? *reading.pods : cache().unpack(cache().pods_of(set)),
        {leader_.current(), [this](const std::string& node) { return courses_.of(node); },
         workload.owners ? &*workload.owners : nullptr,
         known != neighbours_.end() ? &known->second.second : nullptr,
         kMostPendingSparesInANamespace - pending});
    pending += workload.pending_spares = planned.pending_spares;
    if (pending == 0) pending_spares_.erase(ns);
    // The server's token may not write in a namespace that has been excluded since. `sync` can.
    if (!leader_.current().guards(ns)) planned.steps.clear();
    workload.needs_neighbours = planned.needs_neighbours && known == neighbours_.end();
    workload.aside = std::move(planned.aside);
    return planned;
  }

  // Most changes of a pod need no step, and then this costs no call.
  void look(const std::string& set) {
    Workload& workload = workloads_.at(set);
    const Time now = leader_.api.now();
    workload.next_look.reset();
    workload.rests_until = now + 1;
    const SparePlan planned = plan(set, {});
    const bool is_behind = workload.written_version.value_or(INT64_MAX) > version_seen_;
    if (planned.needs_owners && (now >= workload.owners_good_until || !planned.steps.empty() ||
                                 workload.needs_neighbours)) {
      workload.is_busy = true;
      turns_.emplace(planned.serving, set);
    } else if (planned.needs_owners || planned.next_look ||
               (is_behind && now < workload.owners_good_until)) {
      const Time poll =
          planned.needs_owners || is_behind ? workload.owners_good_until : kUnknownTime;
      look_again(set, std::min(planned.next_look.value_or(poll), poll));
    } else {
      workloads_.erase(set);
    }
  }

  void read(const std::string& set, bool with_pods) {
    Workload& workload = workloads_.at(set);
    workload.owners_good_until = leader_.api.now() + kOwnersStayGood;
    const auto aside = mapped(workload.aside, [](const auto& each) { return each.first; });
    const auto read = [name = set_name(set), with_pods, aside,
                       with_neighbours = workload.needs_neighbours](Api& api, const Call& terms) {
      Reading reading;
      if (with_neighbours) reading.neighbours = list_neighbours(api, name.ns, terms)[name.ns];
      reading.owners = read_owners(api, name, terms);
      if (with_pods) reading.pods = list_pods_of(api, name, aside, terms);
      return reading;
    };
    leader_.workers.ask(
        leader_.api, read, [this, set](const Reading& reading, const ApiError* failure) {
          if (leader_.troubles.note(LeaderTask::kKeepSpares, "ReplicaSet " + set, failure))
            return decide(set, reading);
          workloads_.at(set).owners_good_until = 0;
          end_turn(set, 0, true);
        });
  }

  void decide(const std::string& set, const Reading& reading) {
    Workload& workload = workloads_.at(set);
    const Time now = leader_.api.now();
    const std::string ns = set_name(set).ns;
    workload.owners = reading.owners;
    if (reading.neighbours) neighbours_[ns] = {now, *reading.neighbours};
    if (!cache().is_current()) return end_turn(set, 0);
    SparePlan planned = plan(set, reading);
    for (const std::string& name : planned.audited) {
      if (workload.audited.insert(name).second)
        report_(GuardEvent::audited("replaceAfter", "pod", ObjectName{ns, name}.text()));
    }
    if (planned.steps.empty()) {
      const Time poll = workload.owners_good_until;
      return end_turn(
          set, workload.needs_neighbours ? 0 : std::min(planned.next_look.value_or(poll), poll));
    }
    // A watch can lag unnoticed, and may not have brought the last turn's writes.
    const bool is_behind = workload.written_version.value_or(INT64_MAX) > version_seen_;
    if (!reading.pods && (is_behind || std::ranges::any_of(planned.steps, &SpareStep::is_grave)))
      return read(set, true);
    planned.steps.resize(std::min(planned.steps.size(), kMostStepsInATurn));
    write(set, std::move(planned.steps));
  }

  void write(const std::string& set, std::vector<SpareStep> steps) {
    rate_.spend(static_cast<double>(steps.size() - 1));
    const auto batch = std::make_shared<Batch>(Batch{std::move(steps)});
    const auto write = [batch, owners = workloads_.at(set).owners.value(),
                        until = leader_.api.now() + kPlanStaysGood](Api& api, const Call& terms) {
      for (; batch->taken < batch->steps.size() && api.now() <= until; ++batch->taken)
        batch->version = take_step(api, batch->steps.at(batch->taken), owners, false, terms);
      return true;
    };
    leader_.workers.ask(leader_.api, write, [this, set, batch](bool, const ApiError* failure) {
      const Time now = leader_.api.now();
      for (const SpareStep& step : std::span(batch->steps).first(batch->taken)) {
        report_(GuardEvent::spare_step(step));
        if (step.act == SpareStep::Act::kSetAside)
          cache().outages().count(step.pod, &EvictionCounts::set_aside, now);
      }
      const bool is_outdated =
          failure != nullptr && (failure->status() == 404 || failure->status() == 409);
      leader_.troubles.note(LeaderTask::kKeepSpares, "ReplicaSet " + set,
                            is_outdated ? nullptr : failure);
      auto& version = workloads_.at(set).written_version;
      if (batch->taken > 0) version = canonical_integer(batch->version);
      if (failure != nullptr && (failure->status() == 0 || failure->status() >= 500))
        version.reset();
      end_turn(set, 0, failure != nullptr && !is_outdated);
    });
  }

  // A workload whose writes another webhook denies is tried ever less often, down to twice a
  // minute.
  void end_turn(const std::string& set, Time next_look, bool has_failed = false) {
    --under_way_;
    Workload& workload = workloads_.at(set);
    workload.failures = has_failed ? std::min(workload.failures + 1, 5) : 0;
    if (has_failed) workload.rests_until = leader_.api.now() + (Time{1} << workload.failures);
    workload.is_busy = false;
    const Time asked_meanwhile = std::exchange(workload.next_look, {}).value_or(next_look);
    look_again(set, std::min(asked_meanwhile, next_look));
  }

  NodeCourses courses_;
  std::set<std::string> to_retaint_;  // The nodes that have changed, or whose course has.
  std::map<std::string, Time> taint_rests_until_;  // After a write, so that the watch can bring it.
  Calls taint_writes_{leader_, LeaderTask::kKeepSpares, 16};
  Time last_reviewed_ = 0;
  int64_t version_seen_ = 0;  // Of the last pod that the watch brought.

  std::map<std::string, Workload> workloads_;  // By the ReplicaSet's NAMESPACE/NAME.
  std::set<std::pair<Time, std::string>> looks_;
  std::set<std::pair<int64_t, std::string>> turns_;  // The fewest Ready pods first.
  size_t under_way_ = 0;
  RateLimit rate_;
  // Each by namespace.
  std::map<std::string, int64_t> pending_spares_;
  std::map<std::string, std::pair<Time, Neighbours>> neighbours_;
};

}  // namespace

std::unique_ptr<GuardTask> make_spare_keeper(GuardTask::Shared& shared) {
  return std::make_unique<SpareKeeper>(shared);
}

}  // namespace reprieve
