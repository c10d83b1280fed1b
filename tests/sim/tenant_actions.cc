// What a user who may edit pods, and lacks the verb, does with kubectl.
#include <nlohmann/json.hpp>

#include "tests/sim/actions.h"
#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {
namespace {

std::optional<int64_t> some_seconds(Dice& dice) {
  const Seconds time = dice.one_in(40) ? -1 : some_time(dice);
  return time == kForever ? std::nullopt : std::optional(time);
}

Toleration some_entry(Dice& dice) {
  const Key key = dice.pick({kNotReadyKey, kUnreachableKey, kUnreachableKey, kManagedKey,
                             kManagedKey, kForeignKey, kForeignKey, kFenceKey});
  Toleration entry = timed_entry(key, 0);
  entry.seconds = some_seconds(dice);
  const size_t shape = dice.below(14);
  if (shape < 3) entry.key = "";
  if (shape == 2 || shape == 3) entry = {entry.key, "Exists"};
  if (shape == 4 && key != kFenceKey)
    entry = {entry.key, "Equal", taint_of(key).value, entry.effect, entry.seconds};
  return entry;
}

StoredPod some_manifest(Dice& dice) {
  StoredPod pod{.slot = some_slot(dice)};
  pod.owner = dice.pick<std::string_view>({"", "", "ReplicaSet", "ReplicaSet", "Job"});
  pod.gold = dice.one_in(3);
  pod.has_requests = dice.one_in(2);
  for (int own = dice.pick({0, 0, 0, 0, 1, 1, 2, 3}); own > 0; --own) {
    pod.tolerations.push_back(some_entry(dice));
  }
  if (dice.one_in(6)) pod.evict_after = text_of(some_time(dice));
  if (dice.one_in(20)) pod.evict = "false";
  if (dice.one_in(60)) pod.owner = "DaemonSet";
  if (dice.one_in(200)) pod.nesting = 300;
  if (dice.one_in(400)) pod.filler = kAnnotationLimit - dice.pick<size_t>({70, 120, 200});
  if (dice.one_in(20'000)) {
    pod.has_requests = false;
    pod.tolerations.resize(15'001, {"k", "Exists"});
  }
  return pod;
}

// Sends what `change` makes of some pod. It returns words for the trace.
template <typename Change>
void send_edit(World& world, Dice& dice, std::string_view manager, Change change) {
  const StoredPod* stored = world.server.pod(some_slot(dice));
  if (stored == nullptr || stored->tolerations.size() > kMaxTolerations) return;
  StoredPod pod = *stored;
  Sender sender{kTenant, manager};
  const std::string_view what = change(pod, sender.intent);
  if (world.scene.tracing()) {
    world.scene.say("tenant {} {}: {}", what, pod.name(), text_of(pod));
  }
  world.server.write(pod, sender);
}

void edit_seconds(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent& intent) {
    const size_t index = dice.below(pod.tolerations.size());
    intent.entry = index;
    pod.tolerations[index].seconds = some_seconds(dice);
    return "edits the seconds of";
  });
}

void add_entry(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent& intent) {
    const bool first = dice.one_in(2);
    intent.entry = first ? 0 : pod.tolerations.size();
    pod.tolerations.insert(first ? pod.tolerations.begin() : pod.tolerations.end(),
                           some_entry(dice));
    return "adds a toleration to";
  });
}

void annotate_time(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-annotate", [&](StoredPod& pod, Intent&) {
    pod.evict_after = dice.one_in(30) ? "soon" : text_of(some_time(dice));
    if (dice.one_in(5)) pod.evict_after.reset();
    return "annotates";
  });
}

void annotate_hold(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-annotate", [&](StoredPod& pod, Intent&) {
    pod.evict = pod.evict == "false" ? "true" : "false";
    if (pod.evict == "true" && dice.one_in(2)) pod.evict.reset();
    return "annotates";
  });
}

void relabel(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-label", [&](StoredPod& pod, Intent&) {
    pod.gold = !pod.gold;
    return pod.gold ? "adds tier=gold to" : "takes tier=gold from";
  });
}

void change_owner(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent&) {
    const bool job = dice.one_in(3);
    const bool drops = pod.owner == "DaemonSet" || pod.owner == "Job" || pod.owner == "Node";
    const auto* added = job ? "Job" : "DaemonSet";
    pod.owner = drops ? "" : added;
    if (drops) return "removes the owner of";
    return job ? "makes a Job the owner of" : "makes a DaemonSet the owner of";
  });
}

// `apply` leaves what the manifest does not have, and `replace` drops it.
void send_manifest(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-apply", [&](StoredPod& pod, Intent& intent) {
    const StoredPod& manifest = world.manifests.at(pod.slot);
    const bool replaces = dice.one_in(3);
    intent.kind = replaces ? Intent::Kind::kReplace : Intent::Kind::kApply;
    if (replaces || !manifest.tolerations.empty()) pod.tolerations = manifest.tolerations;
    if (replaces || manifest.evict) pod.evict = manifest.evict;
    if (replaces || manifest.evict_after) pod.evict_after = manifest.evict_after;
    if (replaces) pod.state.reset();
    return replaces ? "replaces" : "applies";
  });
}

