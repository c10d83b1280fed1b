#include "tests/sim/outage_oracle.h"

#include <algorithm>
#include <utility>

#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {
namespace {

bool pauses_by_itself(const PolicySpec& policy) {
  return policy.auto_pause && policy.defaults.mode != "audit";
}

template <typename Test>
bool any_pod_on(const ApiServer& server, size_t node, Test test) {
  for (size_t slot = 0; slot < kPodCount; ++slot) {
    const StoredPod* pod = server.pod(slot);
    if (pod != nullptr && pod->node == node && test(*pod)) return true;
  }
  return false;
}

}  // namespace

bool OutageOracle::is_ignored(size_t node) const {
  return server_.policy->spec.ignores_shutdown && server_.node(node).has(kShutdownTaint);
}

// The plain case: it is not Ready, and a pod would be evicted for that.
bool OutageOracle::is_down(size_t node) const {
  const std::string_view ready = server_.node(node).ready;
  return ready != "True" && !is_ignored(node) &&
         any_pod_on(server_, node, [&](const StoredPod& pod) {
           return !pod.deleted && pod.tolerations.size() <= kMaxTolerations &&
                  time_for(pod.tolerations, ready == "False" ? kNotReadyKey : kUnreachableKey) !=
                      kForever;
         });
}

std::set<size_t> OutageOracle::down_in_pool_of(size_t node) const {
  std::set<size_t> down;
  for (size_t other = 0; other < kNodeCount; ++other) {
    if (kPools.at(other) == kPools.at(node) && is_down(other)) down.insert(other);
  }
  return down;
}

// Half of a pool is one node, so `minNodes` alone decides.
bool OutageOracle::is_owed_a_pause(size_t node) const {
  const PolicySpec& policy = server_.policy->spec;
  return pauses_by_itself(policy) && !nodes_.at(node).ever_paused &&
         std::ssize(down_in_pool_of(node)) >= policy.min_nodes;
}

void OutageOracle::changed() {
  const PolicySpec& policy = server_.policy->spec;
  const std::pair rule{policy.min_nodes, policy.ignores_shutdown};
  const bool new_rule = std::exchange(rule_, rule) != rule || !policy.auto_pause;
  if (new_rule) tripped_by_.clear();
  for (size_t node = 0; node < kNodeCount; ++node) {
    if (!is_down(node) || new_rule) nodes_.at(node).paused_in_this_outage = false;
    if (!server_.node(node).exists || server_.node(node).ready != "True") continue;
    for (auto& [name, nodes] : tripped_by_) nodes.erase(node);
  }
}

void OutageOracle::pause_made(const StoredPause& pause, bool lagging) {
  if (!pause.automatic) return;
  const bool policy_is_new = server_.policy_changed == scene_.now;
  if (!pauses_by_itself(server_.policy->spec) && !policy_is_new) {
    scene_.fail("outage/pause-unasked", "the policy asks for no Pause");
  }
  const bool in_doubt = scene_.excuses(lagging || policy_is_new,
                                       "automatic pauses: a watch lags, or the policy is new", 50);
  const bool may_be_late =
      scene_.excuses(was_ambushed_, "automatic pauses: an earlier write may have failed", 45);
  const size_t first = pause.selected_nodes[0] ? 0 : kEdgeNode;
  bool is_news = false;
  int counted = 0;
  for (size_t node = 0; node < kNodeCount; ++node) {
    if (!pause.selected_nodes.at(node)) continue;
    const StoredNode& stored = server_.node(node);
    const bool may_count = stored.ready != "True" || !stored.taints.empty();
    counted += is_ignored(node) ? 0 : 1;
    is_news = is_news || (may_count && !nodes_.at(node).paused_in_this_outage);
    // A Pause that was deleted leaves no record, so the next leader pauses its nodes again.
    nodes_.at(node) = {true, is_down(node) && !in_doubt && !server_.pauses.any_deleted};
  }
  if (counted < server_.policy->spec.min_nodes && !in_doubt && !may_be_late)
    scene_.fail("outage/ignored", "a node with an ignored taint trips {}", pause.name);
  if (!is_news && !in_doubt && !down_in_pool_of(first).empty()) {
    scene_.fail("outage/pause-returns", "pool {} gets a second Pause in one outage",
                kPools.at(first));
  }
  if (!in_doubt && !pause_made_in_.contains(kPools.at(first)))
    tripped_by_[pause.name] = down_in_pool_of(first);
  pause_made_in_.insert(kPools.at(first));
}

