// Kubernetes' objects, read and patched. Each reader throws FieldError.
#pragma once

#include "base/json.h"
#include "policy/admission/admission.h"
#include "policy/guard/node_view.h"
#include "policy/guard/spares.h"
#include "policy/model/labels.h"
#include "policy/model/pod.h"

namespace reprieve {

// Whether this is a pod, or a workload whose template Reprieve judges.
bool is_subject_kind(std::string_view group, std::string_view kind);

// `kind` must be one of those, or DaemonSet. `ns` is used if the object names none.
Subject read_subject(std::string_view kind, Json object, std::string_view ns);

// Parts of read_subject, for custom kinds. read_pod_body reads what a pod and a template share.
Pod read_pod_body(Json object);
void read_tolerations_into(Json list, Pod& pod);
// Gives a template's pod the owner that it would have in a workload of this kind.
void set_workload_kind(Pod& pod, std::string_view kind);
// Adds the labels and annotations of `object` that were perhaps meant for Reprieve, and that it
// does not read there. `object` is at `path`: it is the subject's pod or template, or encloses it.
void add_stray_keys(Json object, const Field& path, Subject& subject);

// A stored pod, with what its status and managedFields say of its timer.
LivePod read_live_pod(Json object);

Node read_node(Json object);
Namespace read_namespace(Json object);

// The owner reference that names an object's controller. Null if it has none.
Json controller_of(Json metadata);

// The time of the last write by any manager of this field of the spec, such as "f:taints", or of
// anything if `field` is empty. 0 if managedFields does not show one.
Time last_written(Json object, std::string_view field);

// A LabelSelector, as Kubernetes objects spell it.

// Both throw InputError.
Selector read_selector(Json selector);
Selector parse_selector(const std::string& json);

// What Leases say of nodes: each kubelet's own, and the report on the leader's.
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

// JSON Patch (RFC 6902) from one pod's settings to the next.

// Touches only what differs, so fields that Reprieve does not know stay as they are. `next` must
// have all of the pod's tolerations, in order; it may add others and change seconds.
std::string admission_patch(const Pod& pod, const EvictionSettings& next);

// The same, for a stored pod. The API server refuses it if the pod was replaced or edited since.
std::string conditional_patch(const LivePod& pod, const EvictionSettings& next);

// What spares read from Kubernetes' objects, and write on pods. docs/reference/spares.md gives the
// format. Each reader throws FieldError.

// If the pod is set aside, it gets its record, and the owner and labels that it had before.
void read_set_aside(Json metadata, Pod& pod);
// Reads what only a Deployment's pod needs, to get a spare or to be one.
void read_spare_facts(Json object, LivePod& pod);

ReplicaSet read_replica_set(Json object);
Deployment read_deployment(Json object);

// Each takes one object of its kind.
void add_service(Json object, Neighbours& neighbours);
void add_network_policy(Json object, Neighbours& neighbours);
void add_budget(Json object, Neighbours& neighbours);
void add_claim(Json object, Neighbours& neighbours);

// The strategic merge patch that takes a step, other than a removal.
std::string spare_patch(const SpareStep& step, const Owners& owners, Time now);

}  // namespace reprieve
