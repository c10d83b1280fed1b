#include "report/pod_outlook.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/admission/checks.h"

namespace reprieve {
namespace {

// Works out one pod's outlook.
class Prospector {
 public:
  Prospector(PodOutlook& outlook, const ClusterView& view, Surroundings& surroundings)
      : one_(outlook), pod_(outlook.pod), view_(view), surroundings_(surroundings) {}

  void run() {
    if (!one_.node || !one_.node->is_in_trouble()) return find_concerns_of_settings();
    const auto spare = start_of_spare();
    find_concerns_of_eviction();
    find_concerns_of_settings();
    if (spare) {
      one_.replacement = {.starts = *spare, .by_spare = true};
    } else if (one_.deadline || blocker_) {
      follow_eviction(one_.replacement.emplace());
    } else if (const auto why = reason_to_stay()) {
      one_.replacement = {.held_up_by = {*why}};
    }
  }

 private:
  void add(Concern concern) { one_.concerns.push_back(std::move(concern)); }
  const Concern* find(std::string_view code) const {
    return first_with(one_.concerns, code, &Concern::code);
  }

  // Nothing if the pod has no spare, and gets none before it is evicted.
  std::optional<Time> start_of_spare() const {
    if (!pod_.is_running()) return std::nullopt;
    if (pod_.aside) return pod_.aside->since;
    if (!one_.node->is_down() ||
        (one_.taint_outlook != nullptr && one_.taint_outlook->all_are_down))
      return std::nullopt;
    const SpareTerms terms = surroundings_.spare_terms_of(pod_, view_);
    if (terms.refusal || terms.audited) return std::nullopt;
    const Time starts =
        std::max(course_of(*one_.node, view_.now).since + terms.after.seconds(), view_.now);
    const bool goes_first = one_.will_be_evicted() && one_.deadline->nominal <= starts;
    return goes_first ? std::nullopt : std::optional(starts);
  }

  Time time_until_forced() const {
    return pod_.status.grace_period + one_.force_delete_after.seconds();
  }

  // Only a pod on a silent node is removed so: a kubelet that is alive finishes the deletion
  // itself.
  bool is_removed_by_force() const {
    return one_.force_deletes() && one_.node->has_evicting_taint(kUnreachable) &&
           pod_.status.grace_period > 0 &&
           (!pod_.facts.terminating || one_.way == Verdict::Way::kByForce);
  }

  std::string how_long_until_forced() const {
    if (pod_.facts.terminating) return "until " + format_time(one_.due);
    if (one_.deadline->why == Doubt::kHypothetical)
      return "for " + EvictAfter(time_until_forced()).text();
    return "until " + format_time(one_.deadline->nominal + time_until_forced());
  }

  void find_what_terminating_blocks() {
    const Succession succession = surroundings_.succession_of(pod_);
    if (is_removed_by_force()) {
      add({"removed-by-force",
           fmt::format("it stays Terminating {}: its grace period of {}, and then "
                       "forceDeleteAfter. kubectl reprieve fence removes it sooner",
                       how_long_until_forced(), EvictAfter(pod_.status.grace_period).text()),
           Right::kPatchNodes});
    } else if (waits(succession)) {
      const char* harm =
          has_custom_controller(pod_) ? "its controller may not replace it" : "is not replaced";
      if (succession == Succession::kVolumeWaits) harm = "keeps its volume from a replacement";
      add({"stays-terminating",
           fmt::format("{}it stays Terminating, and {}, {}",
                       pod_.facts.terminating ? "" : "once evicted, ", harm,
                       end_of_being_stuck(*one_.node)),
           Right::kPatchNodes});
    }
    if (!waits(succession)) return;
    blocker_ = one_.concerns.back();
    blocker_->code = "stays-terminating";
  }

  // The pods of a failed node do not wait for budgets.
  void find_budget() {
    if (!one_.will_be_evicted() || one_.budgets_until <= view_.now ||
        one_.node->has_builtin_taint())
      return;
    std::string text = "it waits for any PodDisruptionBudget that it has";
    if (surroundings_.read_budgets()) {
      const auto budgets = surroundings_.budgets_of(pod_);
      if (budgets.empty()) return;
      text = "it waits for PodDisruptionBudget " + budgets[0]->name;
    }
    if (one_.budgets_until != kUnknownTime)
      text += ", until " + format_time(one_.budgets_until) + " at the latest";
    add({"budget-delays", text});
  }

  void find_concerns_of_eviction() {
    if ((one_.deadline || pod_.facts.terminating) && keeps_pods_terminating(one_.node.get()))
      find_what_terminating_blocks();
    if (!pod_.is_running()) return;
    if (one_.gets_no_taint) add({"no-taint", one_.taint_outlook->text});
    if (one_.escapes_pause) {
      add({"escapes-pause",
           "its DaemonSet's controller deletes it for a taint that it does not tolerate, and no "
           "pause stops that"});
    }
    // At each start, the kubelet checks the running pods against its node's NoExecute taints.
    if (one_.pause != nullptr && pod_.owner_kind != "Node" && !pod_.facts.too_many_tolerations &&
        !countdown(pod_.settings.tolerations, one_.taints()).tolerated) {
      add({"kubelet-rejects",
           "it does not tolerate its node's taint, so the kubelet fails it if the kubelet "
           "restarts. A toleration with 0 seconds prevents that",
           Right::kPatchPods});
    }
    if (!one_.deadline && one_.node->has_builtin_taint() && !one_.state().suspended() &&
        pod_.left_alone().empty())
      add(never_leaves());
    const std::string_view loop =
        one_.deadline && one_.deadline->toleration ? why_it_may_return(pod_, one_.taints()) : "";
    if (!loop.empty()) add({"reschedule-loop", std::string(loop)});
    find_budget();
  }

