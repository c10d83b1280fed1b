"""Whether the gate refuses ordinary evictions, what ended Pauses cost, and how soon an outage of
5,000 nodes is recorded. All is on a real API server.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench import report
from bench.guard_pause import to_first_refusal
from harness import ControlPlane, Release, taint, wait_until
from harness.guarded import OUTAGES, PAUSES, Site, guarded_release, leader_of, new_site, pause
from harness.objects import stamp
from harness.outage import OUTAGE

_ORDINARY = 100
_ENDED_PAUSES = 1000
_DELETES = 300
_NODES = 5000


def _count(site: Site, path: str) -> int:
    listed = site.api.get(f"{path}?limit=1")
    return len(listed["items"]) + int(listed["metadata"].get("remainingItemCount", 0))


def _ordinary_evictions(release: Release, site: Site) -> None:
    nodes = [site.add_node() for _ in range(_ORDINARY)]
    pods = [site.add_pod(name, name, 5) for name in nodes]
    for name in nodes:
        site.api.set_taints(name, taint(OUTAGE))
        time.sleep(0.37)  # At every point of a second, and within the controller's request rate.
    site.wait_gone(pods)
    metrics = leader_of(release).metrics()
    refused = metrics.total("reprieve_decisions_total", operation="DELETE", decision="denied")
    by_evictor = metrics.total("reprieve_pods_evicted_total")
    report.target(
        f"of {_ORDINARY} ordinary evictions, the gate refuses none",
        f"{refused:.0f} refused, {by_evictor:.0f} left to the evictor",
        refused + by_evictor == 0,
    )


def _ended_pauses(site: Site) -> None:
    name = site.add_pod("web", site.add_node())

    def median_delete() -> float:
        def delete() -> float:
            started = time.perf_counter()
            site.api.request("DELETE", f"{site.pods}/{name}", {"dryRun": ["All"]}).checked()
            return (time.perf_counter() - started) * 1000

        time.sleep(3)  # For the API server's caches to settle.
        return statistics.median(delete() for _ in range(_DELETES))

    def median_refusal() -> float:
        def refusal() -> float:
            started = time.perf_counter()
            if "[not-due]" not in site.try_as_controller(name).message:
                raise RuntimeError("the gate did not refuse")
            return (time.perf_counter() - started) * 1000

        return statistics.median(refusal() for _ in range(_DELETES))

    site.wait_api_server_enforces()
    before, gate_before = median_delete(), median_refusal()
    until = stamp(time.time() - 60)
    with ThreadPoolExecutor(4) as pool:
        ended = (pause(f"old-{i}", until=until) for i in range(_ENDED_PAUSES))
        list(pool.map(site.api.create, ended))
    unlabelled = f"{PAUSES}?labelSelector=!reprieve/ended&limit=1"
    wait_until(lambda: not site.api.items(unlabelled), "the leader to end them", 300, 2)
    with_ended, gate = median_delete(), median_refusal()
    site.api.delete(PAUSES)
    without = statistics.mean([before, median_delete()])
    report.target(
        f"a person's delete costs the same with {_ENDED_PAUSES:,} ended Pauses",
        f"{with_ended:.1f} ms against {without:.1f}, or {with_ended / without:.2f} times",
        with_ended < 1.25 * without,
    )
    report.target(
        "so does the gate's answer",
        f"{gate:.1f} ms against {gate_before:.1f}, or {gate / gate_before:.2f} times",
        gate < 1.25 * gate_before,
    )


def _large_outage(site: Site) -> None:
    def add(i: int) -> str:
        name = site.add_node()
        site.add_pod(f"web-{i}", name, 3600)
        return name

    with ThreadPoolExecutor(8) as pool:
        nodes = list(pool.map(add, range(_NODES)))
        failed = min(pool.map(site.fail, nodes))
    pauses = [to_first_refusal(site) for _ in range(5)]
    if _count(site, OUTAGES) == _NODES:
        raise RuntimeError("the pauses were not timed while Outages were being written")
    wait_until(lambda: _count(site, OUTAGES) == _NODES, "every Outage", 600, 2)
    taken = time.time() - failed
    report.target(f"{_NODES:,} nodes are recorded in five minutes", f"{taken:.0f} s", taken < 300)
    report.target(
        "meanwhile, from `pause` to the first refusal within 2 s",
        f"median {statistics.median(pauses):.2f}, slowest {max(pauses):.2f}",
        max(pauses) < 2,
    )


def main() -> None:
    print("\n## Outages and Pauses on a real API server\n")
    with ControlPlane() as cluster, guarded_release(cluster, replicas=1) as release:
        leader_of(release)
        with new_site(cluster) as site:
            _ordinary_evictions(release, site)
            _ended_pauses(site)
        cluster.stop_controller_manager()
        wait_until(
            lambda: not cluster.api.items(f"{OUTAGES}?labelSelector=reprieve/open-for"), "rest"
        )
        cluster.api.delete(OUTAGES)
        _large_outage(Site(cluster, cluster.create_namespace()))


if __name__ == "__main__":
    main()
