#include "tests/unit/admission_chain.h"

#include "policy/admission/admission.h"

namespace reprieve::notation {

std::shared_ptr<const Namespace> FakeLookups::namespace_named(const std::string& /*name*/) {
  ++namespace_lookups;
  return labels ? std::make_shared<Namespace>(Namespace{*labels, whitelist}) : nullptr;
}

std::optional<Node> FakeLookups::node(const std::string& name) {
  ++node_lookups;
  return node_taints ? std::optional(Node{name, node_labels, *node_taints, node_written})
                     : std::nullopt;
}

std::optional<bool> FakeLookups::may_pass_bounds(const std::string& /*ns*/) {
  ++access_lookups;
  return has_verb;
}

std::string Outcome::codes() const {
  std::string out;
  for (const Finding& finding : findings) {
    if (!out.empty()) out += ", ";
    out.append(finding.action == Action::kDeny ? "deny " : "").append(name_of(finding.code));
  }
  return out;
}

AdmissionChain::AdmissionChain(std::string_view policy_fields)
    : policy(parse_policy(policy_text(policy_fields))),
      subject{.pod = {.ns = "shop", .name = "web-0", .node = "edge-7"}} {}

AdmissionRequest AdmissionChain::request(EvictionSettings next, const EvictionSettings* old) const {
  if (plugin && !subject.is_template()) run_builtin_plugin(next.tolerations, policy);
  AdmissionRequest write{.object = subject, .user = user};
  write.object.pod.settings = std::move(next);
  if (old != nullptr && subject.is_template()) {
    write.old_workload.emplace(subject).pod.settings = *old;
  } else if (old != nullptr) {
    write.stored.emplace(LivePod{subject.pod, "uid", "1", status}).settings = *old;
  }
  return write;
}

Outcome AdmissionChain::apply(const EvictionSettings& old, std::string_view text) {
  const bool same_tolerations = text.starts_with('=');
  EvictionSettings next = settings(text.substr(same_tolerations ? 1 : 0));
  if (same_tolerations) next.tolerations = old.tolerations;
  if (!next.state.present()) next.state = old.state;
  return update(old, next);
}

void AdmissionChain::make_template() {
  subject.template_path = {"spec", "template"};
  subject.pod.node.clear();
}

Outcome AdmissionChain::admit(AdmissionRequest write) {
  AdmissionResult mutation = mutate(policy, write, cluster);
  if (mutation.change && mutation.mode != Mode::kAudit) {
    write.object.pod.settings = *mutation.change;
  }
  const AdmissionResult validation = validate(policy, write, cluster);
  append(mutation.findings, validation.findings);
  return {write.object.pod.settings, mutation.findings, validation.denies()};
}

}  // namespace reprieve::notation
