#include "tests/sim/spare_run.h"

#include <algorithm>
#include <utility>

#include "tests/sim/spare_leader.h"

namespace reprieve::sim::spares {
namespace {

using Resource = ClusterCache::Resource;

std::shared_ptr<const Policy> policy_with(std::string_view fields) {
  return std::make_shared<const Policy>(
      parse_policy(fmt::format("{{apiVersion: reprieve/v1, kind: Policy, {}}}", fields)));
}

// The first two give spares.
const std::shared_ptr<const Policy>& policy_number(size_t number) {
  static const std::array kPolicies{
      policy_with("defaults: {replaceAfter: 20s}"),
      policy_with("defaults: {replaceAfter: 20s, countFlapsWithin: 3m}"),
      policy_with("mode: audit, defaults: {replaceAfter: 20s}"), policy_with("defaults: {}")};
  return kPolicies.at(number);
}

class SpareRun {
 public:
  SpareRun(uint64_t seed, std::optional<int> killed_after_write, std::string* trace, Tally& tally)
      : dice_(Dice(seed).roll()),
        scene_({}, trace, &tally),
        cluster_(scene_, dice_.pick<int64_t>({1, 2, 3, 6}), dice_.roll()),
        stage_{scene_, cluster_, policy_number(dice_.below(2)), !dice_.one_in(4)} {
    stage_.killed_after_write = killed_after_write;
    stage_.written = [this](const Replica& before, const Replica& after) {
      written(before, after);
    };
    cluster_.starts_in = dice_.pick<Time>({2, 20, 90});
    cluster_.removing = [this](const Replica& pod) { removing(pod); };
    cluster_.pod_changed = [this](const Replica& pod, bool gone) {
      if (leader_) leader_->watched(Resource::kPods, to_json(pod, cluster_), gone);
    };
    cluster_.node_changed = [this](const Machine& machine) {
      if (leader_) leader_->watched(Resource::kNodes, to_json(machine));
    };
    cluster_.lease_renewed = [this](const Machine& machine) {
      if (leader_) leader_->watched(Resource::kLeases, lease_json(machine));
    };
  }

  std::optional<Failure> play() {
    wait(cluster_.starts_in + 10);
    for (size_t actions = 4 + dice_.below(12); actions > 0 && !scene_.failure; --actions) {
      const size_t kind = dice_.below(10);
      kind < 5 ? change_nodes() : kind < 8 ? change_workload() : trouble_leader();
      wait(dice_.pick<Time>({0, 1, 5, 15, 30, 30, 60, 60, 120, 330}));
    }
    finish();
    return scene_.failure;
  }
  int writes() const { return stage_.writes; }

 private:
  // From when a ReplicaSet's first pod is set aside until it has no trace of that.
  struct Episode {
    Time began = 0;
    int64_t replicas = 0;
    // A scale-down may take any pod, as it does with Kubernetes alone.
    int64_t scaled_down_by = 0;
    Time last_taken_back = 0;

    void follow(const Revision& set) {
      scaled_down_by += std::max<int64_t>(std::exchange(replicas, set.replicas) - set.replicas, 0);
    }
  };

  Replica* any_pod() {
    const size_t place = dice_.below(std::max<size_t>(cluster_.pods.size(), 1));
    return cluster_.pods.empty() ? nullptr
                                 : &*std::next(cluster_.pods.begin(), static_cast<int>(place));
  }

  void change_nodes() {
    const Replica* pod = any_pod();
    Machine& machine = cluster_.machines.at(pod != nullptr ? pod->node.value_or(0) : 0);
    const size_t kind = dice_.below(8);
    if (kind < 3) machine.silent = true;
    if (kind == 3) machine.reports_ready = false;
    if (kind == 4) {
      for (Machine& each : std::span(cluster_.machines).first(dice_.pick<size_t>({2, 3, kNodes})))
        each.silent = true;
    }
    for (Machine& each : cluster_.machines) {
      if (kind > 5 || (kind == 5 && dice_.one_in(2))) each.silent = !(each.reports_ready = true);
      if (!each.works()) scene_.say("{} is {}", each.name, each.silent ? "silent" : "not ready");
    }
    scene_.say("the other nodes work");
    calm_since_ = scene_.now;
  }

