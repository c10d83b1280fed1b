#include "policy/guard/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

using Kind = Verdict::Kind;

bool is_fence(const Taint& taint) { return taint.key == kOutOfService; }
bool is_custom(const Taint& taint) { return !is_builtin(taint.key); }

// The controller marks a pod with DisruptionTarget before each delete, dated by its own clock.
// The leader turns that mark into a proof that lasts.
Time proof_of(const LivePod& pod, const Deadline& deadline) {
  const Time tried = pod.status.eviction_tried;
  if (pod.status.proof != 0 && pod.status.proof >= deadline.since) return pod.status.proof;
  return tried != 0 && tried + kClockSkew >= deadline.since ? std::max(tried, deadline.since) : 0;
}

// The node controller takes its taint off when the whole cluster is silent, so a node that has the
// taint is itself at fault.
bool is_written_off(const Node& node) {
  return node.ready == Node::Ready::kUnknown && node.has_evicting_taint(kUnreachable);
}

// Works out one verdict.
class Judge {
 public:
  Judge(const LivePod& pod, const ClusterView& view, bool as_if_enforced)
      : pod_(pod),
        view_(view),
        now_(view.now),
        verdict_{.node = view.node(pod.node)},
        node_(verdict_.node.get()),
        rule_(view.policy_for(pod).rule_for(pod, node_)),
        covered_(view.guards(pod.ns)),
        governed_(as_if_enforced || view.keeps_time_of(pod, *rule_)),
        situation_(view.situation_of(pod, node_)) {}

  Verdict judge() && {
    verdict_.rule = rule_->name;
    if (governed_) verdict_.force_delete_after = rule_->force_delete_after;
    if (node_ == nullptr && view_.unread.nodes && !pod_.node.empty()) {
      judge_without_node();
    } else if (pod_.facts.terminating) {
      judge_terminating();
    } else {
      judge_running();
    }
    return std::move(verdict_);
  }

 private:
  const Pause* pause_at(Time time) const {
    const Pause* pause = view_.pause_at(time, pod_, node_);
    if (pause != nullptr || !if_well_ || time > failure_evicts_) return pause;
    return view_.pause_at(time, pod_, &*if_well_);
  }

  // A pause can except failed nodes. One that fails for a moment must not free a pod that the pause
  // keeps from another taint, so the exception begins when the failure itself would evict the pod.
  void allow_for_excepted_failure() {
    if (view_.pauses->empty() || !first_of(is_custom)) return;
    Node well = *node_;
    if (well.has_failed()) well.ready = Node::Ready::kTrue;
    std::erase_if(well.taints, [](const Taint& taint) { return !is_custom(taint); });
    if (well == *node_) return;
    if_well_ = std::move(well);
    const auto failure = first_of([](const Taint& taint) { return !is_custom(taint); });
    if (failure && node_->has_failed()) failure_evicts_ = failure->first.latest;
    if (now_ <= failure_evicts_) look_again_after(failure_evicts_);
  }

  // Among the taints that `counts` accepts, the first that would evict the pod by itself: its
  // deadline and its index. Nothing if none would.
  std::optional<std::pair<Interval, size_t>> first_of(bool (*counts)(const Taint&)) const {
    std::optional<std::pair<Interval, size_t>> first;
    const auto taints = situation_.taints();
    for (size_t i = 0; i < taints.size() && !pod_.facts.too_many_tolerations; ++i) {
      if (!taints[i].evicts() || !counts(taints[i])) continue;
      const auto own = deadline_for(taints[i], pod_, situation_.history());
      if (own && (!first || own->latest < first->first.latest)) first = {*own, i};
    }
    return first;
  }

  // The deadline if the built-in taints may not evict the pod. A running timer stands
  // whichever taint began it, so leaving some out never brings the deadline forward.
  std::optional<Deadline> by_custom_taints(std::optional<Deadline> whole) const {
    const auto is_left_out = [](const Taint& taint) { return taint.evicts() && !is_custom(taint); };
    if (!whole || std::ranges::none_of(situation_.taints(), is_left_out)) return whole;
    const auto first = first_of(is_custom);
    if (!first) return std::nullopt;
    const auto& [own, taint] = *first;
    for (Time* time : {&whole->earliest, &whole->guarded_until})
      *time = std::max(*time, own.earliest);
    for (Time* time : {&whole->nominal, &whole->latest}) *time = std::max(*time, own.latest);
    whole->taint = taint;
    whole->toleration = first_match(pod_.settings.tolerations, node_->taints[taint]);
    return whole;
  }

  void judge_without_node() {
    verdict_.kind = Kind::kUnknown;
    verdict_.unread = view_.unread;
    if (covered_ && !pod_.facts.terminating &&
        (governed_ || view_.unread.pauses || pause_at(now_) != nullptr)) {
      verdict_.refusal = {RefusalCode::kLookupFailed, "node " + pod_.node + " could not be read"};
    }
  }

