"""The guard and the reconciler on 150,000 replayed pods, all refused behind one pause.

Each of the 5,000 nodes has an open Outage and an ended one, with as many workloads as fit.
"""

import json
import time

from bench import report, workload
from bench.scale_replay import Replay, page, peak_mebibytes, stored_pod
from harness import UNREACHABLE, Server, policy, wait_until
from harness.front import Reply, Request, listing
from harness.guarded import OUTAGES, PAUSES, PROOF, pause
from harness.objects import stamp

_PODS = 150_000


class _Paused(Replay):
    def __init__(self, stored: str) -> None:
        pod = json.loads(stored)
        pod["status"]["conditions"] += [
            {"type": PROOF, "status": "True", "lastTransitionTime": stamp(time.time() - 3600)},
            {"type": "DisruptionTarget", "status": "False", "reason": "EvictionRefused"},
        ]
        super().__init__(json.dumps(pod), _PODS, failed=True)
        self._failed = time.time() - 86400
        self.outage_pages = 0

    def _outage(self, i: int, ended: bool) -> str:
        made = json.loads(self._node(i))
        since = made["spec"]["taints"][0]["timeAdded"]
        status = {
            "nodeUID": made["metadata"]["uid"],
            "periods": [
                {"since": since, "seen": True, "taints": [{"key": UNREACHABLE, "timeAdded": since}]}
            ],
            "workloads": [
                {"name": f"team-{n}/Deployment/app-{i}-{n}", "kept": 1} for n in range(21)
            ],
            **({"ended": since, "howEnded": "recovered"} if ended else {}),
        }
        name = made["metadata"]["name"]
        metadata = {"name": f"{name}-{'ended' if ended else 'open'}"}
        spec = {"node": name, "began": since}
        return json.dumps({"metadata": metadata, "spec": spec, "status": status})

    def _answer(self, request: Request) -> Reply:
        if request.path == OUTAGES:
            ended = request.query["labelSelector"].startswith("!")
            self.outage_pages += 1
            return page(request, "Outage", self.nodes, lambda i: self._outage(i, ended))
        if request.path == PAUSES and "watch" not in request.query:
            return listing("Pause", [pause("all")])
        is_stored = request.path.startswith((f"{PAUSES}/", f"{OUTAGES}/"))
        return Reply({}) if is_stored else super()._answer(request)


def main() -> None:
    rules = policy(rules=[{"name": workload.NAMESPACE, "evictAfter": workload.SECONDS}])
    with _Paused(stored_pod()) as replay:
        flags = ["--kubeconfig", str(replay.config), "--reconcile", "--guard"]
        with Server(policy=rules, flags=flags) as server:

            def wait_for(metric: str, value: int) -> None:
                wait_until(lambda: server.metrics().total(metric) == value, metric, 200, 0.25)

            wait_for("reprieve_pause_waiting_pods", _PODS)
            replay.expire_pod_watch()
            wait_for("reprieve_view_stale", 1)
            wait_for("reprieve_view_stale", 0)
            time.sleep(10)  # It looks at every pod again.
            peak = peak_mebibytes(server.process.pid)
        if replay.outage_pages < 2 * replay.nodes / 500:
            raise RuntimeError("it did not read every Outage")
        if evicted := [path for _, path in replay.writes if path.endswith("/status")]:
            raise RuntimeError(f"it wrote to {evicted[0]}")
    print(f"\n## The guard and the reconciler on {_PODS:,} pods and 10,000 Outages\n")
    report.target("under 200 MiB", f"{peak:.0f}", peak < 200)


if __name__ == "__main__":
    main()
