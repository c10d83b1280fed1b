"""`set` on 2,000 running timers of the real controller, behind the webhook.

The controller deletes only a few pods a second, so its log shows when each timer fired. A watch
shows that no pod went early.
"""

import math
import re
import statistics
import time
from datetime import datetime

from bench import report, workload
from bench.scale_cluster import NODES, add_nodes, add_pods
from harness import (
    ControlPlane,
    Evictions,
    Process,
    Server,
    policy,
    reprieve_binary,
    taint,
    toleration_seconds,
    wait_until,
)
from harness.outage import OUTAGE, sleep_until

_PODS = 2000
_OLD, _NEW = 45, 170
_LATE_BY_AT_MOST = 10
_NS = "shop"
_LOG_LINE = re.compile(rf'^I(\d{{4}} [\d:.]+) .*?\] "([^"]*)".*"{_NS}/(web-\d+)', re.MULTILINE)


def _logged(cluster: ControlPlane, message: str) -> list[tuple[str, float]]:
    """The pod and the Unix time of each line of the controller's that has this message."""
    year = datetime.now().year
    return [
        (pod, datetime.strptime(f"{year}{stamp}", "%Y%m%d %H:%M:%S.%f").timestamp())
        for stamp, text, pod in _LOG_LINE.findall(
            cluster.process("kube-controller-manager").output()
        )
        if message in text
    ]


def _timers(cluster: ControlPlane, message: str) -> dict[str, float]:
    """When each pod first got such a line, once all have."""

    def of_all() -> dict[str, float] | None:
        first = dict(reversed(_logged(cluster, message)))
        return first if len(first) == _PODS else None

    return wait_until(of_all, f"'{message}' for every pod", timeout=30, interval=0.5)


def _cancel_events(cluster: ControlPlane) -> int:
    events = cluster.api.items(f"/api/v1/namespaces/{_NS}/events")
    return sum(each["count"] for each in events if each["message"].startswith("Cancelling"))


def _measure(cluster: ControlPlane, evictions: Evictions) -> None:
    failed = math.floor(time.time())
    for name in NODES:
        cluster.api.set_taints(name, taint(OUTAGE, added=failed))
    _timers(cluster, "Adding TimedWorkerQueue item")

    started = time.time()
    command = [str(reprieve_binary()), "set", "-n", _NS, "--evict-after", str(_NEW), "--yes"]
    process = Process(command, cluster.folder / "set.log", cluster.environment())
    if process.wait(_NEW) != 0:
        raise RuntimeError(f"set failed:\n{process.output()[-4000:]}")
    finished = time.time()
    pods = cluster.api.items(f"/api/v1/namespaces/{_NS}/pods")
    if {toleration_seconds(pod, OUTAGE) for pod in pods} != {_NEW}:
        raise RuntimeError("a pod was left with the wrong time")

    sleep_until(failed + _NEW - 1)
    cancels, events = len(_logged(cluster, "Cancelling TimedWorker")), _cancel_events(cluster)
    safe = max(_timers(cluster, "Cancelling TimedWorker").values())
    late = [fired - failed - _NEW for fired in _timers(cluster, "Deleting pod").values()]
    first_eviction = min(wait_until(lambda: evictions.times, "an eviction", 200).values())
    if min(late) < 0 or max(late) > _LATE_BY_AT_MOST or first_eviction < failed + _NEW:
        raise RuntimeError(f"timers fired from {min(late):+.1f} to {max(late):+.1f} s off")
    report.table(
        f"Moving {_PODS:,} running timers from {_OLD} s to {_NEW} s",
        ["Measure", "Value"],
        [
            ["Seconds until every old timer was cancelled", f"{safe - started:.1f}"],
            ["Seconds until the command ended", f"{finished - started:.1f}"],
            ["Cancels, with those repeated for a lost Event", f"{cancels:,}"],
            ["Events lost", f"{cancels - events:,}"],
            [
                "Seconds late: least, median, most",
                f"{min(late):.1f}, {statistics.median(late):.1f}, {max(late):.1f}",
            ],
        ],
    )
    report.target("every timer moved", f"{len(late):,} of {_PODS:,}", len(late) == _PODS)


def main() -> None:
    rules = policy(rules=[{"name": "all", "evictAfter": {OUTAGE: _OLD}}])
    with (
        ControlPlane(controller_manager_flags=["--vmodule=timed_workers=4"]) as cluster,
        Server(cluster, rules) as server,
    ):
        server.register()
        add_nodes(cluster)
        add_pods(cluster, _NS, _PODS, workload.bare_pod)
        with Evictions(cluster.api, _NS) as evictions:
            _measure(cluster, evictions)


if __name__ == "__main__":
    main()
