"""How soon the 1,000 pods of a lost zone of 100 nodes are replaced, with the recommended values."""

import contextlib
import time

from bench import report
from bench.default_pace import cluster_at_default_pace, readme_values
from bench.side_by_side import side_by_side
from harness import wait_until
from harness.guarded import guarded_release, leader_of
from harness.kubelets import is_terminating, serves
from harness.spares import small_zones
from harness.zones import Zones

_NODES, _PODS = 100, 1000
_NAMESPACES, _REPLICAS = 10, 10


def _deploy(cluster: Zones, lost: list[str]) -> None:
    """A hundred Deployments, each with its pods on ten of the nodes."""
    for i in range(_NAMESPACES):
        for j in range(_PODS // _NAMESPACES // _REPLICAS):
            cluster.deploy(f"team-{i}", f"app-{j}", _REPLICAS)
        cluster.bind(f"team-{i}", lost)
    cluster.start_scheduler()
    wait_until(lambda: sum(map(serves, cluster.kubelets.pods())) == _PODS, "the pods", 300, 1)
    cluster.kubelets.starts_in = lambda _: 20
    time.sleep(30)  # The controllers finish writing their statuses.


def _kubernetes_alone(cluster: Zones) -> dict[str, float]:
    wait_until(lambda: sum(map(is_terminating, cluster.kubelets.pods())) == _PODS, "all", 2400, 1)
    return {"Kubernetes alone evicts the last pod": time.time()}


def _with_spares(cluster: Zones, lost: list[str], began: float) -> dict[str, float]:
    def serving() -> int:
        return sum(
            serves(each) and each["spec"]["nodeName"] not in lost
            for each in cluster.kubelets.pods()
        )

    wait_until(lambda: serving() == _PODS, "the spares", 900, 1)
    ready = time.time()
    created: dict[str, float] = {}
    for version in cluster.kubelets.versions.copy():
        created.setdefault(version.pod["metadata"]["uid"], version.seen)
    spares = [moment for moment in created.values() if moment > began]
    if len(spares) != _PODS:
        raise RuntimeError(f"{len(spares)} pods were made for {_PODS}")
    return {
        "The first spare is created": min(spares),
        "The last spare is created": max(spares),
        "The last spare is Ready": ready,
    }


def _play(with_reprieve: bool) -> dict[str, float]:
    nodes = small_zones(_NODES)
    lost = list(nodes)[:_NODES]
    with cluster_at_default_pace(nodes) as cluster, contextlib.ExitStack() as stack:
        if with_reprieve:
            # Its replica is on no node, and its Deployment's own pods are left out.
            values = readme_values() | {"replicas": 1}
            release = stack.enter_context(guarded_release(cluster, values, replicas=1))
            cluster.api.patch(release.deployment_path, {"spec": {"replicas": 0}})
            leader_of(release)
        _deploy(cluster, lost)
        began = time.time()
        cluster.kubelets.silence(lost)
        steps = _with_spares(cluster, lost, began) if with_reprieve else _kubernetes_alone(cluster)
    return {step: moment - began for step, moment in steps.items()}


def main() -> None:
    alone, ours = side_by_side(_play, [False, True])
    report.table(
        "After a zone of 100 nodes and 1,000 pods goes silent",
        ["", "Seconds"],
        [[step, f"{seconds:,.0f}"] for step, seconds in (ours | alone).items()],
    )
    ratio = max(alone.values()) / ours["The last spare is created"]
    report.target(
        "the last spare 6 times sooner than Kubernetes' last eviction",
        f"{ratio:.1f} times",
        ratio >= 6,
    )


if __name__ == "__main__":
    main()
