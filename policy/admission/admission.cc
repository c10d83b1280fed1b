#include "policy/admission/admission.h"

#include <fmt/format.h>

#include <set>
#include <unordered_set>

#include "policy/admission/checks.h"
#include "policy/admission/request_context.h"
#include "policy/change/authorship.h"
#include "policy/change/retime.h"

namespace reprieve {
namespace {

// No toleration can be removed from a live pod, so a syncer changes the seconds by adding a copy in
// front. Returns the stored entries that such a copy now shadows.
std::set<Toleration> superseded(const Tolerations& stored, const Tolerations& requested) {
  const std::set<Toleration> had(stored.begin(), stored.end());
  std::unordered_set<std::string> earlier;
  std::set<Toleration> found;
  for (const Toleration& entry : requested) {
    if (!earlier.insert(entry.identity()).second && had.contains(entry)) found.insert(entry);
  }
  return found;
}

// Passes over the shadowed entries that are not the author's fault: Reprieve's own, wherever
// another writer has moved them, and a toleration with an empty `effect`. That one cannot have
// seconds, so Reprieve overrides it with an entry in front.
Findings find_new_shadows(const AdmissionRequest& request, const State& state,
                          const Tolerations& resting) {
  const Pod* old = request.old();
  std::unordered_set<std::string> existing;
  if (old != nullptr) {
    for (const Toleration& entry : old->settings.tolerations) {
      if (entry.effect.empty()) existing.insert(entry.identity());
    }
  }
  // Few pods have a shadowed entry, so this is worked out only for one that has.
  std::optional<std::set<Toleration>> old_twins;
  return find_shadowed(resting, [&](const Toleration& entry) {
    const bool recorded = recorded_in(state.set, entry) || recorded_in(state.chosen, entry);
    if (entry.key == kNudgeKey || (entry.has_plugin_shape() && recorded)) return true;
    const bool overridden = entry.effect.empty() && state.manages(entry.key);
    if (overridden && (old == nullptr || existing.contains(entry.identity()))) return true;
    if (!request.stored) return false;
    if (!old_twins) old_twins = superseded(resting_tolerations(old->settings), resting);
    return old_twins->contains(entry);
  });
}

// What is wrong with an object, whoever made it so.
Findings faults(const RequestContext& context, const Pod& pod) {
  const State& state = *pod.settings.state;
  const Tolerations resumed = state.suspended() ? resting_tolerations(pod.settings) : Tolerations();
  const Tolerations& resting = state.suspended() ? resumed : pod.settings.tolerations;
  Findings found = find_bad_seconds(resting);
  if (state.retime) append(found, find_bad_seconds(pod.settings.tolerations));
  // The old object gets no excuses, so a write that only ends an entry's excuse is not blamed for
  // it.
  const bool is_old = &pod == context.request.old();
  append(found,
         is_old ? find_shadowed(resting) : find_new_shadows(context.request, state, resting));
  append(found, find_bad_annotations(pod));
  append(found, find_never_matching(resting));
  // Likewise, an update that changes the real taint's time is not blamed for an old misspelt key.
  append(found, find_unknown_taints(resting, context.rule(), is_old));
  append(found, find_descheduler_conflict(pod));
  if (context.is_template()) {
    append(found, find_builtin_lookalikes(pod.settings, context.rule(), context.policy));
    append(found, find_never_leaving(pod.settings, context.rule(), context.policy));
    append(found, find_pinned_node(pod, context.rule()));
    append(found, find_tolerated_twins(pod.settings, context.rule(), context.policy));
  }
  return found;
}

void check_running_timer(RequestContext& context, const EvictionSettings& after, Findings& found) {
  const auto& stored = context.request.stored;
  if (!stored || stored->node.empty() ||
      context.policy.action(Code::kTimerRunning) == Action::kIgnore ||
      !could_retime_timer(stored->settings.tolerations, after.tolerations) ||
      gives_times_back(stored->settings, after, false)) {
    return;
  }
  if (const Node* node = context.node()) {
    const bool fenced = is_timed_by_fence(stored->settings.tolerations, node->taints);
    if (gives_times_back(stored->settings, after, fenced)) return;
    return append(found, find_running_timer(*stored, after, *node, context.is_guarded()));
  }
  found.push_back(lookup_failed(
      "the pod's node", "timer-running was not checked. A running timer ignores this edit"));
}

// Gives each finding the action that the policy and the sender's rights call for.
void decide(RequestContext& context, Findings& found) {
  const Policy& policy = context.policy;
  std::erase_if(found, [&](auto& each) { return policy.action(each.code) == Action::kIgnore; });
  for (Finding& finding : found) {
    const Field& path = context.request.object.template_path;
    if (finding.code != Code::kMisplaced) {
      finding.field.insert(finding.field.begin(), path.begin(), path.end());
    }
    if (policy.action(finding.code) == Action::kClamp && !context.request.stored) {
      if (context.is_template() && context.rule().mode != Mode::kWarn) {
        finding.text = finding.short_text + ", so its pods get the nearest time within the bounds";
      }
      continue;
    }
    const bool denied =
        policy.action(finding.code) != Action::kWarn || finding.code == Code::kTooLarge;
    if (!context.may_deny() || !denied) continue;
    finding.action = Action::kDeny;
    if (finding.code != Code::kOutOfBounds || !context.request.stored) continue;
    const std::optional<bool> access = context.has_verb();
    if (access == false) {
      finding.text += "; or ask for the RBAC verb reprieve on pods";
      continue;
    }
    finding.action = Action::kWarn;
    finding.text =
        finding.short_text + (access ? ". Allowed by your RBAC verb reprieve"
                                     : ". Allowed because your RBAC verbs could not be read");
  }
}

Findings judged(RequestContext& context, const Pod& pod) {
  const Pod* old = context.request.old();
  if (pod.facts.too_many_tolerations) {
    if (old != nullptr && old->facts.too_many_tolerations) return {};
    return {
        {Code::kTooLarge,
         {"spec", "tolerations"},
         fmt::format(
             "there are more than {}, so Reprieve can neither judge nor hold this pod. Remove some",
             kMaxTolerations)}};
  }
  Findings found = faults(context, pod);
  if (old != nullptr) drop_known(found, faults(context, *old));
  if (old != nullptr && old->settings.state->suspended() && !pod.settings.state->suspended()) {
    // A hold or a retime can always be ended.
    std::erase_if(found, [](const Finding& each) { return each.code == Code::kShadowed; });
  }
  if (context.request.stored) append(found, find_covered_while_held(*old, pod));
  append(found, find_misplaced(context.request));
  append(found, find_out_of_bounds(context, pod));
  check_running_timer(context, pod.settings, found);
  return found;
}

AdmissionResult mutation_result(RequestContext& context) {
  AdmissionResult result = context.first_result();
  EvictionSettings next = mutated(context, result.findings);
  if (next != context.pod().settings) result.change = std::move(next);
  cap_findings(result.findings);
  return result;
}

AdmissionResult validation_result(RequestContext& context) {
  AdmissionResult result = context.first_result();
  // In audit mode the pod comes as it was sent, and is judged as mutation would have left it.
  std::optional<Pod> audited;
  if (result.mode == Mode::kAudit && !context.is_template()) {
    audited.emplace(context.pod()).settings = mutated(context, result.findings);
  }
  Findings found = judged(context, audited ? *audited : context.pod());
  decide(context, found);
  append(result.findings, std::move(found));
  cap_findings(result.findings);
  return result;
}

}  // namespace

AdmissionResult mutate(const Policy& policy, const AdmissionRequest& request,
                       ClusterLookups& cluster) {
  if (request.object.is_template() || !concerns_reprieve(policy, request)) return {};
  RequestContext context(policy, request, cluster);
  return mutation_result(context);
}

AdmissionResult validate(const Policy& policy, const AdmissionRequest& request,
                         ClusterLookups& cluster) {
  if (!concerns_reprieve(policy, request)) return {};
  RequestContext context(policy, request, cluster);
  return validation_result(context);
}

AdmissionResults mutate_and_validate(const Policy& policy, AdmissionRequest& request,
                                     ClusterLookups& cluster) {
  if (!concerns_reprieve(policy, request)) return {};
  RequestContext context(policy, request, cluster);
  AdmissionResults results{mutation_result(context)};
  auto& change = results.mutation.change;
  const bool applied = change && results.mutation.mode != Mode::kAudit;
  if (applied) std::swap(request.object.pod.settings, *change);
  results.validation = validation_result(context);
  if (applied) std::swap(request.object.pod.settings, *change);
  return results;
}

bool is_controllers_new_pod(const AdmissionRequest& request) {
  return request.old() == nullptr && request.object.controlled && !request.object.is_template();
}

void add_warnings(AdmissionResult& mutation, const AdmissionResult& validation) {
  for (const Finding& finding : validation.findings) {
    if (!contains(mutation.findings, finding.message(), &Finding::message))
      mutation.findings.push_back(finding);
  }
}

AdmissionResult validate_ended_pause(const Pause& pause) {
  return {.findings = {{Code::kPauseEnded,
                        {"spec"},
                        fmt::format("this Pause ended at {}, so it pauses nothing whatever its "
                                    "spec says. Make one with another name",
                                    format_time(pause.ended.value_or(0)))}}};
}

AdmissionResult validate_node(const Policy& policy, const Node* old, const Node& node) {
  AdmissionResult result{.mode = policy.defaults.mode};
  if (policy.action(Code::kRescheduleLoop) == Action::kIgnore) return result;
  result.findings = find_missing_twins(node);
  if (old != nullptr) drop_known(result.findings, find_missing_twins(*old));
  cap_findings(result.findings);
  return result;
}

}  // namespace reprieve