  void judge_terminating() {
    const Time grace_ends = pod_.status.grace_ends;
    if (!verdict_.force_deletes() || grace_ends == 0 || node_ == nullptr || !is_written_off(*node_))
      return;
    verdict_.way = Verdict::Way::kByForce;
    verdict_.taint = kUnreachable;
    // A pod that is slow to stop on a live node must not go at that node's first missed heartbeats.
    verdict_.due = std::max(grace_ends, node_->ready_changed) + rule_->force_delete_after.seconds();
    verdict_.pause = pause_at(verdict_.due);
    if (is_pending() || is_paused()) return;
    if (const auto doubt = doubt_of_builtin_taints()) return block(*doubt);
    verdict_.kind = Kind::kGoes;
  }

  void judge_running() {
    const auto whole = deadline_of(pod_, situation_);
    // Only the controller manager takes the built-in taints off, so a recovered node may have them.
    const bool recovered = covered_ && node_ != nullptr && node_->ready == Node::Ready::kTrue;
    const auto deadline = recovered ? by_custom_taints(whole) : whole;
    verdict_.deadline = governed_ ? deadline : whole;
    if (whole) verdict_.proof = proof_of(pod_, *whole);
    if (judge_fence()) return;
    allow_for_excepted_failure();
    if (deadline) {
      verdict_.due = due_at(*deadline);
      verdict_.taint = node_->taints[deadline->taint].key;
      verdict_.budgets_until = end_of_wait_for_budgets();
    }
    if (verdict_.deadline) {
      verdict_.unread = view_.unread;
      verdict_.unread.nodes = false;
      verdict_.pause = pause_at(verdict_.deadline->nominal);
    }
    if (covered_) verdict_.refusal = refusal(deadline);
    if (deadline) return judge_due(*deadline);
    if (const auto aim = aim_of_retime(pod_, situation_); aim && covered_)
      return judge_retiming(*aim);
    if (covered_ && pod_.facts.too_many_tolerations &&
        std::ranges::any_of(verdict_.taints(), &Taint::evicts) && pause_at(now_) == nullptr) {
      block(Obstacle::kUnreadable);
    }
  }

  // A person or the policy has asked for a fence by name, so it needs no proof, and no pause,
  // budget, hold or retime puts it off. True if it evicts the pod now.
  bool judge_fence() {
    const auto fence = first_of(is_fence);
    if (!fence) return false;
    const Time due = fence->first.latest;
    verdict_.fenced = due - kGateOpensEarly <= now_;
    if (!verdict_.fenced) {
      look_again_after(due);
      return false;
    }
    verdict_.due = due;
    verdict_.taint = kOutOfService;
    if (!is_pending()) verdict_.kind = Kind::kGoes;
    return true;
  }

  // If the deadline is in doubt, the moment at which Kubernetes tried to evict the pod settles it.
  Time due_at(const Deadline& deadline) const {
    if (verdict_.proof == 0) return deadline.nominal;
    return std::max(deadline.guarded_until, std::min(deadline.nominal, verdict_.proof));
  }

  // The last moment at which `respectBudgetsFor` lets budgets keep the pod. 0 if it does not wait.
  // A kubelet that reports NotReady leaves its pods Ready, although they may serve no one.
  Time end_of_wait_for_budgets() const {
    const Time wait = rule_->respect_budgets_for.seconds();
    if (!governed_ || wait == 0 || !pod_.status.ready || !pod_.is_running() || node_->has_failed())
      return 0;
    const Time due = verdict_.due;
    const Time freed = last_paused(pod_, node_, *view_.pauses, now_);
    if (freed > due) return freed + wait;
    const Time bounded = start_of_max(pod_, situation_);
    const Time end = bounded == kUnknownTime
                         ? due + wait
                         : std::min(due + wait, bounded + situation_.max.seconds());
    // Where the deadline is in doubt, the controller may come well before `due`.
    return end > std::min(due, now_ + kGateOpensEarly) ? end : 0;
  }

  std::optional<Refusal> refusal(const std::optional<Deadline>& deadline) const {
    if (view_.unread.pauses) return Refusal{RefusalCode::kLookupFailed, "pauses could not be read"};
    if (const Pause* pause = pause_at(now_)) {
      return Refusal{RefusalCode::kPaused,
                     fmt::format("Pause {} covers it{}{}", pause->name,
                                 pause->reason.empty() ? "" : ": ", pause->reason)};
    }
    if (!governed_) return std::nullopt;
    if (!deadline) return Refusal{RefusalCode::kNotDue, why_no_taint_evicts()};
    if (now_ < deadline->guarded_until - kGateOpensEarly) {
      return Refusal{RefusalCode::kNotDue,
                     fmt::format("it tolerates {} until {}", short_taint_name(verdict_.taint),
                                 format_time(deadline->guarded_until))};
    }
    if (now_ > verdict_.budgets_until) return std::nullopt;
    return Refusal{RefusalCode::kBudget,
                   "it is Ready, so its disruption budgets decide when it goes"};
  }

