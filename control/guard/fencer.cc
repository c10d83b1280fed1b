#include "control/guard/fencer.h"

#include <utility>

#include "control/guard/pauses.h"

namespace reprieve {

Fencer::Fencer(Api& api, ClusterCache& cache, std::mutex& mutex, AutoPauser& pauser,
               const OutageHooks& hooks, std::stop_token stop)
    : api_(api),
      cache_(cache),
      mutex_(mutex),
      pauser_(pauser),
      hooks_(hooks),
      stop_(std::move(stop)),
      attempt_(hooks.trouble, stop_) {
  const std::lock_guard lock(mutex_);
  cache_.add_listener(*this);
}

Fencer::~Fencer() {
  const std::lock_guard lock(mutex_);
  cache_.remove_listener(*this);
}

void Fencer::node_changed(const std::string& name) {
  const NodeRef node = cache_.node(name);
  const auto step =
      node && policy_ ? fence_step(*node, policy_->guard, {}, {}, 0) : FenceStep::kNone;
  if (step == FenceStep::kNone) {
    candidates_.erase(name);
  } else {
    candidates_[name] = step;
  }
}

std::map<std::string, FenceStep> Fencer::candidates() {
  const std::lock_guard lock(mutex_);
  if (auto policy = hooks_.policy(); policy != policy_) {
    policy_ = std::move(policy);
    for (const auto& [name, node] : cache_.nodes()) node_changed(name);
  }
  return candidates_;
}

void Fencer::step() {
  const auto nodes = candidates();
  std::erase_if(audited_, [&](const std::string& name) { return !nodes.contains(name); });
  for (const auto& each : nodes) {
    if (stop_.stop_requested()) return;
    attempt_("node " + each.first,
             [&] { each.second == FenceStep::kFence ? fence(each.first) : unfence(each.first); });
  }
}

// The node, if its pods and the pauses allow that step too.
NodeRef Fencer::confirmed(const std::string& name, FenceStep step) {
  const Time now = api_.now();
  const std::lock_guard lock(mutex_);
  NodeRef node = cache_.node(name);
  if (!node || !cache_.complete() || cache_.may_be_stale()) return nullptr;
  std::vector<LivePod> pods;
  for (const PodStore::Id id : cache_.pods_on(name)) pods.push_back(cache_.pods().get(id));
  for (const Pauses& pauses : {pauses_, pauser_.owed(pauses_, now)}) {
    if (fence_step(*node, policy_->guard, pods, pauses, now) != step) return nullptr;
  }
  return node;
}

std::optional<StoredNode> Fencer::unchanged(const NodeRef& node) {
  auto stored = node ? read_stored_node(api_, node->name, stop_) : std::nullopt;
  return stored && stored->node == *node ? stored : std::nullopt;
}

void Fencer::fence(const std::string& name) {
  const bool audits = policy_->defaults.mode == Mode::kAudit;
  if (audits && audited_.contains(name)) return;
  if (const Time now = api_.now(); now != pauses_read_) {
    const Call terms{.timeout = std::chrono::seconds(5), .attempts = 1, .stop = stop_};
    pauses_ = list_pauses(api_, terms).value_or(Pauses{});
    pauses_read_ = now;
  }
  const auto stored = unchanged(confirmed(name, FenceStep::kFence));
  if (!stored || renews_lease(api_, name, stop_)) return;
  if (api_.now() > pauses_read_ + kPausesStayFresh) return;
  if (audits) {
    audited_.insert(name);
  } else {
    add_fence(api_, *stored, kFencedByGuard, stop_);
  }
  const std::string why =
      "it has the taint " + proof_of_shutdown(stored->node, policy_->guard)->key;
  hooks_.acted({OutageAct::Kind::kFenced, name, why, audits});
}

// In every mode, and with no `fenceOn` too, since nothing else would take the fence off.
void Fencer::unfence(const std::string& name) {
  constexpr Time kBetweenLists = 5;
  const NodeRef node = confirmed(name, FenceStep::kUnfence);
  const Time now = api_.now();
  if (!node || (with_volumes_.contains(name) && now < volumes_read_ + kBetweenLists)) return;
  if (now != volumes_read_) {
    with_volumes_ = nodes_with_volumes(api_, stop_);
    volumes_read_ = api_.now();
  }
  const auto stored = with_volumes_.contains(name) ? std::nullopt : unchanged(node);
  if (!stored) return;
  Taints taints = node->taints;
  std::erase(taints, *fence_of(*node));
  write_taints(api_, *stored, taints, stop_);
  hooks_.acted(
      {OutageAct::Kind::kUnfenced, name, "it is Ready, and its pods and volumes have gone"});
}

}  // namespace reprieve
