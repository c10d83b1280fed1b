"""A cluster whose controller manager and kubelets go at their real pace, with many pods."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import yaml

from harness import CHART, Json, Release, namespace, pod, wait_until
from harness.guarded import guarded_release, leader_of
from harness.kubelets import ready_status, serves
from harness.pages import recommended_values
from harness.waiting import repeating
from harness.zones import REAL_PACE, Zones

NAMESPACE = "shop"


def cluster_at_default_pace(
    nodes: dict[str, dict[str, str]], api_flags: Sequence[str] = ()
) -> Zones:
    """Its scheduler has not been started."""
    return Zones(
        REAL_PACE,
        nodes=nodes,
        beat_seconds=10,
        schedules=False,
        api_server_flags=api_flags,
        toleration_restriction=False,
    )


def readme_values() -> Json:
    """The recommended values, with the chart's own where the harness would use others."""
    chart = yaml.safe_load((CHART / "values.yaml").read_text())
    return {key: chart[key] for key in ("webhook", "shutdownDelaySeconds")} | recommended_values()


@contextlib.contextmanager
def reprieve_with(cluster: Zones, guard: Json) -> Iterator[Release]:
    """Its replica is on no node, so it keeps the API server whatever fails."""
    policy = {"defaults": {"evictAfter": "1m"}, "guard": guard}
    values = {"guard": {"enabled": True, "fencing": True}, "policy": policy}
    with guarded_release(cluster, values, replicas=1) as release:
        leader_of(release)
        yield release


def fill(cluster: Zones, nodes: Sequence[str], pods_each: int) -> None:
    cluster.api.create(namespace(NAMESPACE))
    pods = [
        pod(f"{name}-{i}", NAMESPACE, node=name, owner="ReplicaSet/web")
        for name in nodes
        for i in range(pods_each)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.api.create, pods))
    wait_until(lambda: sum(map(serves, cluster.kubelets.pods())) == len(pods), "the pods", 300, 1)


class NodeTimes:
    """When each node was first seen not to be Ready, and to have a NoExecute taint."""

    def __init__(self, cluster: Zones) -> None:
        self._cluster = cluster
        self.marked: dict[str, float] = {}
        self.tainted: dict[str, float] = {}
        self.by_reprieve: set[str] = set()

    def following(self) -> contextlib.AbstractContextManager[None]:
        return repeating(self._look, 1)

    def _look(self, _: int) -> None:
        for node in self._cluster.api.items("/api/v1/nodes"):
            name = node["metadata"]["name"]
            if ready_status(node) != "True":
                self.marked.setdefault(name, time.time())
            if any(each["effect"] == "NoExecute" for each in node["spec"].get("taints", [])):
                self.tainted.setdefault(name, time.time())
            if "reprieve/tainted" in node["metadata"].get("annotations", {}):
                self.by_reprieve.add(name)
