// The reads and writes of spares, for the leader and for commands. Each throws ApiError and
// InputError. `terms` gives the timeout, the attempts and the stop.
#pragma once

#include <map>
#include <set>

#include "kube/client/api.h"
#include "policy/guard/spares.h"

namespace reprieve {

// Takes apart what replica_set_of gave.
inline ObjectName set_name(const std::string& set) {
  const size_t slash = set.find('/');
  return {set.substr(0, slash), set.substr(slash + 1)};
}

Owners read_owners(Api& api, const ObjectName& set, const Call& terms);
// For the ReplicaSets that are `wanted`, by NAMESPACE/NAME. An empty `ns` is every namespace.
std::map<std::string, Owners> list_owners(Api& api, const std::string& ns,
                                          const std::set<std::string>& wanted);

// By namespace. A namespace with no such objects may be left out.
std::map<std::string, Neighbours> list_neighbours(Api& api, const std::string& ns,
                                                  const Call& terms);

// With those that are set aside, as they are stored now. A label cannot find a pod whose hash a
// tenant has changed, so the names of the pods that are `known` to be set aside are tried too.
std::vector<LivePod> list_pods_of(Api& api, const ObjectName& set,
                                  std::span<const std::string> known, const Call& terms);

// It is tried once, and fails with a 409 if the pod has changed since it was read. Returns the
// pod's new resourceVersion.
std::string take_step(Api& api, const SpareStep& step, const Owners& owners, bool dry_run,
                      Call terms);

}  // namespace reprieve
