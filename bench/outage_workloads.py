"""The workloads of the scorecard."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from bench.outage_scenarios import NAMESPACE, Layout
from harness import NOT_READY, UNREACHABLE, Json, deployment, namespace, pod, toleration, wait_until
from harness.kubelets import serves
from harness.objects import workload
from harness.zones import Zones, budget

_PODS_THAT_FILL_A_NODE = 4
_BY_HAND = {"Deployment": 60, "Rollout": 60, "StatefulSet": 900, "Job": 900}


@dataclass(frozen=True)
class Workload:
    kind: str
    replicas: int = 1
    needs: int = 0  # By its disruption budget.
    is_service: bool = True  # Whether a missing replica counts.
    starts_in: int = 20
    has_volume: bool = False
    is_pinned: bool = False
    priority: int | None = None  # With one, a pod also asks for a quarter of a node.


_USUAL = {
    "web": Workload("Deployment", 30, 27),
    "api": Workload("Deployment", 6, 5),
    "lone": Workload("Deployment"),
    "db": Workload("StatefulSet", 3, 2),
    "training": Workload("Job", is_service=False),
}
WORKLOADS = {
    "usual": _USUAL,
    "strict": _USUAL | {"db": Workload("StatefulSet", 3, 3)},
    "awkward": _USUAL
    | {
        "slow": Workload("Deployment", starts_in=300),
        "volume": Workload("Deployment", has_volume=True),
        "pinned": Workload("Deployment", is_pinned=True),
        "bare": Workload("Pod", is_service=False),
        "postgres": Workload("Cluster", is_service=False),
        "machine": Workload("VirtualMachineInstance", is_service=False),
        "pipeline": Workload("Workflow", is_service=False),
    },
    "other kinds": _USUAL | {"canary": Workload("Rollout", 6), "nightly": Workload("Job")},
    "full": {
        name: replace(each, priority=1000) if each.is_service else each
        for name, each in _USUAL.items()
    },
}
_FILLER = Workload("Job", is_service=False, priority=0)


def _pod_fields(cluster: Zones, name: str, spec: Workload, on: str, by_hand: bool) -> Json:
    fields: Json = {"labels": {"app": name}}
    if by_hand and spec.kind in _BY_HAND:
        seconds = _BY_HAND[spec.kind]
        fields["tolerations"] = [toleration(key, seconds) for key in (NOT_READY, UNREACHABLE)]
    if spec.kind == "Rollout":
        fields["labels"]["rollouts-pod-template-hash"] = "1"
    if spec.has_volume:
        fields["volumes"] = [cluster.add_claim(NAMESPACE, name, "ReadWriteOnce")]
    if spec.is_pinned:
        fields["nodeSelector"] = {"kubernetes.io/hostname": on}
    if spec.priority is not None:
        fields["containers"] = [
            {"name": "app", "image": "app", "resources": {"requests": {"cpu": "2"}}}
        ]
        fields["priorityClassName"] = f"priority-{spec.priority}"
        kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        cluster.api.try_create(
            kind | {"metadata": {"name": fields["priorityClassName"]}, "value": spec.priority}
        )
    return fields


def _start(cluster: Zones, name: str, spec: Workload, places: list[str], by_hand: bool) -> None:
    fields = _pod_fields(cluster, name, spec, places[0], by_hand)
    if spec.kind in _BY_HAND:
        # Argo's controller would only own the ReplicaSet, which replaces the pods by itself.
        made = workload(
            "ReplicaSet" if spec.kind == "Rollout" else spec.kind, name, NAMESPACE, **fields
        )
        made["spec"]["parallelism" if spec.kind == "Job" else "replicas"] = len(places)
    else:
        owner = None if spec.kind == "Pod" else f"{spec.kind}/{name}"
        made = pod(name, NAMESPACE, owner=owner, **fields)
    if spec.kind == "StatefulSet":
        made["spec"]["podManagementPolicy"] = "Parallel"
    if spec.kind == "Job":
        made["spec"]["backoffLimit"] = 0 if name == "training" else 1000
    cluster.api.create(made)
    if spec.needs:
        cluster.api.create(budget(name, NAMESPACE, name, spec.needs))
    cluster.bind(NAMESPACE, places, name)


def start_workloads(
    cluster: Zones,
    workloads: dict[str, Workload],
    layout: Layout,
    dice: random.Random,
    by_hand: bool,
) -> None:
    """Each column gets the same places, so the scheduler starts only afterwards."""
    cluster.api.create(namespace(NAMESPACE))
    first, *others = layout.nodes
    taken: Counter[str] = Counter()
    for name, spec in workloads.items():
        order = [first, *dice.sample(others, len(others))]
        places = [order[i % len(order)] for i in range(spec.replicas)]
        _start(cluster, name, spec, places, by_hand)
        taken.update(places if spec.priority else [])
    rest = [each for each in others if taken and each not in layout.zone]
    free = [each for each in rest for _ in range(_PODS_THAT_FILL_A_NODE - taken[each])]
    if free:
        _start(cluster, "filler", _FILLER, free, by_hand)
    cluster.api.create(deployment("agent", NAMESPACE) | {"kind": "DaemonSet"})
    cluster.start_scheduler()
    pods = sum(each.replicas for each in workloads.values()) + len(free) + len(layout.nodes)
    wait_until(lambda: sum(map(serves, cluster.pods(NAMESPACE))) == pods, "the workloads", 120, 1)

    def starts_in(made: Json) -> float:
        return workloads.get(made["metadata"].get("labels", {}).get("app"), _FILLER).starts_in

    cluster.kubelets.starts_in = starts_in
