// What would become of a manifest if it were created now.

#include <algorithm>

#include "policy/admission/admission.h"
#include "policy/change/authorship.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

// Injection may put entries among the author's, which moves their indexes.
void point_at_written(Findings& findings, const Tolerations& written, const Tolerations& injected) {
  const std::vector<size_t> origin = origins(written, injected);
  for (Finding& finding : findings) {
    if (finding.field.size() != 3 || finding.field[1] != "tolerations") continue;
    finding.field = toleration_field(origin.at(std::stoul(finding.field[2])));
  }
}

}  // namespace

void run_builtin_plugin(Tolerations& tolerations, const Policy& policy) {
  for (const auto key : kBuiltinTaints) {
    const bool present = std::ranges::any_of(tolerations, [&](const Toleration& entry) {
      return (entry.key == key || entry.is_wildcard()) && entry.covers_no_execute();
    });
    if (present) continue;
    tolerations.push_back(
        Toleration::exists(key, policy.builtin_seconds.find(key)->second.field()));
  }
}

Preview preview(const Policy& policy, const Subject& subject, ClusterLookups& cluster) {
  AdmissionRequest creation{
      .object = {subject.pod, {}, subject.controlled || subject.is_template(), subject.stray_keys}};
  Pod& pod = creation.object.pod;
  run_builtin_plugin(pod.settings.tolerations, policy);
  AdmissionResult mutation = mutate(policy, creation, cluster);
  if (mutation.change) pod.settings = *std::move(mutation.change);

  Preview result{
      .rule = mutation.rule,
      .mode = mutation.mode,
      .left_alone = policy.exempts_namespace(pod.ns) ? "its namespace is exempt" : pod.left_alone(),
      .held = pod.settings.state->any_hold()};
  for (const auto& [key, time, source] : taint_times({pod.settings.tolerations}, policy))
    result.evict_after[key] = time;
  if (subject.is_template()) {
    result.findings = validate(policy, {.object = subject}, cluster).findings;
    return result;
  }
  result.findings = validate(policy, creation, cluster).findings;
  point_at_written(result.findings, subject.pod.settings.tolerations, pod.settings.tolerations);
  std::ranges::copy_if(mutation.findings, std::back_inserter(result.findings),
                       [](const Finding& repair) { return repair.code != Code::kLookupFailed; });
  return result;
}

}  // namespace reprieve