  void find_concerns_of_settings() {
    if (!pod_.is_running()) return;
    if (const auto& retime = one_.state().retime) {
      add({"unfinished",
           "its retime to " + format_time(retime->deadline) +
               " is unfinished. Run the same set again, or sync",
           Right::kPatchPods});
    }
    if (hold_disagrees(pod_.settings)) {
      add({"hold-disagrees",
           pod_.settings.wants_hold() == true
               ? "reprieve/evict asks for a hold, but its tolerations still have seconds. Run hold"
               : "its tolerations are still held, but reprieve/evict does not ask for that. Run "
                 "release",
           Right::kPatchPods});
    }
    if (pod_.facts.too_many_tolerations)
      add({"unreadable", std::string(pod_.left_alone()) + ", so its deadline is unknown"});
  }

  static Concern never_leaves() {
    return {"never-leaves",
            "it tolerates its node's failure forever, so it is never replaced. Give it a time with "
            "set",
            Right::kPatchPods};
  }

  // For a pod that no taint evicts. Nothing if it needs no replacement.
  std::optional<Concern> reason_to_stay() const {
    // A DaemonSet's pod belongs to its node, and is never replaced elsewhere.
    if (!pod_.is_running() || !pod_.left_alone().empty()) return std::nullopt;
    if (one_.state().any_hold() && (one_.is_on_failed_node() || one_.node->has_no_execute_taint()))
      return Concern{"hold", "it is held, so it stays until it is released", Right::kPatchPods};
    if (!one_.is_on_failed_node()) return std::nullopt;
    const Concern* known = one_.gets_no_taint ? find("no-taint") : find("unfinished");
    return known != nullptr ? *known : never_leaves();
  }

  // Another pause may take over when one ends, so this follows them to the end of the last.
  void follow_pauses(Replacement& next) const {
    const Pause* last = one_.pause;
    for (const Pause* pause = last; pause != nullptr && next.starts != kUnknownTime;) {
      last = pause;
      next.starts = std::max(next.starts, pause->until.value_or(kUnknownTime));
      pause = view_.pause_at(next.starts, pod_, one_.node.get());
    }
    next.held_up_by.push_back(
        {"pause",
         fmt::format("Pause {} keeps it on its node until {}", last->name,
                     last->until ? format_time(*last->until) : "someone resumes it"),
         Right::kPatchPauses});
  }

  void follow_overdue(Replacement& next) const {
    const Concern* budget = find("budget-delays");
    const bool is_overdue = one_.kind == Verdict::Kind::kGoes && one_.pause == nullptr &&
                            pod_.is_running() && one_.due + kClockSkew < view_.now;
    const std::string complaint = is_overdue && view_.guards(pod_.ns)
                                      ? surroundings_.evictors_complaint(pod_, one_.proof)
                                      : "";
    if (one_.kind == Verdict::Kind::kBlocked) {
      next.starts = kUnknownTime;
      next.held_up_by.push_back({name_of(one_.obstacle), std::string(explain(one_.obstacle))});
    } else if (budget != nullptr && complaint.empty()) {
      if (one_.due < view_.now) next.starts = one_.budgets_until;
      next.held_up_by.push_back({"budget", budget->text});
    } else if (is_overdue) {
      next.starts = kUnknownTime;
      next.held_up_by.push_back(
          {"overdue", !complaint.empty()
                          ? complaint
                          : "it is past its deadline. Its deletion waits in a queue, "
                            "or another webhook has refused it"});
    }
  }

  void follow_eviction(Replacement& next) const {
    const bool is_forced = find("removed-by-force") != nullptr;
    next.starts = one_.deadline ? one_.deadline->nominal : one_.due;
    if (one_.awaits_taint) {
      next.held_up_by.push_back(
          {"awaits-taint", "its node has no taint yet, and its time starts when that lands"});
    }
    if (one_.pause != nullptr) follow_pauses(next);
    follow_overdue(next);
    if (blocker_) next.held_up_by.push_back(*blocker_);
    if (pod_.owner_kind.empty())
      next.held_up_by.push_back({"not-replaced", "it has no controller, so nothing replaces it"});
    if (pod_.owner_kind.empty() || (blocker_ && !is_forced)) {
      next.starts = kUnknownTime;
    } else if (blocker_ && one_.deadline && next.starts != kUnknownTime) {
      next.starts += time_until_forced();
    }
  }

  PodOutlook& one_;
  const LivePod& pod_;
  const ClusterView& view_;
  Surroundings& surroundings_;
  std::optional<Concern> blocker_;  // Set if the pod is in its replacement's way while Terminating.
};

}  // namespace

PodOutlook outlook_of(LivePod pod, const SupposedCluster& cluster, Surroundings& surroundings) {
  PodOutlook outlook{cluster.forecast(pod), std::move(pod)};
  Prospector(outlook, cluster.view(), surroundings).run();
  return outlook;
}

// `fence` refuses a node that renews its Lease, as one that reports NotReady does.
std::string_view end_of_being_stuck(const Node& node) {
  return node.ready == Node::Ready::kFalse
             ? "until its kubelet has stopped it. That kubelet still reports, so restart the "
               "machine, or power it off and then run kubectl reprieve fence"
             : "until its node is back or is fenced with kubectl reprieve fence";
}

}  // namespace reprieve
