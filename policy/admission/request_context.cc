#include "policy/admission/request_context.h"

#include <fmt/format.h>

#include "policy/guard/cluster_view.h"
#include "policy/guard/verdict.h"
#include "policy/model/draft.h"

namespace reprieve {

Finding lookup_failed(std::string_view what, std::string_view consequence) {
  return {Code::kLookupFailed, {}, fmt::format("could not read {}, so {}", what, consequence)};
}

bool is_false_mirror(const AdmissionRequest& request) {
  // `check` has no user.
  return request.old() == nullptr && request.object.pod.facts.mirror && !request.user.empty() &&
         !request.user.starts_with("system:node:");
}

bool changes_identity(const AdmissionRequest& request) {
  const Pod& pod = request.object.pod;
  return request.stored &&
         (pod.labels != request.stored->labels || pod.owner_kind != request.stored->owner_kind);
}

bool concerns_reprieve(const Policy& policy, const AdmissionRequest& request) {
  const Pod& pod = request.object.pod;
  const Pod* old = request.old();
  if (policy.exempts_namespace(pod.ns) || policy.exempts_user(request.user)) return false;
  // No update makes a pod one that is left alone, unless it was one already.
  const bool left_alone = !pod.left_alone().empty() && !is_false_mirror(request) &&
                          (old == nullptr || pod.facts.terminating || !old->left_alone().empty());
  if (left_alone) return pod.facts.too_many_tolerations && !pod.facts.terminating;
  if (old == nullptr) return true;
  const bool nudges = request.stored && is_nudge(old->settings, pod.settings);
  return (pod.settings != old->settings && !nudges) ||
         pod.descheduler_evict != old->descheduler_evict || pod.node != old->node ||
         pod.facts.too_many_tolerations || changes_identity(request) ||
         request.object.stray_keys != request.old_stray_keys ||
         (request.stored && !nudges && hold_disagrees(pod.settings));
}

RequestContext::RequestContext(const Policy& in_force, const AdmissionRequest& sent,
                               ClusterLookups& cluster)
    : policy(in_force), request(sent), cluster_(cluster), rule_(rule_of(pod())) {}

RuleChoice RequestContext::rule_of(const Pod& pod) {
  const auto of_node = [&]() -> const Labels* {
    if (pod.node.empty() || is_template()) return &pod.pinned_node_labels;
    return node() != nullptr ? &node_labels_for(pod, node()) : nullptr;
  };
  return policy.choose(pod, of_node, [this] {
    return its_namespace() != nullptr ? &its_namespace()->labels : nullptr;
  });
}

AdmissionResult RequestContext::first_result() const {
  AdmissionResult result{.rule = rule_->name, .mode = rule_->mode};
  if (rule_.guess) {
    result.findings.push_back(
        lookup_failed(node_ && !*node_ ? "the node's labels" : "the namespace's labels",
                      "the longest time among the possible rules applies"));
  }
  return result;
}

bool RequestContext::may_deny() const {
  return rule_->mode != Mode::kWarn && (request.old() != nullptr || !request.object.controlled);
}

const Node* RequestContext::node() {
  if (!node_) node_ = cluster_.node(pod().node);
  return *node_ ? &**node_ : nullptr;
}

const Namespace* RequestContext::its_namespace() {
  if (!namespace_) namespace_ = cluster_.namespace_named(pod().ns);
  return namespace_->get();
}

bool RequestContext::is_guarded() const {
  return cluster_.has_guard() && pod().ns != kUnguardedNamespace && rule().mode != Mode::kAudit;
}

Situation RequestContext::situation() {
  const Node* its_node = node();
  Situation known{now(), its_node};
  known.max = rule_->max_on(known.taints());
  if (its_node == nullptr || !its_node->has_no_execute_taint()) return known;
  if (!outage_) outage_ = cluster_.outage(*its_node);
  known.record = *outage_;
  return known;
}

std::optional<bool> RequestContext::has_verb() {
  if (!has_verb_) has_verb_ = cluster_.may_pass_bounds(pod().ns);
  return *has_verb_;
}

}  // namespace reprieve
