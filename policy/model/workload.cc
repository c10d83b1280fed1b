#include "policy/model/workload.h"

#include <algorithm>
#include <cctype>

namespace reprieve {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kKindsAndShortNames{{
    {"Pod", "po"},
    {"Deployment", "deploy"},
    {"ReplicaSet", "rs"},
    {"StatefulSet", "sts"},
    {"DaemonSet", "ds"},
    {"Job", "job"},
    {"CronJob", "cj"},
    {"ReplicationController", "rc"},
}};

bool spells_kind(std::string_view word, std::string_view kind) {
  const auto same = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  if (word.size() == kind.size() + 1 && word.ends_with('s')) word.remove_suffix(1);
  return std::ranges::equal(word, kind, same);
}

// A CronJob names each Job after itself and the minute, since 1970, that it was due.
bool is_job_of(std::string_view job, std::string_view cron_job) {
  constexpr size_t kDigits = 8;
  return job.size() == cron_job.size() + 1 + kDigits && job.starts_with(cron_job) &&
         job.find_last_not_of("0123456789") == cron_job.size() && job[cron_job.size()] == '-';
}

}  // namespace

std::string workload_of(const Pod& pod) {
  if (pod.owner_kind.empty()) return "Pod/" + pod.name;
  const std::string suffix = "-" + std::string(pod.labels.find(kHashLabel).value_or(""));
  if (pod.facts.of_deployment && pod.owner_name.ends_with(suffix)) {
    return "Deployment/" + pod.owner_name.substr(0, pod.owner_name.size() - suffix.size());
  }
  return pod.owner_kind + '/' + pod.owner_name;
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
  if (kind == "Deployment") return pod.facts.of_deployment && workload_of(pod) == text();
  if (kind == "CronJob") return pod.owner_kind == "Job" && is_job_of(pod.owner_name, name);
  return pod.owner_name == name && spells_kind(kind, pod.owner_kind);
}

}  // namespace reprieve
