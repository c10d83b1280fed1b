// What --help prints after each command's flags.
#pragma once

namespace reprieve {

inline constexpr const char* kServeHelp = R"(Examples:
  reprieve serve --policy policy.yaml --tls-cert tls.crt --tls-key tls.key
  reprieve serve --policy-configmap reprieve/reprieve-policy --kubeconfig ~/.kube/config)";

inline constexpr const char* kCheckHelp =
    R"(Exit status: 0 no findings, 1 findings, 2 unreadable input.

Examples:
  reprieve check --policy policy.yaml
  reprieve check --policy policy.yaml manifests/
  helm template shop ./chart | reprieve check --policy policy.yaml -n shop -)";

inline constexpr const char* kScheduleHelp =
    R"(The controller's timers are not visible in the API, so times are worked out from taints and
tolerations. A time with ~ is an estimate, and one with <= is the latest that it can be.

Examples:
  kubectl reprieve schedule -A
  kubectl reprieve schedule -n shop -l app=web -o json
  kubectl reprieve schedule -A --what-if unreachable --node-selector topology.kubernetes.io/zone=a)";

inline constexpr const char* kHoldHelp =
    R"(Pods nearest their deadline go first. It works without the webhook.

A hold does not stop:
  - a timer that has fired: the deletion may be queued for minutes;
  - a NoExecute taint that the pod does not tolerate, or node.kubernetes.io/out-of-service;
  - a drain, preemption, node pressure, the descheduler or kubectl delete;
  - a pod on a failed node from leaving its Services' endpoints;
  - a cloud's node repair from replacing the node.

Examples:
  kubectl reprieve hold -n shop web-0
  kubectl reprieve hold -A --node-selector topology.kubernetes.io/zone=a --yes)";

inline constexpr const char* kReleaseHelp =
    R"(On a node that is still tainted, the pod's full time starts again. It works without the webhook.

Examples:
  kubectl reprieve release -n shop web-0
  kubectl reprieve release -A --node edge-7,edge-8 --yes)";

inline constexpr const char* kSetHelp =
    R"(A deadline that has passed means eviction now. Where a taint has no timeAdded, the time counts
from now. If it is interrupted, no pod is evicted early; run it again to finish.

Examples:
  kubectl reprieve set -n shop -l app=web --evict-after 24h
  kubectl reprieve set -A --node edge-7 --evict-after 10m --from now --dry-run)";

inline constexpr const char* kSyncHelp =
    R"(Authors' own times, holds and times from `set` stay. It also finishes interrupted moves.

Examples:
  kubectl reprieve sync -A --dry-run
  kubectl reprieve sync -n shop --policy policy.yaml --allow-earlier)";

inline constexpr const char* kStatusHelp =
    R"(It sends a dry run and stores nothing. Exit status 1 means that something needs attention.

Examples:
  kubectl reprieve status
  kubectl reprieve status -n shop --context production)";

}  // namespace reprieve
