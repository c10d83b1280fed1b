"""How late the evictor is, how near its rate it keeps, and what refusals cost pod admission.

There is no controller manager. The benchmark marks pods as that does before a delete, so every
eviction is the evictor's.
"""

import contextlib
import statistics
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import report
from harness import ControlPlane, pod, wait_until
from harness.guarded import PAUSES, PROOF, Site, guarded_release, leader_of, new_site, pause
from harness.hanging import hanging_deletes
from harness.objects import stamp

_OVERDUE = 2000
_RATE = 50
_HANGING = 80
_REFUSALS_A_SECOND = 20  # All that the controller may send, of which under half are deletes.
_ROUNDS = 6
_CREATIONS = 250


def _mark_as_tried(site: Site, names: Iterable[str]) -> None:
    def mark(name: str) -> None:
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "DeletionByTaintManager",
            "lastTransitionTime": stamp(time.time()),
        }
        site.api.patch(
            f"{site.pods}/{name}/status", {"status": {"conditions": [condition]}}, "strategic"
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mark, names))


def _lateness(site: Site) -> None:
    node = site.add_node()
    times = {site.add_pod(f"idle-{seconds}", node, seconds): seconds for seconds in range(3, 13)}
    tainted = site.fail(node)
    _mark_as_tried(site, times)
    site.wait_gone(times)
    late = sorted(site.evictions.times[name] - tainted - after for name, after in times.items())
    if late[0] < 0:
        raise RuntimeError(f"a pod went {-late[0]:.1f} s early")
    report.target("within 5 s when idle", f"{late[0]:.1f} to {late[-1]:.1f} s", late[-1] <= 5)


def _rate(site: Site, beside: str = "") -> None:
    nodes = [site.add_node() for _ in range(20)]
    pods = [site.add_pods(node, _OVERDUE // len(nodes), node, 1) for node in nodes]
    names = set().union(*pods)
    site.api.create(pause("all", namespaces=[site.ns]))
    site.fail(*nodes)
    _mark_as_tried(site, names)

    def all_have_the_proof() -> bool:
        listed = (each for each in site.api.items(site.pods) if each["metadata"]["name"] in names)
        return all(PROOF in (c["type"] for c in each["status"]["conditions"]) for each in listed)

    wait_until(all_have_the_proof, "the proofs", 120, 5)
    site.plugin("resume", "all", "--yes", "--force")
    site.wait_gone(names, 3 * _OVERDUE / _RATE)
    site.api.delete(PAUSES)
    times = sorted(moment for name, moment in site.evictions.times.items() if name in names)
    rate = (len(times) - 1) / (times[-1] - times[0])
    report.target(
        f"{_OVERDUE:,} pods within 10% of {_RATE} a second{beside}",
        f"{rate:.1f}",
        abs(rate / _RATE - 1) <= 0.1,
    )


def _rate_beside_hanging_deletes(cluster: ControlPlane) -> None:
    with new_site(cluster) as hanging, new_site(cluster) as site:
        node = hanging.add_node()
        stuck = hanging.add_pods("stuck", _HANGING, node, 1)
        with hanging_deletes(cluster, hanging.ns) as calls:
            hanging.fail(node)
            _mark_as_tried(hanging, stuck)
            wait_until(lambda: len(calls) > 20, "deletes to hang")
            _rate(site, f", while {_HANGING} deletes of another namespace hang")


@contextlib.contextmanager
def _refusals(site: Site, name: str) -> Iterator[None]:
    over = threading.Event()

    def send() -> None:
        due = time.monotonic()
        while not over.wait(max(due - time.monotonic(), 0)):
            due += 1 / _REFUSALS_A_SECOND
            if "[not-due]" not in site.try_as_controller(name).message:
                raise RuntimeError("the gate did not refuse")

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            over.set()
        sending.result()


def _admission(site: Site) -> None:
    name = site.add_pod("refused", site.add_node())

    def create() -> float:
        started = time.perf_counter()
        made = site.api.create(pod("new", site.ns), dry_run=True)
        taken = (time.perf_counter() - started) * 1000
        if "reprieve/state" not in made["metadata"].get("annotations", {}):
            raise RuntimeError("the webhook failed open")
        return taken

    quiet, storm = [], []
    for _ in range(_ROUNDS):
        quiet += [create() for _ in range(_CREATIONS)]
        with _refusals(site, name):
            storm += [create() for _ in range(_CREATIONS)]
    calm, busy = (statistics.quantiles(times, n=100)[98] for times in (quiet, storm))
    report.target(
        "refusals do not double admission's p99", f"{calm:.1f} to {busy:.1f} ms", busy < 2 * calm
    )


def main() -> None:
    values = {"policy": {"guard": {"evictionsPerSecond": _RATE}}}
    with (
        ControlPlane(controller_manager=False) as cluster,
        guarded_release(cluster, values, replicas=1) as release,
    ):
        leader_of(release)
        site = Site(cluster, cluster.create_namespace())
        print("\n## The evictor and the gate\n")
        with site.evictions:
            _admission(site)
            _lateness(site)
            _rate(site)
        _rate_beside_hanging_deletes(cluster)


if __name__ == "__main__":
    main()
