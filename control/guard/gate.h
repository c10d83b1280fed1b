// Answers the eviction controller's deletes of pods, and tells whether that can work in a cluster.
#pragma once

#include <functional>

#include "kube/client/api.h"
#include "kube/client/list.h"
#include "policy/guard/node_view.h"
#include "policy/guard/verdict.h"

namespace reprieve {

struct GateAnswer {
  std::string rule = "none";
  std::optional<Refusal> refusal;
};

// Reads the node, the pauses and the node's Outage afresh, by `deadline`. The controller sends at
// most 20 requests a second, so that costs little, and no watch that lags can let a pod go. `ns` is
// the pod's namespace, or null if that is unknown.
GateAnswer ask_gate(const LivePod& pod, std::shared_ptr<const Policy> policy,
                    std::shared_ptr<const Namespace> ns, Api& api, Clock::time_point deadline);

// What a cluster shows of whether the guard can work in it.
inline constexpr std::string_view kEvictionControllerUser =
    "system:serviceaccount:kube-system:node-controller";

struct GateRegistration {
  // The chart gives it the name of the Service. Nothing if the gate is called by URL.
  std::optional<ObjectName> lease;
  bool fails_open = false;
};
// Visits Reprieve's own objects of a resource of admissionregistration.k8s.io.
void list_registered(Api& api, std::string_view resource, const std::function<void(Json)>& visit,
                     const OnUnreadable& unreadable = {});
// Nothing if there is no gate. Throws ApiError and InputError.
std::optional<GateRegistration> find_gate(Api& api);

// Whether the admission policy for Pauses is bound. Throws the same.
bool api_server_enforces_pauses(Api& api);

// False if the gate is known to be absent, or unable to tell whose a delete is. Throws the same.
bool gate_may_work(Api& api);

// Empty if no replica leads, or the caller may not read that. Throws the same.
NodeReport leaders_node_report(Api& api);

// Each part is nothing if the caller may not read it.
struct GuardHealth {
  std::optional<bool> gate_is_registered;
  bool gate_fails_open = false;
  // If not, the gate cannot tell the eviction controller's deletes from other controllers'.
  std::optional<bool> controller_has_own_identity;
  // By a ValidatingAdmissionPolicy, so that a pause holds with every replica dead.
  std::optional<bool> api_server_enforces;
  std::optional<bool> has_leader;
  std::string leaders_trouble;  // What it says that it is failing to do.
};

// It waits a few seconds if the leader is late with its Lease. Throws ApiError and InputError.
GuardHealth read_guard_health(Api& api);

}  // namespace reprieve
