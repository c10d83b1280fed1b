"""From the start of `pause` to the first refusal, at 500 pods and at 5,000, beside `hold`."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import report
from bench.scale_cluster import NODES, add_nodes
from harness import ControlPlane, toleration_seconds, wait_until
from harness.guarded import PAUSES, Site, guarded_release, leader_of
from harness.outage import OUTAGE

_SIZES = (500, 5000)
_ROUNDS = 5


def to_first_refusal(site: Site) -> float:
    def refused() -> bool:
        return "[paused]" in site.try_as_controller("web-0").message

    wait_until(lambda: not refused(), "the last pause to be forgotten")
    with ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        command = pool.submit(site.plugin, "pause", "-n", site.ns)
        wait_until(refused, "the first refusal", interval=0.002)
        taken = time.perf_counter() - started
        command.result()
    site.api.delete(PAUSES)
    return taken


def _measure(site: Site, pods: int) -> tuple[list[float], float]:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: site.add_pod(f"web-{i}", NODES[i % len(NODES)], 3600), range(pods)))
    site.fail(*NODES)
    pauses = [to_first_refusal(site) for _ in range(_ROUNDS)]
    started = time.perf_counter()
    site.plugin("hold", "-n", site.ns, "--yes")
    hold = time.perf_counter() - started
    if {toleration_seconds(pod, OUTAGE) for pod in site.api.items(site.pods)} != {None}:
        raise RuntimeError("a pod was not held")
    site.recover(*NODES)
    return pauses, hold


def main() -> None:
    rows = []
    for pods in _SIZES:
        with ControlPlane() as cluster, guarded_release(cluster, replicas=1) as release:
            leader_of(release)
            add_nodes(cluster)
            pauses, hold = _measure(Site(cluster, cluster.create_namespace()), pods)
        figures = (statistics.median(pauses), max(pauses), hold)
        rows.append([f"{pods:,}", *(f"{seconds:.2f}" for seconds in figures)])
    report.table(
        "Seconds until every pod is safe", ["Pods", "`pause`, median", "Slowest", "`hold`"], rows
    )
    slowest = max(float(row[2]) for row in rows)
    report.target("the first refusal within 2 s", f"{slowest:.2f}", slowest < 2)


if __name__ == "__main__":
    main()
