#include "policy/guard/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "policy/guard/due_time.h"
#include "policy/guard/obstacles.h"

namespace reprieve {
namespace {

using Kind = Verdict::Kind;

bool is_fence(const Taint& taint) { return taint.key == kOutOfService; }

Refusal refusal_by(const Pause& pause) {
  return {RefusalCode::kPaused, fmt::format("Pause {} covers it{}{}", pause.name,
                                            pause.reason.empty() ? "" : ": ", pause.reason)};
}

// The node controller takes its taint off when the whole cluster is silent, so a node that has the
// taint is itself at fault.
bool is_written_off(const Node& node) {
  return node.ready == Node::Ready::kUnknown &&
         std::ranges::any_of(node.taints, [](const Taint& taint) {
           return taint.key == kUnreachable && taint.evicts();
         });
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
        covered_(view.covers(pod)),
        governed_(as_if_enforced || view.governs(pod, *rule_)),
        situation_(with_flaps(view.situation_of(pod, node_))) {}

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
  const Pause* pause_at(Time time) const { return view_.pause_at(time, pod_, node_); }

  Situation with_flaps(Situation situation) const {
    if (governed_ && situation.record && !situation.record->flaps.spells.empty() &&
        situation.record->flaps.settings == view_.policy->flap_settings) {
      situation.flap_window = rule_->count_flaps_within;
      situation.flaps_from = last_paused(pod_, node_, *view_.pauses, now_);
    }
    return situation;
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
    if (const auto doubt = doubt_of_builtin_taints(situation_, view_)) return block(*doubt);
    verdict_.kind = Kind::kGoes;
  }

  void judge_running() {
    // Only the controller manager takes the built-in taints off, so a recovered node may have them.
    const bool recovered = covered_ && node_ != nullptr && node_->ready == Node::Ready::kTrue;
    const auto due = due_time(
        pod_, situation_, [&](const Taint& taint) { return !recovered || !is_builtin(taint.key); });
    const auto fence = due_time(pod_, situation_, is_fence);
    verdict_.fenced = fence && fence->gate_opens_by <= now_;
    verdict_.deadline = governed_ ? (due ? std::optional(due->deadline) : std::nullopt)
                                  : deadline_of(pod_, situation_);
    if (due && governed_ && !verdict_.fenced)
      verdict_.budgets_until = budget_wait_ends(pod_, *rule_, due->time, situation_, *view_.pauses);
    if (verdict_.deadline && !verdict_.fenced) {
      verdict_.unread = view_.unread;
      verdict_.unread.nodes = false;
      verdict_.pause = pause_at(verdict_.deadline->nominal);
    }
    if (covered_ && !verdict_.fenced) verdict_.refusal = refusal(due);
    if (due) return judge_due(verdict_.fenced ? *fence : *due, fence);
    if (covered_ && pod_.facts.too_many_tolerations &&
        std::ranges::any_of(verdict_.taints(), &Taint::evicts) && pause_at(now_) == nullptr) {
      block({Obstacle::kUnreadable});
    }
  }

  std::optional<Refusal> refusal(const std::optional<DueTime>& due) const {
    if (view_.unread.pauses) return Refusal{RefusalCode::kLookupFailed, "pauses could not be read"};
    if (const Pause* pause = pause_at(now_)) return refusal_by(*pause);
    if (!governed_) return std::nullopt;
    if (!due) return Refusal{RefusalCode::kNotDue, why_no_taint_evicts()};
    if (now_ < due->gate_opens) {
      return Refusal{RefusalCode::kNotDue,
                     fmt::format("it tolerates {} until {}",
                                 short_taint_name(node_->taints[due->deadline.taint].key),
                                 format_time(due->deadline.earliest))};
    }
    if (now_ > verdict_.budgets_until) return std::nullopt;
    return Refusal{RefusalCode::kBudget,
                   "it is Ready, so its disruption budgets decide when it goes"};
  }

  std::string why_no_taint_evicts() const {
    if (pod_.node.empty()) return "it is not bound to a node";
    const bool tainted = std::ranges::any_of(verdict_.taints(), [&](const Taint& taint) {
      return taint.evicts() && (node_->ready != Node::Ready::kTrue || !is_builtin(taint.key));
    });
    return tainted ? "it tolerates the taints of node " + pod_.node + " for ever"
                   : "no taint of node " + pod_.node + " evicts pods any more";
  }

  void judge_due(const DueTime& due, const std::optional<DueTime>& fence) {
    verdict_.due = due.time;
    verdict_.taint = node_->taints[due.deadline.taint].key;
    if (is_pending()) return;
    if (fence && !verdict_.fenced) look_again_after(fence->time);
    if (!verdict_.fenced && is_paused()) return;
    verdict_.kind = Kind::kGoes;
    if (!covered_) return;
    if (!governed_ && !may_have_been_refused(pod_, due, situation_, view_))
      return block({Obstacle::kLeftToKubernetes});
    if (const auto doubt =
            verdict_.fenced ? std::nullopt : doubt_of_builtin_taints(situation_, view_)) {
      const auto custom =
          due_time(pod_, situation_, [](const Taint& taint) { return !is_builtin(taint.key); });
      if (!custom || now_ <= custom->time) {
        if (custom) look_again_after(custom->time);
        return block(*doubt);
      }
    }
    if (now_ <= verdict_.budgets_until) verdict_.way = Verdict::Way::kThroughBudgets;
  }

  bool is_pending() {
    if (now_ > verdict_.due) return false;
    verdict_.kind = Kind::kPending;
    look_again_after(verdict_.due);
    return true;
  }

  bool is_paused() {
    const Pause* pause = pause_at(now_);
    if (pause == nullptr) return false;
    verdict_.kind = Kind::kPaused;
    verdict_.pause = pause;
    return true;
  }

  void block(const Blockage& blockage) {
    verdict_.kind = Kind::kBlocked;
    verdict_.obstacle = blockage.obstacle;
    look_again_after(blockage.until);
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
};

}  // namespace

std::string Refusal::message() const { return fmt::format("[{}] {}", name_of(why), cause); }

Verdict verdict(const LivePod& pod, const ClusterView& view) {
  return Judge(pod, view, false).judge();
}

std::optional<Verdict> verdict_if_enforced(const LivePod& pod, const ClusterView& view) {
  Rule enforced = *view.policy_for(pod).rule_for(pod, view.node(pod.node).get());
  const bool audited = std::exchange(enforced.mode, Mode::kEnforce) == Mode::kAudit;
  if (!audited || !view.governs(pod, enforced)) return std::nullopt;
  return Judge(pod, view, true).judge();
}

}  // namespace reprieve
