// The workload that a pod belongs to, as far as the pod itself shows.
#pragma once

#include "policy/model/pod.h"

namespace reprieve {

// "Deployment/web", or "Pod/NAME" for a bare pod.
std::string workload_of(const Pod& pod);

// NAMESPACE/NAME of the ReplicaSet of a Deployment's pod. Empty for any other pod.
inline std::string replica_set_of(const Pod& pod) {
  return pod.facts.of_deployment ? pod.ns + '/' + pod.owner_name : "";
}

// A Job's or a StatefulSet's: evicting it costs work or data, where a Deployment only starts
// another.
inline bool loses_work(const Pod& pod) {
  return pod.owner_kind == "Job" || pod.owner_kind == "StatefulSet";
}

// KIND/NAME as kubectl spells it, such as deploy/web or statefulsets.apps/db.
struct WorkloadName {
  std::string kind;  // As in an owner reference if it is one of Kubernetes' own, or else as given.
  std::string name;

  // A word with no kind names a pod. Throws InputError.
  static WorkloadName parse(std::string_view word);

  bool is_pod() const { return kind == "Pod"; }
  bool has(const Pod& pod) const;
  std::string text() const { return kind + '/' + name; }

  auto operator<=>(const WorkloadName&) const = default;
};

}  // namespace reprieve
