"""The workloads of the scorecard, and what an outage cost them."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bench.outage_scenarios import MINUTE, SCALE
from harness import Json, deployment, namespace, wait_until
from harness.kubelets import Kubelets, is_terminating, serves
from harness.objects import workload
from harness.zones import Zones, budget

NAMESPACE = "shop"
JOB = "training"


@dataclass(frozen=True)
class Service:
    kind: str
    places: Sequence[int]  # The index of each replica's node. The first node has one of everything.
    needs: int  # By its disruption budget.


_SERVICES = {
    "web": Service("Deployment", range(30), 27),
    "api": Service("Deployment", [0, 1, 10, 11, 20, 21], 5),
    "lone": Service("Deployment", [0], 0),
    "db": Service("StatefulSet", [0, 13, 24], 2),
}


def start_workloads(cluster: Zones) -> None:
    """Both sides get the same places, so the scheduler starts only afterwards."""
    nodes = list(cluster.nodes)
    cluster.api.create(namespace(NAMESPACE))
    for name, service in _SERVICES.items():
        made = workload(service.kind, name, NAMESPACE)
        made["spec"]["replicas"] = len(service.places)
        if service.kind == "StatefulSet":
            made["spec"]["podManagementPolicy"] = "Parallel"
        cluster.api.create(made)
        cluster.api.create(budget(name, NAMESPACE, name, service.needs))
        cluster.bind(NAMESPACE, [nodes[i % len(nodes)] for i in service.places], name)
    job = workload("Job", JOB, NAMESPACE)
    job["spec"]["backoffLimit"] = 0
    cluster.api.create(job)
    cluster.bind(NAMESPACE, nodes[:1], JOB)
    cluster.api.create(deployment("agent", NAMESPACE) | {"kind": "DaemonSet"})
    cluster.start_scheduler()
    pods = sum(len(each.places) for each in _SERVICES.values()) + 1 + len(nodes)
    wait_until(lambda: sum(map(serves, cluster.pods(NAMESPACE))) == pods, "the workloads", 90, 0.5)


@dataclass(frozen=True)
class Cost:
    replica_seconds: float  # In real time.
    killed: int  # Stateful pods and Jobs, on nodes that were there at the end.
    broken_budgets: int
    # If the Job's node did not come back: until the Job was given up. inf if it never was.
    job_minutes: float | None


def _app(pod: Json) -> str:
    metadata = pod["metadata"]
    return str(metadata["labels"]["app"]) if metadata["namespace"] == NAMESPACE else ""


class _Replay:
    """Goes through what the kubelets saw. A replica counts if it is Ready and can be reached."""

    def __init__(self) -> None:
        self.pods: dict[str, Json] = {}
        self.silent: set[str] = set()
        self.broken: set[str] = set()
        self.evicted: dict[str, tuple[float, Json]] = {}

    def _counts(self, pod: Json) -> bool:
        return serves(pod) and pod["spec"]["nodeName"] not in self.silent

    def _serving(self) -> Counter[str]:
        return Counter(_app(pod) for pod in self.pods.values() if self._counts(pod))

    def lacking(self) -> int:
        serving = self._serving()
        return sum(max(len(each.places) - serving[name], 0) for name, each in _SERVICES.items())

    def pod_changed(self, moment: float, pod: Json) -> None:
        uid, app = pod["metadata"]["uid"], _app(pod)
        counted = uid in self.pods and self._counts(self.pods[uid])
        self.pods[uid] = pod
        if not is_terminating(pod):
            return
        self.evicted.setdefault(uid, (moment, pod))
        if counted and app in _SERVICES and self._serving()[app] < _SERVICES[app].needs:
            self.broken.add(app)


def cost_since(began: float, kubelets: Kubelets) -> Cost:
    changes: list[tuple[float, Json | tuple[str, bool]]] = [
        (each.seen, each.pod) for each in kubelets.versions.copy() if _app(each.pod)
    ]
    changes += [(moment, (name, silent)) for moment, name, silent in kubelets.silences]
    replay, lacked, last = _Replay(), 0.0, began
    for moment, change in sorted(changes, key=lambda each: each[0]):
        if moment > last:
            lacked += replay.lacking() * (moment - last)
            last = moment
        if isinstance(change, dict):
            replay.pod_changed(moment, change)
        else:
            (replay.silent.add if change[1] else replay.silent.discard)(change[0])
    lacked += replay.lacking() * (time.time() - last)

    killed = sum(
        _app(pod) in ("db", JOB) and pod["spec"]["nodeName"] not in replay.silent
        for _, pod in replay.evicted.values()
    )
    [(uid, job)] = [(uid, pod) for uid, pod in replay.pods.items() if _app(pod) == JOB]
    given_up = replay.evicted[uid][0] - began if uid in replay.evicted else float("inf")
    job_minutes = given_up * SCALE / MINUTE if job["spec"]["nodeName"] in replay.silent else None
    return Cost(lacked * SCALE, killed, len(replay.broken), job_minutes)
