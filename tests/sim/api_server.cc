#include "tests/sim/api_server.h"

#include <algorithm>
#include <utility>

#include "tests/sim/kubernetes_rules.h"
#include "tests/sim/webhook_call.h"

namespace reprieve::sim {
namespace {

Tolerations whitelist_of(const Setup& setup) {
  if (!setup.toleration_restriction || setup.whitelist == 0) return {};
  const Seconds most = setup.whitelist == 1 ? 300 : kForever;
  return {timed_entry(kNotReadyKey, most),
          timed_entry(kUnreachableKey, most),
          {"node.kubernetes.io/memory-pressure", "Exists", "", "NoSchedule"}};
}

unsigned changed_fields(const StoredPod& old, const StoredPod& pod) {
  const auto bit = [](bool changed, unsigned field) { return changed ? field : 0; };
  return bit(old.tolerations != pod.tolerations, Manager::kTolerations) |
         bit(old.evict != pod.evict, Manager::kEvict) |
         bit(old.evict_after != pod.evict_after, Manager::kEvictAfter) |
         bit(old.state != pod.state, Manager::kState) |
         bit(old.node != pod.node, Manager::kNodeName);
}

bool differs(const StoredPod& old, const StoredPod& pod) {
  return changed_fields(old, pod) != 0 || old.gold != pod.gold || old.owner != pod.owner ||
         old.filler != pod.filler;
}

void take_fields(std::vector<Manager>& managers, std::string_view name, unsigned fields, Time now) {
  for (Manager& entry : managers) entry.fields &= ~fields;
  auto own = std::ranges::find(managers, name, &Manager::name);
  if (own == managers.end()) own = managers.insert(own, {name});
  own->time = now;
  own->fields |= fields;
}

}  // namespace

ApiServer::ApiServer(Scene& scene)
    : pauses(scene, [this](size_t index) { return node(index).has(kShutdownTaint); }),
      scene_(scene),
      whitelist_(whitelist_of(scene.setup)) {
  for (size_t i = 0; i < kNodeCount; ++i) {
    nodes_.at(i) = {.index = i,
                    .bare = scene.setup.bare_nodes,
                    .version = 1,
                    .ready_changed = controller_lease_acquired};
  }
}

Reply ApiServer::write(const StoredPod& sent, const Sender& sender) {
  const std::optional<StoredPod> old = pods_.at(sent.slot);
  StoredPod pod = sent;
  // managedFields is settled before admission, so it shows nothing that a webhook changes.
  if (!old || differs(*old, pod)) {
    take_fields(pod.managers, sender.manager, changed_fields(old ? *old : StoredPod(), pod),
                scene_.now);
  }
  const StoredPod* before = old ? &*old : nullptr;
  Reply reply = admit(pod, before, webhook_up ? &sender : nullptr);
  if (reply.status != 200) {
    scene_.say("    refused: {}", reply.message);
    return reply;
  }
  for (const std::string& warning : reply.warnings) scene_.say("    warning: {:.130}", warning);
  if (!old) {
    pod.uid = version_;
    pod.created = pod.scheduled = pod.ready_changed = scene_.now;
    pod.ready = pod.node && node(*pod.node).ready == "True";
  } else if (!differs(*old, pod) && sender.intent.kind != Intent::Kind::kForge) {
    return reply;
  }
  pod.recorded = old && old->state == pod.state ? old->recorded : read_recorded(pod.state);
  pod.version = ++version_;
  const StoredPod& after = pods_.at(sent.slot).emplace(std::move(pod));
  if (scene_.tracing()) {
    scene_.say("    {} stores {} {}",
               sender.user.name == kLeader.name ? "the leader" : sender.manager, after.name(),
               text_of(after));
  }
  watchers.written({sender, before, sent, after, reply});
  watchers.pod(before, &after);
  return reply;
}

Reply ApiServer::try_without_webhook(StoredPod& pod, const StoredPod* old) {
  return admit(pod, old, nullptr);
}

Reply ApiServer::admit(StoredPod& pod, const StoredPod* old, const Sender* for_webhook) {
  constexpr auto kNotWhitelisted = "pod tolerations conflict with its namespace whitelist";
  Reply reply;
  const auto call = [&](std::string_view hook) {
    return for_webhook != nullptr &&
           call_webhook(scene_, *this, {hook, *for_webhook, old}, pod, reply);
  };
  if (!run_plugins(pod)) return {500, kNotWhitelisted};
  // After a patch the plugins run once more, and the webhook too if they change anything.
  if (call("mutate")) {
    const Tolerations patched = pod.tolerations;
    if (!run_plugins(pod)) return {500, kNotWhitelisted};
    if (pod.tolerations != patched) call("mutate");
  }
  if (reply.status != 200) return reply;
  if (const auto why = invalid(pod, old); !why.empty()) return {422, std::string(why)};
  if (!passes_whitelist(pod)) return {500, kNotWhitelisted};
  call("validate");
  return reply;
}

bool ApiServer::run_plugins(StoredPod& pod) const {
  add_default_tolerations(pod.tolerations);
  if (scene_.setup.toleration_restriction && pod.has_requests) {
    merge_memory_pressure(pod.tolerations);
  }
  return passes_whitelist(pod);
}

bool ApiServer::passes_whitelist(const StoredPod& pod) const {
  return !pod.in_second_namespace() || fits_whitelist(pod.tolerations, whitelist_);
}

Reply ApiServer::delete_pod(size_t slot, const Sender& sender) {
  StoredPod pod = pods_.at(slot).value();
  if (sender.intent.way == Intent::Way::kByForce) {
    if (stops_deletes(pod)) return {403, "another webhook is in the way"};
    scene_.say("    the leader removes {} by force", pod.name());
    watchers.deleting(pod, sender);
    erase(slot);
    return {};
  }
  if (pod.deleted) return {};
  if (sender.intent.way == Intent::Way::kEvictionApi && !budgets_allow) return {429, "no budget"};
  const bool by_controller = sender.user.name == kNodeController.name;
  std::string refusal;
  if (by_controller && scene_.setup.guard) {
    if (webhook_up) refusal = call_gate(scene_, *this, pod);
    if (pauses.admission_policy_refuses(pod)) refusal = "the admission policy has a Pause";
  }
  if (refusal.empty() && stops_deletes(pod)) refusal = "another webhook is in the way";
  scene_.say("    the {} deletes {}{}{}", by_controller ? "controller" : "leader", pod.name(),
             refusal.empty() ? "" : ", and is refused: ", refusal);
  if (!refusal.empty()) return {403, refusal};
  watchers.deleting(pod, sender);
  pod.deleted = scene_.now + 30;
  store(std::move(pod));
  return {};
}

void ApiServer::store(StoredPod pod) {
  pod.version = ++version_;
  auto& place = pods_.at(pod.slot);
  const std::optional<StoredPod> old = std::exchange(place, std::move(pod));
  watchers.pod(&*old, &*place);
}

void ApiServer::erase(size_t slot) {
  if (const auto old = std::exchange(pods_.at(slot), std::nullopt)) watchers.pod(&*old, nullptr);
}

void ApiServer::store(StoredNode node, std::string_view manager) {
  StoredNode& place = nodes_.at(node.index);
  if (!manager.empty()) {
    take_fields(node.managers, manager, node.taints != place.taints ? 1 : 0, scene_.now);
  }
  node.version = ++version_;
  if (!std::exchange(node.exists, true)) ++node.uid;
  node_written_.at(node.index) = scene_.now;
  const StoredNode old = std::exchange(place, std::move(node));
  if (scene_.tracing() && text_of(old) != text_of(place)) {
    scene_.say("    node {}: {}", kNodeNames.at(place.index), text_of(place));
  }
  watchers.node(old, place);
}

void ApiServer::delete_node(size_t index) {
  StoredNode& place = nodes_.at(index);
  const StoredNode old = std::exchange(place, {.index = index,
                                               .uid = place.uid,
                                               .exists = false,
                                               .bare = place.bare,
                                               .version = ++version_});
  watchers.node(old, place);
}

Time ApiServer::lease_renewed(size_t index) const {
  constexpr Seconds kBetweenRenewals = 10;
  if (node(index).is_silent()) return node(index).heard_from;
  const auto [from, until] = kubelets_stalled;
  return scene_.now < until ? from : std::max(until, scene_.now - scene_.now % kBetweenRenewals);
}

bool ApiServer::every_node_is_down() const {
  return std::ranges::none_of(nodes_,
                              [](auto& each) { return each.exists && each.ready == "True"; });
}

}  // namespace reprieve::sim
