"""Many pods on a real control plane."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness import ControlPlane, Json, namespace, node

NODES = [f"node-{i}" for i in range(100)]


def add_nodes(cluster: ControlPlane) -> None:
    for name in NODES:
        cluster.api.create(node(name))


def add_pods(cluster: ControlPlane, ns: str, count: int, make: Callable[[], Json]) -> list[str]:
    """Makes the namespace, and spreads its pods over the nodes. Returns their names."""

    def add(i: int) -> str:
        made = make()
        made["metadata"] |= {"name": f"web-{i}", "namespace": ns}
        made["spec"]["nodeName"] = NODES[i % len(NODES)]
        cluster.api.request("POST", f"/api/v1/namespaces/{ns}/pods", made).checked()
        return f"web-{i}"

    cluster.api.create(namespace(ns))
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(add, range(count)))