void OutageOracle::found_healthy(const StoredPause& pause, bool lagging) {
  const std::set<size_t>& unrecovered = tripped_by_[pause.name];
  const auto exists = [&](size_t node) { return server_.node(node).exists; };
  if (!scene_.excuses(lagging, "automatic pauses: a watch lags as one ends", 2) &&
      std::ssize(unrecovered) >= rule_.first && std::ranges::any_of(unrecovered, exists)) {
    scene_.fail("outage/ended-early", "{} ends, and the nodes that tripped it have not recovered",
                pause.name);
  }
}

// kForever if it is not to be removed as things stand.
Time OutageOracle::forced_from(const StoredPod& pod) const {
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  if (!pod.deleted || !pod.node || rule.force_delete_after == kForever || rule.mode == "audit" ||
      server_.node(*pod.node).renews_lease(scene_.now) || server_.pauses.in_force_over(pod)) {
    return kForever;
  }
  return *pod.deleted + rule.force_delete_after;
}

void OutageOracle::deleting(const StoredPod& pod, const Sender& sender, bool lagging) {
  const Intent& intent = sender.intent;
  // No delete can depend on a node, a Pause or a policy that has just changed.
  if (!pod.node ||
      scene_.excuses(intent.raced || intent.raced_pause || server_.policy_changed == scene_.now,
                     "outage settings: a change raced the delete", 5))
    return;
  const bool by_leader = sender.user.name == kLeader.name;
  if (intent.way == Intent::Way::kByForce) {
    if (scene_.now < forced_from(pod))
      scene_.fail("outage/forced", "{} is removed by force", pod.name());
    return;
  }
  if (server_.node(*pod.node).find(kFenceKey) != nullptr) return;
  if (intent.way == Intent::Way::kPlain && (by_leader || server_.webhook_up))
    check_budget(pod, by_leader);
  const bool in_scope = !server_.policy->spec.pauses_only_shop || !pod.in_second_namespace();
  if (by_leader && in_scope &&
      !scene_.excuses(lagging, "deletes: a watch lags, and may hide that a group has tripped",
                      10) &&
      is_owed_a_pause(*pod.node)) {
    scene_.fail("outage/unpaused", "{} is evicted before its group has had a Pause", pod.name());
  }
}

void OutageOracle::check_budget(const StoredPod& pod, bool by_leader) {
  const RuleSpec rule = server_.policy->spec.rule_for(pod);
  const StoredNode& node = server_.node(*pod.node);
  if (rule.respect_budgets_for == 0 || rule.mode == "audit" || !pod.ready || node.ready != "True" ||
      pod.finished || pod.tolerations.size() > kMaxTolerations ||
      scene_.excuses(times_.forged(pod.slot) || clock_.was_restored() ||
                         (by_leader ? !clock_.was_seen(pod) : !clock_.is_stored(pod)),
                     "budgets: the deadline that they count from is in doubt", 80)) {
    return;
  }
  Time due = clock_.earliest(pod);
  Time within_max = kForever;
  for (const Key key : kKeys) {
    if (node.find(key) == nullptr) continue;
    if (rule.times[key] && rule.max != kForever)
      within_max = clock_.manageable_since(pod) + rule.max;
  }
  if (due != kForever &&
      scene_.now + (by_leader ? 0 : 2) < std::min(due + rule.respect_budgets_for, within_max)) {
    scene_.fail("outage/budget", "{} is Ready and was due at {}, and goes whatever its budgets say",
                pod.name(), instant_text(due));
  }
}

