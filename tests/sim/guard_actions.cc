// What matters only with the guard on.
#include <algorithm>

#include "tests/sim/actions.h"

namespace reprieve::sim {
namespace {

std::string some_exception(Dice& dice) {
  return dice.pick(
      {R"({"namespaces":["shop"]})", R"({"podSelector":{"matchLabels":{"tier":"gold"}}})",
       R"({"nodeTaints":["example.com/of*"]})", R"({"nodes":["n0"],"namespaces":["limited"]})",
       R"({"nodeSelector":{"matchLabels":{"pool":"main"}}})", "{}"});
}

void make_pause(World& world, Dice& dice) {
  std::string spec =
      dice.pick({R"("reason":"all")", R"("reason":"all")", R"("nodes":["n0"])",
                 R"("namespaces":["shop"])", R"("nodeSelector":{"matchLabels":{"pool":"edge"}})",
                 R"("nodeSelector":{"matchLabels":{"pool":"main"}})",
                 R"("podSelector":{"matchLabels":{"tier":"gold"}})"});
  const Time from = world.scene.now + dice.pick<Time>({0, 0, 0, 0, -2, 20, 300});
  if (from != world.scene.now) spec += fmt::format(R"(,"from":"{}")", format_time(from));
  if (dice.one_in(2)) {
    spec += fmt::format(R"(,"until":"{}")", format_time(from + dice.pick<Time>({5, 50, 700})));
  }
  if (dice.one_in(4)) spec += fmt::format(R"(,"except":[{}])", some_exception(dice));
  world.server.pauses.create(
      fmt::format(R"({{"metadata":{{"name":"by-hand-{}"}},"spec":{{{}}}}})", dice.below(3), spec));
  world.wake_leader();
}

void let_some_out(World& world, Dice& dice) {
  for (const auto& [name, pause] : world.server.pauses.all()) {
    if (pause.ended || pause.automatic) continue;
    const std::string entry = some_exception(dice);
    world.scene.say("operator adds {} to the except of {}", entry, name);
    world.server.pauses.add_exception(name, entry);
    return world.wake_leader();
  }
}

void end_pauses(World& world, Dice& dice) {
  const auto& pauses = world.server.pauses.all();
  if (pauses.empty() || !dice.one_in(3)) return resume_all(world);
  world.delete_pause(std::string(pauses.begin()->first));
}

// Only the controller manager takes its taints off a node that has recovered.
void lose_manager(World& world, Dice& dice) {
  const size_t node = some_node(dice);
  const bool recovers = dice.one_in(2);
  world.scene.say("the controller manager goes down{}",
                  recovers ? ", and then a node recovers" : "");
  world.ambush.reset();
  world.stop_controller();
  if (recovers) set_ready(world, node, "True");
  world.wait(dice.pick<Seconds>({10, 100, 700}));
  if (recovers) remove_condition_taints(world, node);
  world.scene.say("the controller manager is back");
  world.restart_controller();
}

void queue_deletions(World& world, Dice& dice) {
  world.manager.deletion_delay = dice.pick<Seconds>({2, 10, 90, 300});
  world.scene.say("the controller's deletions take {}s", world.manager.deletion_delay);
}

void toggle_budgets(World& world, Dice&) {
  world.server.budgets_allow = !world.server.budgets_allow;
  world.wake_leader();
  world.scene.say("disruption budgets {} evictions",
                  world.server.budgets_allow ? "allow" : "forbid");
}

void shut_down(World& world, Dice& dice) {
  StoredNode node = world.server.node(some_node(dice));
  const bool was_off =
      std::erase_if(node.taints, [](auto& each) { return each.key == kShutdownTaint; }) > 0;
  if (!was_off) node.taints.push_back({.key = std::string(kShutdownTaint), .effect = "NoSchedule"});
  world.scene.say("the cloud says that node {} is {}", kNodeNames.at(node.index),
                  was_off ? "on" : "off");
  world.server.store(std::move(node), "cloud-controller-manager");
}

// Until the first pod's timer has just fired.
void outlast_timer(World& world, Dice& dice) {
  const auto& timer = world.controller.timer(0);
  if (timer)
    world.wait(std::min<Seconds>(timer->due - world.scene.now, 8000) + dice.pick({0, 0, 1, 5}));
}

void outlast_deadline(World& world, Dice&) { world.outlast_deadline(); }

// The pool `main` has two nodes. Each gets a pod of another namespace, and then both fail.
void lose_pool(World& world, Dice& dice) {
  if (world.server.pod(0) == nullptr || dice.one_in(2)) create_pod_on(world, 0, 0);
  create_pod_on(world, kPodCount - 1, 2);
  for (const size_t node : {0, 2}) fail_node_at(world, node, dice);
  if (dice.one_in(4)) fail_node_at(world, kEdgeNode, dice);
}

// Each failure is shorter than the first pod's time.
void flap(World& world, Dice& dice) {
  const size_t node = some_node(dice);
  for (size_t left = dice.below(3) + 1; left > 0 && !world.scene.failure; --left) {
    fail_node_at(world, node, dice);
    world.settle();
    const auto& timer = world.controller.timer(0);
    world.wait(timer ? std::min<Seconds>((timer->due - world.scene.now) * 2 / 3, 3000) : 5);
    set_ready(world, node, "True");
    remove_condition_taints(world, node);
    world.settle();
    world.wait(dice.pick<Seconds>({1, 10, 70}));
  }
  fail_node_at(world, node, dice);
}

// As when the node controller holds its taints back.
void fail_untainted(World& world, Dice& dice) {
  const size_t node = some_node(dice);
  if (world.server.node(node).ready != "True") return;
  world.scene.say("node {} fails, and gets no taint", kNodeNames.at(node));
  set_ready(world, node, dice.pick<std::string_view>({"False", "Unknown"}));
  world.settle();
  world.wait(dice.pick<Seconds>({5, 30, 30}));
}

// The node controller has so far marked only the first of them.
void cut_off_every_node(World& world, Dice& dice) {
  world.scene.say("every node loses the control plane");
  for (size_t index = 0; index < kNodeCount; ++index) {
    StoredNode node = world.server.node(index);
    if (!node.exists || node.is_silent()) continue;
    node.cut_off = true;
    node.heard_from = world.scene.now;
    world.server.store(std::move(node), "");
  }
  world.settle();
  world.wait(10);
  set_ready(world, 0, "Unknown");
  world.settle();
  world.wait(dice.pick<Seconds>({10, 40}));
  for (size_t index = kNodeCount; index-- > 1;) {
    if (!world.server.node(index).cut_off) continue;
    world.scene.say("node {} is heard again", kNodeNames.at(index));
    set_ready(world, index, world.server.node(index).ready);
    world.settle();
    world.wait(dice.pick<Seconds>({1, 30}));
  }
}

// The garbage collector removes its pods, unless a Node of that name comes back first.
void delete_node(World& world, Dice& dice) {
  StoredNode node = world.server.node(some_node(dice));
  const bool comes_back = dice.one_in(2);
  if (!node.exists) return;
  world.scene.say("node {} is deleted{}", kNodeNames.at(node.index),
                  comes_back ? ", and registered again" : "");
  if (comes_back) {
    node.exists = false;
    node.managers.clear();
    return world.server.store(std::move(node), "kubelet");
  }
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    if (world.server.pod(slot) != nullptr && world.server.pod(slot)->node == node.index)
      world.server.erase(slot);
  }
  world.server.delete_node(node.index);
}

// As when the effect of an old NoSchedule taint is edited.
void backdate_taint(World& world, Dice& dice) {
  StoredNode node = world.server.node(some_node(dice));
  const Key key = dice.pick({kManagedKey, kForeignKey});
  if (node.find(key) != nullptr) return;
  world.scene.say("operator puts {} on {}, dated a day back", name_of(key),
                  kNodeNames.at(node.index));
  node.taints.emplace_back(taint_of(key)).added = world.scene.now - 86400;
  world.server.store(std::move(node), "kubectl-edit");
}

void trouble_deletes(World& world, Dice& dice) {
  const auto ns = dice.pick<size_t>({0, 0, 1});
  const size_t what = dice.below(4);
  constexpr std::array kWhat{"work", "hang", "are denied", "conflict"};
  world.scene.say("deletes in {} {}", kNamespaces.at(ns), kWhat.at(what));
  world.server.delete_trouble.at(ns) = static_cast<ApiServer::DeleteTrouble>(what);
  world.wake_leader();
}

void trouble_resources(World& world, Dice& dice) {
  const bool of_pauses = dice.one_in(3);
  bool& failing = of_pauses ? world.server.pauses.unlistable : world.server.outages.denied;
  failing = !failing;
  world.scene.say("{} {}", of_pauses ? "lists of Pauses" : "calls about Outages",
                  failing ? "fail" : "work");
  world.wake_leader();
}

void change_leader(World& world, Dice& dice) {
  if (!world.leader) return;
  world.kill_leader();
  world.leader_starts = world.scene.now + dice.pick<Seconds>({0, 2, 15});
  world.scene.say("another replica leads from @{}", world.leader_starts - kStart);
  world.wait(world.leader_starts - world.scene.now);
}

// After 12 s both leaders lose their Leases. Kubelets can take a while to find the server again.
void lose_api_server(World& world, Dice& dice) {
  constexpr Seconds kTerm = 12;
  const auto time = dice.pick<Seconds>({5, 45, 65});
  const Time now = world.scene.now;
  world.scene.say("the API server is away for {}s", time);
  world.ambush.reset();
  world.server.kubelets_stalled = {now, now + time + dice.pick({0, 15})};
  world.server.away = true;
  world.wake_leader();
  world.wait(std::min(time, kTerm));
  if (time > kTerm) {
    world.kill_leader();
    world.stop_controller();
    world.wait(time - kTerm);
  }
  world.server.away = false;
  world.scene.say("the API server is back");
  if (time > kTerm) world.restart_controller();
  world.leader_starts = world.scene.now;
  world.wake_leader();
}

// A node recovers after the backup. The pods' specs and the Pauses are not put back, so the oracles
// of what was asked for still hold.
void restore_etcd(World& world, Dice& dice) {
  ApiServer& server = world.server;
  const StoredNode node = server.node(some_node(dice));
  if (!node.exists) return;
  world.scene.say("etcd is backed up, and node {} recovers", kNodeNames.at(node.index));
  world.ambush.reset();
  const OutageStore outages = server.outages;
  std::vector<StoredPod> pods;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    if (server.pod(slot) != nullptr) pods.push_back(*server.pod(slot));
  }
  heal_node(world, node.index);
  world.settle();
  world.wait(dice.pick<Seconds>({10, 70, 700}));
  world.scene.say("etcd is restored");
  world.kill_leader();
  world.leader_starts = world.scene.now + dice.pick<Seconds>({0, 15});
  world.restoring();
  server.outages.restore(outages);
  server.store(node, "");
  for (const StoredPod& old : pods) {
    const StoredPod* stored = server.pod(old.slot);
    if (stored == nullptr || stored->uid != old.uid || stored->deleted) continue;
    StoredPod pod = *stored;
    pod.conditions = old.conditions;
    server.store(std::move(pod));
  }
  if (dice.one_in(2)) world.restart_controller();
}

}  // namespace

void resume_all(World& world) {
  for (const auto& [name, pause] : world.server.pauses.all()) {
    if (pause.ended) continue;
    world.scene.say("operator: resume {}", name);
    world.server.pauses.merge(
        name, fmt::format(R"({{"status":{{"ended":"{}"}}}})", format_time(world.scene.now)));
  }
  world.wake_leader();
}

std::span<const ActionKind> guard_actions() {
  static constexpr ActionKind kKinds[]{{make_pause, 10, true},       {end_pauses, 6, true},
                                       {lose_manager, 2, false},     {toggle_budgets, 3, true},
                                       {shut_down, 4, true},         {queue_deletions, 5, true},
                                       {outlast_timer, 10, false},   {outlast_deadline, 4, false},
                                       {lose_pool, 4, false},        {delete_node, 2, true},
                                       {backdate_taint, 2, true},    {trouble_deletes, 4, true},
                                       {trouble_resources, 2, true}, {change_leader, 5, false},
                                       {let_some_out, 3, true},      {flap, 6, false},
                                       {fail_untainted, 5, false},   {cut_off_every_node, 2, false},
                                       {lose_api_server, 2, false},  {restore_etcd, 1, false}};
  return kKinds;
}

}  // namespace reprieve::sim