  void change_workload() {
    Replica* pod = any_pod();
    const size_t kind = dice_.below(20);
    if (kind < 7) {
      cluster_.replicas = std::max<int64_t>(cluster_.replicas + dice_.pick({-3, -1, -1, 1, 2}), 0);
      scene_.say("scale to {}", cluster_.replicas);
    } else if (kind < 9) {
      scene_.say("rollout");
      cluster_.sets.push_back({"h" + std::to_string(cluster_.sets.size())});
    } else if (kind < 11) {
      cluster_.quota_is_full = !cluster_.quota_is_full;
      scene_.say("the quota is full: {}", cluster_.quota_is_full);
    } else if (kind < 13) {
      cluster_.has_room = !cluster_.has_room;
      scene_.say("there is room: {}", cluster_.has_room);
    } else if (kind < 15) {
      cluster_.sets_stall_until = scene_.now + dice_.pick<Time>({10, 60});
      scene_.say("the ReplicaSets stall for {}", cluster_.sets_stall_until - scene_.now);
    } else if (kind < 17 && pod != nullptr) {
      pod->broken = !pod->broken;
      scene_.say("{} is broken: {}", pod->name(), pod->broken);
    } else if (kind < 19 && pod != nullptr) {
      cluster_.remove(*pod, "a drain");
    } else if (dice_.one_in(3)) {
      scene_.say("the Deployment is deleted");
      cluster_.exists = false;
    }
    calm_since_ = std::max(scene_.now, cluster_.sets_stall_until);
  }

  void trouble_leader() {
    const size_t kind = dice_.below(8);
    const Time time = dice_.pick<Time>({15, 40, 200});
    if (kind < 2) {
      kill_leader(time);
    } else if (kind < 4) {
      const Resource resource = dice_.pick({Resource::kPods, Resource::kNodes, Resource::kLeases});
      scene_.say("watch {} lags for {}", static_cast<int>(resource), time);
      if (leader_) leader_->lag_until(resource, scene_.now + time);
      troubled_until_ = std::max(troubled_until_, scene_.now + time);
    } else if (kind < 7) {
      stage_.ambush = {static_cast<Ambush::Kind>(dice_.below(5)), dice_.below(12), [this] {
                         change_workload();
                         cluster_.run();
                       }};
    } else {
      const size_t number = dice_.below(4);
      scene_.say("policy {}", number);
      stage_.policy = policy_number(number);
      calm_since_ = scene_.now;
    }
  }

  void kill_leader(Time away) {
    scene_.say("the leader is gone for {}", away);
    leader_.reset();
    leader_starts_ = scene_.now + away;
    troubled_until_ = std::max(troubled_until_, leader_starts_);
  }

  void wait(Time time) {
    for (const Time end = scene_.now + time; scene_.now < end && !scene_.failure;) {
      ++scene_.now;
      cluster_.run();
      if (!leader_ && scene_.now >= leader_starts_) leader_.emplace(stage_);
      const bool was_ambushed = stage_.ambush.has_value();
      try {
        if (leader_) leader_->run();
      } catch (const Killed&) {
        kill_leader(15);
      }
      if (was_ambushed && !stage_.ambush) troubled_until_ = std::max(troubled_until_, scene_.now);
      for (size_t set = 0; set < cluster_.sets.size(); ++set) check_set(set);
    }
  }

  int64_t count_aside(size_t set) const { return cluster_.count(set, &Replica::is_aside); }
  int64_t count_all(size_t set) const {
    return cluster_.count(set, [](auto&) { return true; });
  }

  void written(const Replica& before, const Replica& after) {
    if (before.is_aside() == after.is_aside()) return;
    Episode& episode =
        episodes_.try_emplace(after.set, Episode{scene_.now, cluster_.sets[after.set].replicas})
            .first->second;
    scene_.count(after.is_aside() ? "pods set aside" : "pods taken back");
    if (!after.is_aside()) {
      episode.last_taken_back = scene_.now;
      return;
    }
    const bool too_many = count_aside(after.set) > cluster_.sets[after.set].replicas;
    if (!scene_.excuses(too_many && calm_since_ >= scene_.now,
                        "spares: scaled down between read and write", 1) &&
        too_many)
      scene_.fail("spares/too-many", "more pods are set aside than there are replicas");
    if (stage_.policy != policy_number(0) && stage_.policy != policy_number(1))
      scene_.fail("spares/unasked", "the policy gives no spares");
    const auto silent = std::ranges::count_if(
        cluster_.machines, [&](const Machine& each) { return each.renewed + 13 < scene_.now; });
    const bool in_crowd = cluster_.machines.at(*after.node).ready == "True" && silent > 1;
    if (!scene_.excuses(in_crowd && troubled_until_ >= scene_.now,
                        "spares: a watch lags in a large silence", 1) &&
        in_crowd)
      scene_.fail("spares/crowd", "{} nodes are silent, and this one is not marked", silent);
  }

