"""Many pods created at once through a real API server, with one replica of the chart.

The client is exempt from the API server's queues, so every creation reaches the webhook together.
With BASELINE set to the path of another build of Reprieve, that is measured too.
"""

import json
import os
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import report, reviews, workload
from harness import Release, reprieve_binary

_PODS = 2000
_COLLECTION = f"/api/v1/namespaces/{workload.NAMESPACE}/pods"
# The API server has the same two cores, and takes several seconds to get round to every answer.
_VALUES = {"webhook": {"failurePolicy": "Fail", "timeoutSeconds": 30}}


def _burst(program: Path) -> tuple[int, float, float]:
    """The calls that failed, the connections that gave way, and the seconds."""
    with reviews.control_plane() as cluster, Release(cluster, _VALUES, replicas=0) as release:
        release.program = program
        [replica] = release.start_replicas(1)
        release.wait_serving()
        body = json.dumps(workload.typical_pod())
        headers = cluster.api.headers | {"Content-Type": "application/json"}
        connections = [cluster.api.connect(120) for _ in range(_PODS)]
        for each in connections:
            each.connect()
        together = threading.Barrier(_PODS)

        def is_created(number: int) -> bool:
            together.wait()
            connections[number].request("POST", _COLLECTION, body, headers)
            answer = connections[number].getresponse()
            text = answer.read().decode()
            connections[number].close()
            if answer.status != 201 and "failed calling webhook" not in text:
                raise RuntimeError(text)
            return answer.status == 201

        started = time.monotonic()
        with ThreadPoolExecutor(_PODS) as pool:
            failed = list(pool.map(is_created, range(_PODS))).count(False)
        refused = replica.metrics().total("reprieve_refused_requests_total", reason="connections")
        return failed, refused, time.monotonic() - started


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    programs = {"Reprieve": reprieve_binary()}
    if baseline := os.environ.get("BASELINE"):
        programs["Baseline"] = Path(baseline)
    results = {name: _burst(program) for name, program in programs.items()}
    report.table(
        f"{_PODS:,} pods at once",
        ["Server", "Failed calls", "Connections closed at the limit", "Seconds"],
        [[name, str(a), f"{b:.0f}", f"{c:.1f}"] for name, (a, b, c) in results.items()],
    )
    failed = results["Reprieve"][0]
    report.target("No failed call", str(failed), failed == 0)


if __name__ == "__main__":
    main()