bool OutageOracle::may_fence(const StoredNode& node) const {
  const PolicySpec& policy = server_.policy->spec;
  return policy.fences && policy.defaults.mode != "audit" && node.has(kShutdownTaint) &&
         !node.renews_lease(scene_.now);
}

bool OutageOracle::any_paused(const StoredNode& node) const {
  return any_pod_on(server_, node.index,
                    [&](auto& pod) { return server_.pauses.in_force_over(pod); });
}

void OutageOracle::fencing(const StoredNode& sent, const Sender& sender, bool lagging) {
  const StoredNode& node = server_.node(sent.index);
  const Taint* old = node.find(kFenceKey);
  Taints others = old != nullptr ? node.taints : sent.taints;
  std::erase_if(others, [](const Taint& taint) { return taint.key == taint_of(kFenceKey).key; });
  if (others != (old != nullptr ? sent.taints : node.taints))
    scene_.fail("outage/taints", "the leader changes other taints");
  if (old != nullptr &&
      (old->value != "reprieve" || (node.ready != "True" && !node.renews_lease(scene_.now)) ||
       node.ready == "Unknown")) {
    scene_.fail("outage/unfenced", "the fence is not the guard's, or the node is not heard");
  }
  if (old != nullptr || scene_.excuses(server_.policy_changed == scene_.now,
                                       "fences: the policy changed in that second", 8))
    return;
  // A watch that lags unnoticed hides a pod, or its label, that a pause selects.
  const bool hidden =
      scene_.excuses(sender.intent.raced_pause || lagging, "fences: a pause may not show", 2);
  if (!may_fence(node) || (any_paused(node) && !hidden)) {
    scene_.fail("outage/fenced", "the node answers, is paused, or was not to be fenced");
  }
}

void OutageOracle::check_nothing_is_owed() {
  for (size_t index = 0; index < kNodeCount; ++index) {
    const StoredNode& node = server_.node(index);
    if (is_down(index) && is_owed_a_pause(index)) {
      scene_.fail("outage/no-pause", "node {} is down, and gets no Pause", kNodeNames.at(index));
    }
    const bool paused = any_paused(node) || server_.pauses.in_force_over({.node = index});
    if (may_fence(node) && !paused && node.find(kFenceKey) == nullptr) {
      scene_.fail("outage/no-fence", "node {} is off, and is not fenced", kNodeNames.at(index));
    }
    // Without the taint, the node controller itself doubts that the node is at fault.
    const auto stays = [&](const StoredPod& pod) {
      return forced_from(pod) < scene_.now - 350 && pod.tolerations.size() <= kMaxTolerations;
    };
    if (node.find(kUnreachableKey) != nullptr && !server_.every_node_is_down() &&
        any_pod_on(server_, index, stays)) {
      scene_.fail("outage/not-forced", "a pod stays Terminating on node {}", kNodeNames.at(index));
    }
  }
}

void OutageOracle::check_all_is_lifted() {
  for (size_t index = 0; index < kNodeCount; ++index) {
    if (server_.node(index).find(kFenceKey) != nullptr &&
        !any_pod_on(server_, index,
                    [](auto& pod) { return pod.tolerations.size() > kMaxTolerations; })) {
      scene_.fail("outage/fence-stays", "node {} is well, and still fenced", kNodeNames.at(index));
    }
  }
  // A Pause whose rule has left the policy runs on like anyone's.
  for (const auto& [name, pause] : server_.pauses.all()) {
    if (pause.automatic && !pause.ended && server_.policy->spec.auto_pause) {
      scene_.fail("outage/pause-stays", "the nodes are well, and {} has not ended", name);
    }
  }
}

}  // namespace reprieve::sim
