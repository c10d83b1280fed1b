// One request under its rule, and what it has asked of the cluster so far.
#pragma once

#include "policy/admission/admission.h"
#include "policy/model/draft.h"
#include "policy/time/deadline.h"

namespace reprieve {

// Whether the policy has anything to say about the request.
bool concerns_reprieve(const Policy& policy, const AdmissionRequest& request);

// Each lookup is made when it is first needed, and once.
class RequestContext {
 public:
  // The arguments must outlive it.
  RequestContext(const Policy& in_force, const AdmissionRequest& sent, ClusterLookups& cluster);

  const Policy& policy;
  const AdmissionRequest& request;

  const Pod& pod() const { return request.object.pod; }
  // Only for an update of a live pod.
  const LivePod& stored() const { return *request.stored; }
  bool is_template() const { return request.object.is_template(); }
  const Rule& rule() const { return *rule_; }
  RuleChoice rule_of(const Pod& pod);
  // A result that says only which rule applies, and whether that is a guess.
  AdmissionResult first_result() const;

  // Whether a person would see a refusal.
  bool may_deny() const;
  bool rearms() const { return policy.action(Code::kTimerRunning) == Action::kRearm; }

  // Null if it cannot be read.
  const Node* node();
  const Namespace* its_namespace();
  Situation situation();
  // Whether the guard keeps the time of this pod.
  bool is_guarded() const;
  Time now() { return cluster_.now(); }
  // Nothing if it cannot be read.
  std::optional<bool> has_verb();

 private:
  ClusterLookups& cluster_;
  std::optional<std::optional<Node>> node_;
  std::optional<std::shared_ptr<const Namespace>> namespace_;
  std::optional<OutageRef> outage_;
  std::optional<std::optional<bool>> has_verb_;
  RuleChoice rule_;
};

Finding lookup_failed(std::string_view what, std::string_view consequence);

// Only a kubelet makes a mirror pod, whatever the annotation says.
bool is_false_mirror(const AdmissionRequest& request);
// Whether the update changes what a rule is chosen by, or whether the pod is left alone.
bool changes_identity(const AdmissionRequest& request);

// Whether `sent` is the first write of an `undo`, which brings its own times.
bool is_undo(const State& before, const State& sent);

// Undoes what the request did by accident, as a second apply does, carries out what it asks for by
// annotation, and keeps the state true. The rule's times are not applied again.
EvictionSettings carry_over(RequestContext& context, TolerationLimits limits, Findings& findings);

// Warns of what `written`, which was made from `draft`, lacks because of the draft's limits.
void warn_if_unmet(const Draft& draft, const EvictionSettings& written, Findings& findings);

// What a pod that is being written should become. Adds a warning for each repair, and for whatever
// the pod could not be given.
EvictionSettings mutated(RequestContext& context, Findings& findings);

}  // namespace reprieve