  std::string why_no_taint_evicts() const {
    if (pod_.node.empty()) return "it is not bound to a node";
    if (pod_.settings.state->retime) return "it is being retimed";
    const bool tainted = std::ranges::any_of(verdict_.taints(), [&](const Taint& taint) {
      return taint.evicts() && (node_->ready != Node::Ready::kTrue || !is_builtin(taint.key));
    });
    return tainted ? "it tolerates the taints of node " + pod_.node + " for ever"
                   : "no taint of node " + pod_.node + " evicts pods any more";
  }

  void judge_due(const Deadline& deadline) {
    if (is_pending() || is_paused()) return;
    verdict_.kind = Kind::kGoes;
    if (!covered_) return;
    if (const auto doubt = doubt_of_builtin_taints()) {
      const auto custom = by_custom_taints(deadline);
      if (!custom || now_ <= due_at(*custom)) {
        if (custom) look_again_after(due_at(*custom));
        return block(*doubt);
      }
    }
    if (verdict_.proof == 0) return wait_for_kubernetes();
    if (now_ <= verdict_.budgets_until) verdict_.way = Verdict::Way::kThroughBudgets;
  }

  // The pod has no timer until its retime is finished, which needs the controller manager to
  // answer.
  void judge_retiming(Time aim) {
    const auto& asked = pod_.settings.state->last_change;
    verdict_.due = asked && asked->at <= now_ ? std::max(aim, asked->at) : aim;
    if (!is_pending() && !is_paused()) wait_for_kubernetes();
  }

  // Only the controller manager takes not-ready and unreachable off a node.
  std::optional<Obstacle> doubt_of_builtin_taints() const {
    if (view_.manager.away) return Obstacle::kManagerAway;
    return view_.every_node_is_down ? std::optional(Obstacle::kAllNodesDown) : std::nullopt;
  }

  void wait_for_kubernetes() {
    if (!is_pending(kNudgedAfter)) block(Obstacle::kNotTried);
  }

  // Whether the pod is not yet due, or has been for no more than `leeway`.
  bool is_pending(Time leeway = 0) {
    if (now_ > verdict_.due + leeway) return false;
    verdict_.kind = Kind::kPending;
    look_again_after(verdict_.due + leeway);
    return true;
  }

  bool is_paused() {
    const Pause* pause = pause_at(now_);
    if (pause == nullptr) return false;
    verdict_.kind = Kind::kPaused;
    verdict_.pause = pause;
    return true;
  }

  void block(Obstacle obstacle) {
    verdict_.kind = Kind::kBlocked;
    verdict_.obstacle = obstacle;
  }

  void look_again_after(Time time) {
    if (time != kUnknownTime)
      verdict_.next_look = std::min(verdict_.next_look.value_or(kUnknownTime), time + 1);
  }

  const LivePod& pod_;
  const ClusterView& view_;
  const Time now_;
  Verdict verdict_;
  const Node* const node_;
  const RuleChoice rule_;
  const bool covered_;
  const bool governed_;
  const Situation situation_;
  std::optional<Node> if_well_;
  Time failure_evicts_ = kUnknownTime;
};

}  // namespace

std::string_view explain(Obstacle why) {
  constexpr std::array<std::string_view, kObstacleNames.size()> kTexts{
      "the controller manager is away, so nobody would take the node's taint off",
      "every node is down, so the fault is probably in the control plane",
      "Kubernetes has not been seen to try to evict it. Its timer may be longer, or may "
      "have started again",
      "it has more than 15000 tolerations, so its deadline is unknown",
      "its disruption budgets do not let it go yet",
      "Reprieve cannot check that it is safe to evict",
      "its delete failed, and is tried again"};
  return kTexts.at(static_cast<size_t>(why));
}

std::string Refusal::message() const { return fmt::format("[{}] {}", name_of(why), cause); }

Verdict verdict(const LivePod& pod, const ClusterView& view) {
  return Judge(pod, view, false).judge();
}

std::optional<Verdict> verdict_if_enforced(const LivePod& pod, const ClusterView& view) {
  Rule enforced = *view.policy_for(pod).rule_for(pod, view.node(pod.node).get());
  const bool audited = std::exchange(enforced.mode, Mode::kEnforce) == Mode::kAudit;
  if (!audited || !view.keeps_time_of(pod, enforced)) return std::nullopt;
  return Judge(pod, view, true).judge();
}

}  // namespace reprieve
