"""`history` on as many records as the guard keeps, each with 20 workloads, on a real API server."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench import report
from harness import UNREACHABLE, ControlPlane, Json
from harness.guarded import OUTAGES, guarded_release, past_outage
from harness.objects import stamp

_RECORDS = 5000
_WORKLOADS = 20


def main() -> None:
    with ControlPlane() as cluster, guarded_release(cluster, replicas=0):
        now = time.time()

        def store(i: int) -> None:
            began = now - 4000 - 100 * i
            counts: Json = {
                "evictedByKubernetes": 2,
                "first": stamp(began),
                "last": stamp(began + 9),
            }
            names = [f"team-{i % 50}/Deployment/service-{n}" for n in range(_WORKLOADS)]
            workloads = [{"name": name, **counts} for name in names]
            node = f"node-{i % 1000}"
            cluster.api.create(past_outage(node, began, i % 3600, UNREACHABLE, workloads=workloads))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(store, range(_RECORDS)))
        found = json.loads(cluster.reprieve("history", "-A", "-o", "json").stdout)
        if len(found["outages"]) != _RECORDS:
            raise SystemExit(f"history shows {len(found['outages'])} outages")

        commands: dict[str, Callable[[], object]] = {
            "the bare list": lambda: cluster.api.request("GET", f"{OUTAGES}?resourceVersion=0"),
            "history -A": lambda: cluster.reprieve("history", "-A"),
            "history -A -o json": lambda: cluster.reprieve("history", "-A", "-o", "json"),
        }
        medians = {}
        for name, command in commands.items():
            times = []
            for _ in range(3):
                started = time.perf_counter()
                command()
                times.append(time.perf_counter() - started)
            medians[name] = statistics.median(times)

    floor = medians["the bare list"]
    rows = [[name, f"{took:.2f}", f"{took / floor:.2f}"] for name, took in medians.items()]
    report.table(f"{_RECORDS} Outages", ["", "Seconds", "Times the bare list"], rows)
    slowest = max(medians.values())
    report.target("history takes under 5 s", f"{slowest:.2f} s", slowest < 5)


if __name__ == "__main__":
    main()
