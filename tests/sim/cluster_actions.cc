// What nodes, the control plane and operators do, and what goes wrong with them.
#include <algorithm>
#include <utility>

#include "tests/sim/actions.h"

namespace reprieve::sim {
namespace {

constexpr std::string_view kControllerManager = "kube-controller-manager";

void add_taint(World& world, size_t index, Taint taint, std::string_view manager) {
  StoredNode node = world.server.node(index);
  const auto same = [&](const Taint& each) {
    return each.key == taint.key && each.effect == taint.effect;
  };
  if (std::ranges::any_of(node.taints, same)) return;
  node.taints.push_back(std::move(taint));
  world.server.store(std::move(node), manager);
}

void remove_taint(World& world, size_t index, Key key, std::string_view manager) {
  StoredNode node = world.server.node(index);
  const auto same = [&](const Taint& each) { return each.key == taint_of(key).key; };
  if (std::erase_if(node.taints, same) > 0) world.server.store(std::move(node), manager);
}

void recover_node(World& world, Dice& dice) {
  const size_t index = some_node(dice);
  world.scene.say("node {} recovers", kNodeNames.at(index));
  set_ready(world, index, "True");
  remove_condition_taints(world, index);
}

void toggle_taint(World& world, Dice& dice) {
  const size_t index = some_node(dice);
  const Key key =
      dice.pick({kManagedKey, kManagedKey, kManagedKey, kForeignKey, kForeignKey, kFenceKey});
  const bool present = world.server.node(index).find(key) != nullptr;
  world.scene.say("operator {} {} on {}", present ? "removes" : "puts", name_of(key),
                  kNodeNames.at(index));
  if (present) return remove_taint(world, index, key, "kubectl-taint");
  Taint taint = taint_of(key);
  if (dice.one_in(3)) taint.added = world.scene.now;
  add_taint(world, index, std::move(taint), "kubectl-taint");
}

// Its time in managedFields moves, although the taints stay.
void touch_node(World& world, Dice& dice) {
  const size_t index = some_node(dice);
  world.scene.say("the controller manager annotates node {}", kNodeNames.at(index));
  world.server.store(world.server.node(index), kControllerManager);
}

void schedule_pod(World& world, Dice& dice) {
  const size_t slot = some_slot(dice);
  bind_pod(world, slot, some_node(dice));
}

void end_pod(World& world, Dice& dice) {
  const StoredPod* stored = world.server.pod(some_slot(dice));
  if (stored == nullptr || !stored->node) return;
  StoredPod pod = *stored;
  pod.finished = dice.one_in(2);
  world.scene.say("{} {}", pod.name(), pod.finished ? "finishes" : "is deleted");
  if (pod.finished) return world.server.store(std::move(pod));
  world.server.erase(pod.slot);
}

template <Intent::Kind Kind>
void run_command(World& world, Dice& dice) {
  constexpr std::array kVerbs{"hold", "release", "set", "sync", "undo"};
  Sender sender{dice.one_in(6) ? kTenant : kOperator, "reprieve", {.kind = Kind}};
  const auto slot = dice.one_in(4) ? std::nullopt : std::optional(some_slot(dice));
  std::string flags;
  if (Kind == Intent::Kind::kSet) {
    sender.intent.time = some_time(dice);
    sender.intent.from_now = dice.one_in(4);
    flags = " --evict-after " + text_of(sender.intent.time) +
            (sender.intent.from_now ? " --from now" : "");
    sender.intent.no_wait =
        dice.one_in(4) && world.scene.setup.reconciler && world.server.webhook_up;
    if (sender.intent.no_wait) flags += " --no-wait";
  } else if (Kind == Intent::Kind::kSync) {
    PolicySpec& policy = sender.intent.policies.emplace_back(world.server.policy->spec);
    policy.earlier = dice.one_in(3);
    if (policy.earlier) flags = " --allow-earlier";
  } else if (Kind == Intent::Kind::kUndo && dice.one_in(2)) {
    sender.intent.allow_earlier = true;
    flags = " --allow-earlier";
  }
  world.scene.say("{}: {} {}{}", sender.user.name,
                  kVerbs.at(static_cast<size_t>(Kind) - static_cast<size_t>(Intent::Kind::kHold)),
                  slot ? kPodNames.at(*slot) : "-A", flags);
  world.start_command(sender, slot);
}

void change_policy(World& world, Dice& dice) {
  world.set_policy(edited(world.server.policy->spec, dice, world.scene.setup));
}

void kill_commands(World& world, Dice& dice) {
  if (world.commands.empty()) return;
  const bool interrupt = dice.one_in(2);
  world.scene.say("the commands {}", interrupt ? "get Ctrl-C" : "are killed");
  if (!interrupt) world.commands.clear();
  for (Command& command : world.commands) command.interrupt();
}

void kill_the_leader(World& world, Dice& dice) {
  if (!world.leader) return;
  world.kill_leader();
  world.leader_starts = world.scene.now + dice.pick<Seconds>({2, 15, 15, 1000, 700'000});
  world.scene.say("the leader is killed, and the next starts at @{}", world.leader_starts - kStart);
}

void lag_watch(World& world, Dice& dice) {
  using enum ClusterCache::Resource;
  if (!world.leader) return;
  const auto resource = dice.pick({kPods, kPods, kNodes, kNodes, kLeases});
  const auto time = dice.pick<Seconds>({2, 10, 100});
  const bool breaks = dice.one_in(2);
  world.scene.say("the leader's watch of {} {} for {}s",
                  resource == kPods    ? "pods"
                  : resource == kNodes ? "nodes"
                                       : "Leases",
                  breaks ? "is broken" : "lags", time);
  world.lag_watch(resource, time, breaks);
}

void toggle_webhook(World& world, Dice& dice) {
  const bool up = !dice.one_in(2);
  if (std::exchange(world.server.webhook_up, up) != up)
    world.scene.say("the webhook is {}", up ? "up" : "down");
}

void trouble_controller(World& world, Dice& dice) {
  EvictionController& controller = world.controller;
  const auto time = dice.pick<Seconds>({1, 3, 10, 60});
  const size_t what = dice.below(5);
  constexpr std::array kWhat{"the controller lags for {}s", "the controller lags for {}s",
                             "the next {} Events are lost", "Events take {}s",
                             "the controller's deletions take {}s"};
  world.scene.say(fmt::runtime(kWhat.at(what)), time);
  if (what <= 1)
    world.manager.lags_until = std::max(world.manager.lags_until, world.scene.now + time);
  if (what == 2) controller.events_to_lose = static_cast<int>(time);
  if (what == 3) controller.event_delay = time;
  if (what == 4) world.manager.deletion_delay = time;
}

void restart_controller(World& world, Dice&) {
  world.scene.say("the controller manager restarts");
  world.restart_controller();
}

void lay_ambush(World& world, Dice& dice) {
  using enum Ambush::Kind;
  world.ambush = {dice.pick({kKillBefore, kKillAfter, kKillAfter, kServerError, kAnswerLost}),
                  dice.below(10)};
}

}  // namespace

size_t some_node(Dice& dice) {
  return dice.one_in(4) ? dice.pick<size_t>({kEdgeNode, kEdgeNode, 2}) : 0;
}

void bind_pod(World& world, size_t slot, size_t node) {
  const StoredPod* stored = world.server.pod(slot);
  if (stored == nullptr || stored->node) return;
  StoredPod pod = *stored;
  if (!world.server.node(node).exists) world.server.store(world.server.node(node), "");
  pod.node = node;
  pod.scheduled = pod.ready_changed = world.scene.now;
  pod.ready = world.server.node(node).ready == "True";
  world.scene.say("    {} is bound to {}", pod.name(), kNodeNames.at(node));
  world.server.store(std::move(pod));
}

// The node controller adds the new taint before it removes the other.
void fail_node(World& world, Dice& dice) { fail_node_at(world, some_node(dice), dice); }

void fail_node_at(World& world, size_t index, Dice& dice) {
  const Key key = dice.pick({kNotReadyKey, kUnreachableKey});
  world.scene.say("node {} is {}", kNodeNames.at(index), name_of(key));
  set_ready(world, index, key == kNotReadyKey ? "False" : "Unknown", dice.one_in(2));
  Taint taint = taint_of(key);
  add_taint(world, index,
            {.key = taint.key, .effect = "NoSchedule", .added = world.scene.controller_now()},
            kControllerManager);
  const Key other = key == kNotReadyKey ? kUnreachableKey : kNotReadyKey;
  // It taints at a limited rate, and swaps at once.
  if (dice.one_in(8) && world.server.node(index).find(other) == nullptr) return;
  if (!dice.one_in(8)) taint.added = world.scene.controller_now();
  add_taint(world, index, taint, taint.added ? kControllerManager : "kubectl-taint");
  remove_taint(world, index, other, kControllerManager);
}

// The node controller marks the pods of a node that was Ready until it went silent. Otherwise they
// follow only if the kubelet reports that.
void set_ready(World& world, size_t index, std::string_view ready, bool kubelet_reports) {
  StoredNode node = world.server.node(index);
  if (node.ready == ready && !node.cut_off) return;
  const bool was_silent = std::exchange(node.cut_off, false);
  if (node.ready == ready) return world.server.store(std::move(node), "");
  const bool silent = ready == "Unknown";
  const bool pods_follow = silent ? node.ready == "True" : kubelet_reports;
  const Time now = silent ? world.scene.controller_now() : world.scene.now;
  node.ready = ready;
  node.ready_changed = now;
  if (!was_silent) node.heard_from = world.scene.now - 35;
  world.server.store(std::move(node), "");
  for (size_t slot = 0; pods_follow && slot < kPodCount; ++slot) {
    const StoredPod* stored = world.server.pod(slot);
    if (stored == nullptr || stored->node != index || stored->ready == (ready == "True")) continue;
    StoredPod pod = *stored;
    pod.ready = !pod.ready;
    pod.ready_changed = now;
    world.server.store(std::move(pod));
  }
}

void remove_condition_taints(World& world, size_t index) {
  for (const Key key : {kNotReadyKey, kUnreachableKey})
    remove_taint(world, index, key, kControllerManager);
}

void heal_node(World& world, size_t index) {
  set_ready(world, index, "True");
  for (const Key key : kKeys) {
    const Taint* taint = world.server.node(index).find(key);
    if (taint != nullptr && taint->value == taint_of(key).value)
      remove_taint(world, index, key, kControllerManager);
  }
}

void first_policy(World& world, Dice& dice) {
  PolicySpec policy;
  for (const Key key : {kNotReadyKey, kUnreachableKey}) {
    policy.defaults.times[key] = dice.pick<Seconds>({12, 40, 60, 60, 600, 3600});
  }
  if (world.scene.setup.reconciler && dice.one_in(2)) policy.timer_running = "rearm";
  if (dice.one_in(3)) policy.defaults.max = dice.pick<Seconds>({60, 600});
  world.set_policy(edited(policy, dice, world.scene.setup));
}

void pass_time(World& world, Dice& dice) {
  const auto time =
      dice.pick<Seconds>({1, 1, 1, 1, 2, 2, 3, 3, 6, 6, 11, 20, 20, 35, 50, 200, 500, 3000});
  const Seconds wanted = dice.one_in(40) && !world.leader ? 604'800 : time;
  // A pod that has gone shows nothing more, so most waits end before a timer does.
  const auto& timer = world.controller.timer(0);
  const bool spares = timer && !dice.one_in(4);
  world.wait(spares ? std::min(wanted, (timer->due - world.scene.now + 1) / 2) : wanted);
}

std::span<const ActionKind> cluster_actions() {
  using enum Intent::Kind;
  static constexpr ActionKind kKinds[]{
      {fail_node, 9, true},           {recover_node, 4, true},
      {toggle_taint, 3, true},        {touch_node, 1, true},
      {schedule_pod, 1, true},        {end_pod, 1, true},
      {change_policy, 9, true},       {toggle_webhook, 3, true},
      {run_command<kHold>, 3, false}, {run_command<kRelease>, 3, false},
      {run_command<kSet>, 8, false},  {run_command<kSync>, 4, false},
      {run_command<kUndo>, 5, false}, {kill_commands, 2, false},
      {kill_the_leader, 2, false},    {lag_watch, 2, false},
      {trouble_controller, 4, true},  {restart_controller, 1, false},
      {lay_ambush, 4, false}};
  return kKinds;
}

}  // namespace reprieve::sim
