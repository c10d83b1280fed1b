// What to do next about one ReplicaSet's pods.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>
#include <utility>

#include "policy/guard/spares.h"
#include "policy/time/deadline.h"

namespace reprieve {
namespace {

using Act = SpareStep::Act;
using Pods = std::vector<const LivePod*>;

// A ReplicaSet with too many pods removes first those that have no node, then those that are not
// Ready, and then the one with the lowest deletion cost. So each pod that is set aside has one
// spare with the lowest cost from the start, which also makes a scale-down take the spares first.
class SparePlanner {
 public:
  SparePlanner(std::span<const LivePod> pods, const SpareScene& scene)
      : scene_(scene), view_(scene.view) {
    Pods youngest_first = mapped(pods, [](const LivePod& pod) { return &pod; });
    std::ranges::sort(youngest_first, std::greater(),
                      [](const LivePod* pod) { return std::tie(pod->status.created, pod->name); });
    for (const LivePod* pod : youngest_first) sort_in(*pod);
  }

  SparePlan plan() && {
    plan_.needs_owners = !aside_.empty() || !spares_.empty() || !due_.empty();
    plan_.needs_neighbours = !due_.empty();
    if (!plan_.needs_owners || scene_.owners == nullptr) return std::move(plan_);
    const auto& set = scene_.owners->set;
    replicas_ = set ? set->replicas : 0;
    surplus_ = std::ssize(spares_) + std::ssize(others_) - replicas_;
    take_back_unwanted();
    mark_spares();
    take_back_recovered();
    set_aside_due();
    return std::move(plan_);
  }

 private:
  void sort_in(const LivePod& pod) {
    if (pod.ns == kUnguardedNamespace) return;
    if (pod.aside && !pod.facts.terminating) aside_.push_back(&pod);
    if (pod.aside || !pod.is_running()) return;
    (pod.is_spare() ? spares_ : others_).push_back(&pod);
    bound_ += pod.node.empty() ? 0 : 1;
    plan_.serving += serves(pod) ? 1 : 0;
    const NodeCourse course = scene_.course_of(pod.node);
    if (!course.may_start_spares || was_bound_late(pod, course.since)) return;
    const SpareTerms terms = spare_terms(pod, view_);
    if (!terms.refusal && has_come(course.since + terms.after.seconds()))
      due_.emplace_back(&pod, terms);
  }

  bool has_come(Time time) {
    if (time > view_.now) plan_.next_look = std::min(plan_.next_look.value_or(time), time);
    return time <= view_.now;
  }

  // A pod can still be Ready when its node has failed.
  bool serves(const LivePod& pod) const {
    return pod.status.ready && !scene_.course_of(pod.node).is_down;
  }

  void take_back(const LivePod& pod, std::string why, bool goes) {
    plan_.steps.push_back({Act::kTakeBack, pod, std::move(why), false, goes});
    plan_.aside.emplace_back(pod.name, StaysAside::kDue);
  }

  // Empty if the pod may stay aside.
  std::string why_unwanted(const LivePod& pod) const {
    const auto& set = scene_.owners->set;
    if (!set) return "its ReplicaSet has gone";
    if (pod.status.finished) return "it has ended";
    if (!selects(set->selector, pod.labels)) return "its labels were changed";
    return scene_.owners->is_old_revision() ? "its Deployment has a newer revision" : "";
  }

  // Takes back the pods that must not stay aside, whatever the state of their nodes.
  void take_back_unwanted() {
    std::erase_if(aside_, [&](const LivePod* pod) {
      std::string why = why_unwanted(*pod);
      if (why.empty()) return false;
      const bool is_counted = scene_.owners->is_old_revision() && pod->is_running();
      surplus_ += is_counted ? 1 : 0;
      take_back(*pod, std::move(why), is_counted && !serves(*pod));
      if (!scene_.owners->set && pod->aside->has_deployment) plan_.steps.back().act = Act::kRemove;
      return true;
    });
    // The first to go are spares whose own nodes failed, and then the pods that do not serve.
    std::ranges::stable_sort(
        aside_, {}, [&](const LivePod* pod) { return std::pair(!pod->is_spare(), serves(*pod)); });
    const auto excess = std::max<int64_t>(std::ssize(aside_) - replicas_, 0);
    for (const LivePod* pod : std::span(aside_).first(excess))
      take_back(*pod, fmt::format("its Deployment was scaled down to {}", replicas_), true);
    aside_.erase(aside_.begin(), aside_.begin() + excess);
    surplus_ += excess;
  }

  void mark_spares() {
    // Keep the marks while the ReplicaSet has too many pods: it chooses by them which to remove.
    while (surplus_ <= 0 && spares_.size() > aside_.size()) {
      plan_.steps.push_back({Act::kUnmark, *spares_.back(), "no pod is set aside for it any more"});
      others_.push_back(spares_.back());
      spares_.pop_back();
    }
    Time first_set_aside = kUnknownTime;
    for (const LivePod* pod : aside_)
      first_set_aside = std::min(first_set_aside, pod->aside->since);
    // API servers' clocks differ a little. A pod that has not started has nothing to lose by that.
    const auto is_newer = [&](const LivePod& pod) {
      return pod.status.created + (pod.status.started ? 0 : kClockSkew) >= first_set_aside;
    };
    auto next = others_.begin();
    for (; next != others_.end() && spares_.size() < aside_.size() && is_newer(**next); ++next) {
      mark(**next);
      spares_.push_back(*next);
    }
    others_.erase(others_.begin(), next);
  }

  void mark(const LivePod& pod) {
    plan_.steps.push_back({Act::kMark, pod, "it stands in for a pod on a failed node"});
  }

