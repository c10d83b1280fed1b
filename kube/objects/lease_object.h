// What Leases say of nodes: each kubelet's own, and the report on the leader's.
#pragma once

#include "base/json.h"
#include "policy/guard/node_view.h"

namespace reprieve {

inline constexpr const char* kNodeLeaseNamespace = "kube-node-lease";
inline constexpr const char* kNodeLeasesPath =
    "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
// The annotations of the leader's Lease: what it is failing to do, and its NodeReport.
inline constexpr const char* kLeaderTroubleAnnotation = "reprieve/trouble";
inline constexpr const char* kNodesDownAnnotation = "reprieve/nodes-down";
inline constexpr const char* kNodesCountedAnnotation = "reprieve/nodes-counted";
inline constexpr const char* kHoldsBackAnnotation = "reprieve/holds-back-until";

// Both throw FieldError.
KubeletLease read_kubelet_lease(Json lease);
NodeReport read_node_report(Json leaders_lease);

}  // namespace reprieve