  // With Kubernetes alone there would be no newer pods for these to compete with, and only as many
  // of them would go as the ReplicaSet was scaled down by.
  void removing(const Replica& pod) {
    const auto found = episodes_.find(pod.set);
    if (found == episodes_.end() || !pod.started) return;
    const auto is_older = [&](const Replica& each) {
      return each.created + kClockSkew < found->second.began;
    };
    scene_.count("running pods that a ReplicaSet removed beside spares");
    Episode& episode = found->second;
    episode.follow(cluster_.sets[pod.set]);
    const bool may_go = !is_older(pod) || pod.set + 1 < cluster_.sets.size() ||
                        std::exchange(episode.scaled_down_by,
                                      std::max<int64_t>(episode.scaled_down_by - 1, 0)) > 0 ||
                        cluster_.count(pod.set, is_older) > episode.replicas;
    const Machine& machine = cluster_.machines.at(*pod.node);
    const bool never_recovered = !pod.ready && machine.ready == "True" &&
                                 pod.ready_changed + kProgressDeadline <= scene_.now &&
                                 pod.is_marked();
    if (scene_.excuses(!may_go && never_recovered, "spares: not Ready within the deadline", 5) ||
        scene_.excuses(!may_go && !pod.ready && pod.ready_changed >= found->second.last_taken_back,
                       "spares: it turned unready before its ReplicaSet had acted", 2) ||
        may_go)
      return;
    scene_.fail("spares/lost", "Kubernetes alone would have kept {}", pod.name());
  }

  void check_set(size_t set) {
    const int64_t replicas = cluster_.sets[set].replicas;
    const int64_t aside = count_aside(set);
    if (aside == 0 && count_all(set) <= replicas && cluster_.count(set, &Replica::is_marked) == 0)
      episodes_.erase(set);
    if (episodes_.contains(set)) episodes_.at(set).follow(cluster_.sets[set]);
    // Kubernetes has marked what is down by then, and the leader has read its ReplicaSets again.
    constexpr Time kToCatchUp = 100;
    if (scene_.now < std::max(calm_since_, troubled_until_) + kToCatchUp || !cluster_.exists)
      return;
    if (count_all(set) > 2 * replicas && set + 1 == cluster_.sets.size())
      scene_.fail("spares/too-many", "{} pods for {} replicas", count_all(set), replicas);
    if (aside > 0 && set + 1 < cluster_.sets.size())
      scene_.fail("spares/old-revision", "a pod of an old revision is still set aside");
    const bool gives_spares =
        stage_.policy == policy_number(0) || stage_.policy == policy_number(1);
    if (!gives_spares || set + 1 < cluster_.sets.size() || aside >= replicas ||
        std::ranges::none_of(cluster_.machines, &Machine::works))
      return;
    const auto lacks_spare = [&](const Replica& pod) {
      return pod.started && !pod.is_aside() && !cluster_.machines.at(*pod.node).works();
    };
    overdue_for_ = cluster_.count(set, lacks_spare) > 0 ? overdue_for_ + 1 : 0;
    if (overdue_for_ > 5) scene_.fail("spares/none", "a pod on a failed node gets no spare");
  }

  void finish() {
    scene_.say("every fault is mended");
    for (Machine& machine : cluster_.machines) machine.silent = !(machine.reports_ready = true);
    for (Replica& pod : cluster_.pods) pod.broken = false;
    cluster_.quota_is_full = false;
    cluster_.has_room = true;
    stage_.ambush.reset();
    calm_since_ = scene_.now;
    const auto has_trace = [&] {
      return std::ranges::any_of(cluster_.pods,
                                 [](auto& pod) { return !pod.annotations.empty(); }) ||
             std::ranges::any_of(cluster_.machines,
                                 [](auto& each) { return !each.taints.empty(); });
    };
    wait(std::max<Time>(troubled_until_ - scene_.now, 0) + 20);
    for (const Time end = scene_.now + 600; has_trace() && scene_.now < end && !scene_.failure;)
      wait(10);
    const int before = stage_.writes;
    wait(70);
    if (has_trace() || std::ranges::any_of(cluster_.pods, &Replica::is_aside))
      scene_.fail("spares/left", "a pod is still set aside or marked, or a node tainted");
    if (stage_.writes != before) scene_.fail("spares/restless", "the leader is still writing");
  }

  Dice dice_;
  Scene scene_;
  Cluster cluster_;
  Stage stage_;
  std::optional<SpareLeader> leader_;
  Time leader_starts_ = 0;
  Time troubled_until_ = 0;  // The leader was away, or its view was behind.
  Time calm_since_ = 0;
  Time overdue_for_ = 0;
  std::map<size_t, Episode> episodes_;
};

}  // namespace

std::optional<Failure> play_with_each_crash(uint64_t seed, std::string& trace, Tally& tally) {
  constexpr int kMostCrashes = 12;
  // No write has the number 0.
  for (int write = 0, writes = 0; write <= writes; ++write) {
    SpareRun run(seed, write, nullptr, tally);
    tally["runs"].times++;
    if (run.play()) {
      Tally again;
      return SpareRun(seed, write, &trace, again).play();
    }
    if (write == 0) writes = std::min(run.writes(), kMostCrashes);
  }
  return std::nullopt;
}

}  // namespace reprieve::sim::spares
