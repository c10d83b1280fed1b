// What the product says of a pod is true: of its deadline, and in `status`.
#include <algorithm>
#include <utility>

#include "kube/objects/objects.h"
#include "policy/admission/attention.h"
#include "tests/sim/world.h"

namespace reprieve::sim {
namespace {

void compare_deadline(Scene& scene, std::string_view viewer, const StoredPod& pod,
                      const std::optional<EvictionController::Timer>& timer,
                      const std::optional<Deadline>& deadline) {
  const Time due = timer ? timer->due : kForever;
  const Time earliest = deadline ? deadline->earliest : kForever;
  const Time latest = deadline ? deadline->latest : kForever;
  if (timer ? deadline && earliest <= due && due <= latest : !deadline) return;
  scene.fail(due < earliest ? "deadline/earliest" : "deadline/latest",
             "the timer of {} ends at {}, and {} says from {} to {} ({})", pod.name(),
             instant_text(due), viewer, instant_text(std::max(earliest, kStart - 9'999'999)),
             instant_text(latest), deadline ? explain(deadline->why) : "no eviction");
}

}  // namespace

bool World::has_unknown_deadline(const StoredPod& stored) {
  JsonParser parser;
  const LivePod pod = read_live_pod(parser.parse(to_json(stored)));
  const Node node = read_node(parser.parse(to_json(server.node(stored.node.value()))));
  const auto deadline = deadline_of(pod, {.now = scene.now, .node = &node, .guarded = true});
  // Without a max, a forger may put its own pod's deadline where it likes.
  return !bounds_.binds(stored) &&
         (times_.forged(stored.slot) || (deadline && deadline->latest == kUnknownTime));
}

void World::check_status() {
  static JsonParser parser;
  static const Selector kEveryNamespace;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* stored = server.pod(slot);
    if (stored == nullptr || stored->deleted || stored->finished || stored->owner == "Node" ||
        !bounds_.is_beyond(*stored)) {
      continue;
    }
    const RuleSpec rule = server.policy->spec.rule_for(*stored);
    if (rule.mode != "enforce" || (rule.hold && stored->recorded.held_by_policy)) continue;
    const LivePod pod = read_live_pod(parser.parse(to_json(*stored)));
    const Node node = read_node(parser.parse(to_json(server.node(stored->node.value_or(0)))));
    const std::string ns =
        namespace_json(stored->in_second_namespace() ? 1 : 0, server.whitelist());
    const PolicyView view{*server.policy->parsed, kEveryNamespace,
                          std::make_shared<const Namespace>(read_namespace(parser.parse(ns)))};
    if (attention_for(pod, &view, {scene.now, stored->node ? &node : nullptr}).empty()) {
      scene.fail("bounds/status", "{} is beyond its max, and status does not name it", pod.name);
    }
  }
}

void World::check_deadlines() {
  static JsonParser parser;
  if (std::exchange(checked_version_, server.version()) == server.version()) return;
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* stored = server.pod(slot);
    if (stored == nullptr || !stored->node || stored->deleted) continue;
    const StoredNode& on = server.node(*stored->node);
    if (std::ranges::none_of(kKeys, [&](Key key) { return on.find(key) != nullptr; })) continue;
    // The API does not show what a controller has yet to see, and a forger can make it say
    // anything.
    if (controller.blurred(slot) || controller.fired(slot) || times_.forged(slot) ||
        timers_.is_beyond_knowing(slot) || timers_.has_fired(slot)) {
      continue;
    }
    // The evictor has begun on it, as it was due whatever a restart did to the controller's timer.
    if (scene.setup.guard && stored->disrupted && timers_.own_time(*stored) <= scene.now) continue;
    const auto& timer = controller.timer(slot);
    // A probe's ten years are no deadline, and a pod that Reprieve cannot read is named instead.
    if (stored->recorded.phase == "probing" || stored->tolerations.size() > kMaxTolerations)
      continue;
    const LivePod pod = read_live_pod(parser.parse(to_json(*stored)));
    const Node node = read_node(parser.parse(to_json(on)));
    const Time started = server.controller_lease_acquired;
    compare_deadline(scene, "schedule", *stored, timer,
                     deadline_of(pod, {scene.now, &node, started}));
    if (!leader || leader->lagging()) continue;
    Situation seen = leader->cache().situation(pod, &node);
    seen.controller_started = started;
    compare_deadline(scene, "the leader", *stored, timer, deadline_of(pod, seen));
  }
}

}  // namespace reprieve::sim