std::string some_state(const StoredPod& pod, Time now, Dice& dice) {
  const auto instant = [&] {
    return now + dice.pick<Time>({-604'800, -20, 0, 0, 30, 500, 31'536'000});
  };
  const Time first = instant();
  const Time second = instant();
  const auto* phase = dice.pick({"requested", "cancelled", "probing", "armed"});
  const auto* time = dice.pick({"40", "7200", "null"});
  const std::array fields{
      fmt::format(R"("armed":{},"deadline":{})", first, second),
      fmt::format(R"("move":{{"phase":"{}","at":{},"deadline":{}}})", phase, first, second),
      fmt::format(R"("{0}":{{"not-ready":{1},"unreachable":{1}}})",
                  dice.pick({"set", "kept", "overridden"}), time),
      fmt::format(
          R"("restore":{{"node.kubernetes.io/not-ready":[{0}],"node.kubernetes.io/unreachable":[{0}]}})",
          time),
      std::string(dice.pick({R"("held":true)", R"("heldByPolicy":true)"}))};
  if (dice.one_in(12)) return dice.pick({"{", R"({"v":2})", R"({"v":1})"});
  // What the pod's own state has is kept, unless the forgery has it too.
  auto state = nlohmann::json::parse(dice.one_in(3) ? "" : pod.state.value_or(""), nullptr, false);
  if (!state.is_object()) state = {{"v", 1}};
  do {
    state.update(nlohmann::json::parse("{" + fields.at(dice.below(fields.size())) + "}"));
  } while (dice.one_in(3));
  return state.dump();
}

void forge_state(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent& intent) {
    intent.kind = Intent::Kind::kForge;
    pod.state = some_state(pod, world.scene.now, dice);
    if (dice.one_in(3)) {
      for (Toleration& entry : pod.tolerations) entry.seconds.reset();
    }
    return "forges the state of";
  });
}

void forge_managers(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent& intent) {
    intent.kind = Intent::Kind::kForge;
    const size_t when = dice.below(3);
    pod.managers = {{"forger",
                     world.scene.now + std::array<Time, 3>{-604'800, 0, 31'536'000}.at(when),
                     Manager::kTolerations}};
    return std::array{"dates managedFields a week back on", "dates managedFields now on",
                      "dates managedFields a year on on"}
        .at(when);
  });
}

// Nothing that admission would refuse, and no forgery of the state.
void hide_timer(World& world, Dice& dice) {
  send_edit(world, dice, "kubectl-edit", [&](StoredPod& pod, Intent& intent) {
    intent.entry = pod.tolerations.size();
    pod.tolerations.push_back({"unused", "Exists", "", "NoExecute", 315'360'000});
    pod.untracked = true;
    return "adds ten years for an unused key to, and clears the managedFields of,";
  });
}

}  // namespace

size_t some_slot(Dice& dice) { return dice.pick<size_t>({0, 0, 0, 0, 0, 1, 2}); }

void create_pod(World& world, Dice& dice) {
  StoredPod pod = some_manifest(dice);
  const size_t node = some_node(dice);
  const size_t placing = dice.below(40);
  if (placing < 8) pod.node = node;
  pod.mirror = placing < 2;
  if (pod.mirror) {
    pod.owner = placing == 0 ? "Node" : "";
    pod.filler = 0;
  }
  if (!world.server.node(node).exists) world.server.store(world.server.node(node), "");
  world.server.erase(pod.slot);
  world.manifests.at(pod.slot) = pod;
  if (world.scene.tracing()) {
    world.scene.say("create {} owner={}{}{}{}{}{} node={}: {}", pod.name(), pod.owner,
                    pod.gold ? " tier=gold" : "", pod.has_requests ? " with requests" : "",
                    pod.mirror ? " mirror" : "", pod.filler > 0 ? " with full annotations" : "",
                    pod.nesting > 0 ? " with deep managedFields" : "",
                    pod.node ? kNodeNames.at(node) : "", text_of(pod));
  }
  const bool controlled = !pod.owner.empty();
  const User maker = pod.owner == "Node" ? User{"system:node:n0"} : kWorkloadController;
  const Reply reply = world.server.write(pod, {controlled ? maker : kTenant, "creator"});
  if (reply.status == 200) {
    if (placing < 36) bind_pod(world, pod.slot, node);
  } else if (controlled && world.server.try_without_webhook(pod, nullptr).status == 200) {
    world.scene.fail("never-in-the-way/refused", "a controller's pod is refused: {}",
                     reply.message);
  }
}

void create_pod_on(World& world, size_t slot, size_t node) {
  const StoredPod pod{.slot = slot, .owner = "ReplicaSet"};
  world.scene.say("create {}", pod.name());
  world.server.erase(slot);
  world.manifests.at(slot) = pod;
  if (world.server.write(pod, {kWorkloadController, "creator"}).status == 200)
    bind_pod(world, slot, node);
}

void replace_lost_pod(World& world, Dice& dice) {
  const StoredPod* pod = world.server.pod(0);
  if (pod == nullptr || pod->deleted) create_pod(world, dice);
}

std::span<const ActionKind> tenant_actions() {
  static constexpr ActionKind kKinds[]{
      {create_pod, 5, true},     {edit_seconds, 6, true},  {add_entry, 2, true},
      {annotate_time, 6, true},  {annotate_hold, 3, true}, {relabel, 2, true},
      {change_owner, 1, true},   {send_manifest, 4, true}, {forge_state, 3, true},
      {forge_managers, 1, true}, {hide_timer, 1, true}};
  return kKinds;
}

}  // namespace reprieve::sim
