// Reprieve's answer to a write. The webhook and `check` are thin shells round these functions.
#pragma once

#include "policy/model/outage.h"
#include "policy/model/pause.h"
#include "policy/rules/policy.h"

namespace reprieve {

// What admission may ask of the cluster. A call returns nothing if it cannot answer in time.
class ClusterLookups {
 public:
  virtual ~ClusterLookups() = default;
  virtual std::shared_ptr<const Namespace> namespace_named(const std::string& name) = 0;
  // A node that does not exist has no taints.
  virtual std::optional<Node> node(const std::string& name) = 0;
  // Whether RBAC gives the user of this request the verb `reprieve` on pods there.
  virtual std::optional<bool> may_pass_bounds(const std::string& ns) = 0;
  // The API server's clock.
  virtual Time now() = 0;
  // The node's open Outage. Null if there is none that matches the node.
  virtual OutageRef outage(const Node& /*node*/) { return nullptr; }
  virtual bool has_guard() const { return false; }
};

// A pod or a workload, as a request has it.
struct Subject {
  Pod pod;
  // Where the template is in its workload; empty for a pod.
  Field template_path;
  // The object itself has a controller, so no person would see a refusal of its creation.
  bool controlled = false;
  // Labels and annotations that were perhaps meant for Reprieve.
  std::vector<Field> stray_keys;

  bool is_template() const { return !template_path.empty(); }
};

struct AdmissionRequest {
  Subject object;
  // On an update, one of these two.
  std::optional<LivePod> stored;
  std::optional<Subject> old_workload;
  std::string user;
  Applied applied;
  std::vector<Field> old_stray_keys;

  // Null on creation.
  const Pod* old() const { return stored ? &*stored : old_workload ? &old_workload->pod : nullptr; }
};

// In audit mode, this is what would have been done.
struct AdmissionResult {
  std::string rule = "none";
  Mode mode = Mode::kEnforce;
  std::optional<EvictionSettings> change;
  // Denials first, and a bounded number of them. Each action is kDeny or kWarn.
  Findings findings;

  bool denies() const { return !findings.empty() && findings.front().action == Action::kDeny; }
};

// Never denies, and never changes a template.
AdmissionResult mutate(const Policy& policy, const AdmissionRequest& request,
                       ClusterLookups& cluster);
// Judges only what the write changes.
AdmissionResult validate(const Policy& policy, const AdmissionRequest& request,
                         ClusterLookups& cluster);
// Such a pod is never denied, so the mutating hook can answer for both and save a call.
bool is_controllers_new_pod(const AdmissionRequest& request);
struct AdmissionResults {
  AdmissionResult mutation;
  AdmissionResult validation;  // Of the pod as it will be stored.
};
// Runs both hooks. It changes `request` while it works, and restores it before it returns.
AdmissionResults mutate_and_validate(const Policy& policy, AdmissionRequest& request,
                                     ClusterLookups& cluster);
// Adds the findings of `validation` that `mutation` does not have yet.
void add_warnings(AdmissionResult& mutation, const AdmissionResult& validation);
// Warns that an edit of an ended Pause's spec changes nothing. It warns in every mode, because
// pauses act in every mode.
AdmissionResult validate_ended_pause(const Pause& pause);

// Never denies: tainting a node must work in an outage.
AdmissionResult validate_node(const Policy& policy, const Node* old, const Node& node);

// What would become of a manifest if it were created now.
struct Preview {
  std::string rule = "none";
  Mode mode = Mode::kEnforce;
  // Why Reprieve would not touch it; empty if it would.
  std::string_view left_alone;
  // For the managed taints, and any other that a NoExecute toleration names.
  TimeByTaint evict_after;
  bool held = false;
  // Their fields are places in the manifest as it was written.
  Findings findings;
};

// Adds what the DefaultTolerationSeconds plugin would. It looks at key and effect alone.
void run_builtin_plugin(Tolerations& tolerations, const Policy& policy);

// In audit mode, the times are those that enforcing would give.
Preview preview(const Policy& policy, const Subject& subject, ClusterLookups& cluster);

}  // namespace reprieve
