#include "policy/model/pod.h"

#include <array>
#include <utility>

#include "base/text.h"

namespace reprieve {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kKindsAndShortNames{{
    {"Pod", "po"},
    {"Deployment", "deploy"},
    {"Rollout", "ro"},
    {"ReplicaSet", "rs"},
    {"StatefulSet", "sts"},
    {"DaemonSet", "ds"},
    {"Job", "job"},
    {"CronJob", "cj"},
    {"ReplicationController", "rc"},
}};

bool spells_kind(std::string_view word, std::string_view kind) {
  if (word.size() == kind.size() + 1 && word.ends_with('s')) word.remove_suffix(1);
  return word.size() == kind.size() && lower_case(word) == lower_case(kind);
}

// A CronJob names each Job after itself and the minute, since 1970, that it was due.
bool is_job_of(std::string_view job, std::string_view cron_job) {
  constexpr size_t kDigits = 8;
  return job.size() == cron_job.size() + 1 + kDigits && job.starts_with(cron_job) &&
         job.find_last_not_of("0123456789") == cron_job.size() && job[cron_job.size()] == '-';
}

}  // namespace

std::optional<bool> EvictionSettings::wants_hold() const {
  if (!evict) return false;
  const auto may_evict = parse_bool(*evict);
  return may_evict ? std::optional(!*may_evict) : std::nullopt;
}

std::optional<EvictAfter> EvictionSettings::wanted_time() const {
  if (!evict_after) return std::nullopt;
  // If it cannot be read, bad-annotation says why.
  return if_readable([&] { return parse_duration(*evict_after); });
}

std::string_view Pod::left_alone() const {
  if (facts.terminating) return "it is already terminating";
  if (facts.too_many_tolerations) return "it has more than 15000 tolerations";
  // Admission gives a state to a pod that only claims to be one.
  if (facts.mirror && !settings.state.present()) return "it is a mirror pod";
  if (owner_kind == "DaemonSet") return "it belongs to a DaemonSet";
  return {};
}

bool Pod::has_room_for(const EvictionSettings& next, size_t spare_bytes) const {
  constexpr size_t kAnnotationLimit = size_t{256} * 1024;
  const auto bytes = [](std::string_view key, const std::optional<std::string>& value) {
    return value ? key.size() + value->size() : 0;
  };
  return spare_bytes + facts.other_annotation_bytes + bytes(kEvictAnnotation, next.evict) +
             bytes(kEvictAfterAnnotation, next.evict_after) +
             bytes(kStateAnnotation, next.state.text()) <=
         kAnnotationLimit;
}

bool LivePod::has_single_attach(const std::set<std::string>& shared) const {
  return status.has_disk || std::ranges::any_of(claims, [&](const std::string& claim) {
           return !shared.contains(ns + '/' + claim);
         });
}

bool Node::has_recovered() const {
  constexpr Time kJoining = 30;
  return !has_failed() && ready_changed > created + kJoining;
}

std::string_view Node::failure_key() const {
  if (ready == Ready::kFalse) return kNotReady;
  return ready == Ready::kUnknown ? kUnreachable : "";
}

bool Node::has_taint_like(std::span<const std::string> patterns) const {
  const auto matches = [&](const Taint& taint) { return any_glob(patterns, taint.key); };
  return (has_failed() && any_glob(patterns, failure_key())) ||
         std::ranges::any_of(taints, matches);
}

bool Node::has_evicting_taint(std::string_view key) const {
  return std::ranges::any_of(
      taints, [&](const Taint& taint) { return taint.key == key && taint.evicts(); });
}

bool Node::has_builtin_taint() const {
  return has_evicting_taint(kNotReady) || has_evicting_taint(kUnreachable);
}

bool Node::counts_for_disruption() const {
  return !labels.find("node.kubernetes.io/exclude-disruption");
}

std::string workload_of(const Pod& pod) {
  if (pod.owner_kind.empty()) return "Pod/" + pod.name;
  // A ReplicaSet is named after its owner and the hash in its pods' label.
  const bool of_rollout = pod.facts.of_rollout && !pod.facts.of_deployment;
  const std::string suffix =
      "-" + std::string(pod.labels.find(of_rollout ? kRolloutHashLabel : kHashLabel).value_or(""));
  if ((pod.facts.of_deployment || of_rollout) && pod.owner_name.ends_with(suffix)) {
    return (of_rollout ? "Rollout/" : "Deployment/") +
           pod.owner_name.substr(0, pod.owner_name.size() - suffix.size());
  }
  return pod.owner_kind + '/' + pod.owner_name;
}

bool has_custom_controller(const Pod& pod) {
  return is_replica(pod) &&
         !is_one_of(pod.owner_kind, {"ReplicaSet", "ReplicationController", "StatefulSet"});
}

bool is_replica(const Pod& pod) {
  return !is_one_of(pod.owner_kind, {"", "Job", "DaemonSet", "Node"});
}

WorkloadName WorkloadName::parse(std::string_view word) {
  const size_t slash = word.find('/');
  WorkloadName parsed{"Pod", std::string(word.substr(slash + 1))};
  if (slash != std::string_view::npos) {
    parsed.kind = word.substr(0, std::min(slash, word.find('.')));
    for (const auto& [kind, short_name] : kKindsAndShortNames) {
      if (spells_kind(parsed.kind, kind) || parsed.kind == short_name) parsed.kind = kind;
    }
  }
  // The name goes into a URL's path.
  if (!is_qualified_name(parsed.kind) || !is_dns_subdomain(parsed.name))
    throw InputError(excerpt(word) + " cannot be the name of a pod, or KIND/NAME");
  return parsed;
}

bool WorkloadName::has(const Pod& pod) const {
  if (is_pod()) return pod.name == name;
  return !pod.owner_kind.empty() &&
         (is(workload_of(pod)) || (pod.owner_name == name && pod.owner_kind == kind));
}

bool WorkloadName::is(std::string_view workload) const {
  const std::string_view its_kind = workload.substr(0, workload.find('/'));
  const std::string_view its_name = workload.substr(workload.find('/') + 1);
  if (kind == "CronJob" && its_kind == "Job") return is_job_of(its_name, name);
  return its_name == name && spells_kind(kind, its_kind);
}

}  // namespace reprieve