  StaysAside readiness_of(const LivePod& pod) {
    const NodeCourse course = scene_.course_of(pod.node);
    const NodeRef node = view_.node(pod.node);
    if (!node || node->is_down() || course.is_down || is_evicted_by(pod, node->taints))
      return StaysAside::kNodeDown;
    const EvictAfter window = spare_terms(pod, view_).count_flaps_within;
    const bool flaps = pod.aside->flapping || course.failed_again_within(window);
    const Time well_since = std::max(course.since, pod.aside->since);
    if (!course.is_steady ||
        !has_come(well_since + std::max(course.settles_in, flaps ? window.seconds() : 0)))
      return StaysAside::kNodeUnproven;
    const Owners& owners = *scene_.owners;
    const Time ready_by = pod.status.ready
                              ? pod.status.ready_since + owners.set->min_ready
                              : std::max(well_since, pod.status.unready_since) +
                                    owners.deployment.value_or(Deployment()).progress_deadline;
    // A kubelet's clock may be ahead, and that must not delay a pod that has nothing to wait for.
    const bool waits = !pod.status.ready || owners.set->min_ready > 0;
    return waits && !has_come(ready_by) ? StaysAside::kNotReady : StaysAside::kDue;
  }

  void take_back_recovered() {
    // Wait until the ReplicaSet has removed its surplus. Otherwise it could remove a pod that has
    // turned unready, in place of a spare.
    const bool set_is_behind = surplus_ > 0;
    // Without the guard, nobody would take a pod back later.
    const bool has_guard = view_.guard != GuardState::kOff;
    // A pod that has no node loses nothing if it is the one to go.
    const bool others_serve = std::ranges::all_of(
        others_, [&](const LivePod* pod) { return pod->node.empty() || serves(*pod); });
    int64_t spares = std::ssize(spares_);
    int64_t idle_spares =
        std::ranges::count(spares_, false, [](auto* pod) { return pod->status.ready; });
    // After a scale-down there are fewer spares than pods, and the oldest pods get them.
    std::ranges::sort(aside_, {},
                      [](const LivePod* pod) { return std::tie(pod->status.created, pod->name); });
    std::erase_if(aside_, [&](const LivePod* pod) {
      StaysAside why = readiness_of(*pod);
      if (why == StaysAside::kDue && pod->status.ready && !others_serve)
        why = StaysAside::kSiblingNotReady;
      if (has_guard && (why != StaysAside::kDue || set_is_behind)) {
        plan_.aside.emplace_back(pod->name, why);
        return false;
      }
      restore_costs();
      // A spare that was itself set aside is a spare again when it is taken back.
      spares += pod->is_spare() ? 1 : 0;
      const bool one_goes = ++surplus_ > 0;
      const bool spare_goes = one_goes && (pod->status.ready ? spares : idle_spares) > 0;
      if (spare_goes) {
        --spares;
        --idle_spares;
      }
      take_back(*pod,
                !has_guard          ? "the guard is off"
                : pod->status.ready ? "its node is well again"
                                    : "it has not become Ready within progressDeadlineSeconds",
                one_goes && !spare_goes);
      return true;
    });
  }

  // Another controller may set deletion costs too, so they are put right only when they matter.
  void restore_costs() {
    if (std::exchange(costs_are_restored_, true)) return;
    for (const LivePod* pod : spares_) {
      if (pod->is_spare() && pod->deletion_cost != kLowestCost) mark(*pod);
    }
  }

  void set_aside_due() {
    int64_t aside = std::ssize(aside_);
    plan_.pending_spares = std::clamp<int64_t>(replicas_ - bound_, 0, aside);
    if (scene_.neighbours == nullptr) return;
    // Set no pod aside in the same plan that takes one back, or the two would cancel out in the
    // ReplicaSet's count.
    if (std::ranges::any_of(plan_.steps, &SpareStep::is_grave)) return;
    const int64_t room = std::min(scene_.room, kMostPendingSparesOfASet);
    for (const auto& [pod, terms] : due_) {
      if (aside >= replicas_ || objection_to_spare(*pod, *scene_.owners, *scene_.neighbours))
        continue;
      if (terms.audited) {
        plan_.audited.push_back(pod->name);
      } else if (plan_.pending_spares >= room) {
        constexpr Time kBetweenLooksForRoom = 5;
        has_come(view_.now + kBetweenLooksForRoom);
      } else {
        const NodeCourse course = scene_.course_of(pod->node);
        plan_.steps.push_back({Act::kSetAside, *pod,
                               fmt::format("node {} has been down for {}", pod->node,
                                           EvictAfter(view_.now - course.since).text()),
                               course.failed_again_within(terms.count_flaps_within)});
        ++aside;
        ++plan_.pending_spares;
      }
    }
  }

  const SpareScene& scene_;
  const ClusterView& view_;
  SparePlan plan_;
  Pods aside_;
  // Each has the youngest first.
  Pods spares_;
  Pods others_;
  std::vector<std::pair<const LivePod*, SpareTerms>> due_;
  int64_t bound_ = 0;  // The spares and others that have a node.
  int64_t replicas_ = 0;
  int64_t surplus_ = 0;  // How many pods too many the ReplicaSet has, after the steps so far.
  bool costs_are_restored_ = false;
};

}  // namespace

std::string_view explain(StaysAside why) {
  constexpr std::array<std::string_view, kStaysAsideNames.size()> kTexts{
      "its node is down, or has a taint that will evict it",
      "its node has not been well for long enough", "it is not yet available",
      "another of its Deployment's pods is not Ready, and would be removed in the spare's place",
      "it is due to be taken back"};
  return kTexts.at(static_cast<size_t>(why));
}

SparePlan plan_spares(std::span<const LivePod> pods, const SpareScene& scene) {
  return SparePlanner(pods, scene).plan();
}

}  // namespace reprieve
