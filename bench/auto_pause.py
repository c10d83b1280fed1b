"""What `autoPause` costs for each node event, and how soon its Pause is in force."""

import json
import queue
import statistics
import time
from collections.abc import Iterator

from bench import report, workload
from bench.scale_replay import Replay, cpu_seconds, stored_pod
from harness import ControlPlane, Json, Server, policy, wait_until
from harness.front import Reply, Request, listing
from harness.guarded import OUTAGES, PAUSES, guarded_release, leader_of, new_site

_SIZES = (15_000, 150_000)
_ROUNDS = 40
_NODES_IN_A_ROUND = 50
_GUARD = {"autoPause": [{"name": "zone-down", "per": "zone", "for": "1h"}]}


class _Failing(Replay):
    """Every third node is in zone 0, and the node watch tells what `report` is given."""

    def __init__(self, stored: str, pods: int) -> None:
        super().__init__(stored, pods, failed=False)
        self.pauses: list[Json] = []
        self.paused_at: float | None = None
        self._news: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def report(self, nodes: range, ready: str) -> None:
        lines = []
        for i in nodes:
            made = json.loads(self._node(i))
            made["status"]["conditions"] = [{"type": "Ready", "status": ready}]
            lines.append(json.dumps({"type": "MODIFIED", "object": made}) + "\n")
        self._news.put("".join(lines).encode())

    def _node(self, i: int) -> str:
        made = json.loads(super()._node(i))
        made["metadata"]["labels"]["zone"] = str(i % 3)
        made["metadata"]["resourceVersion"] = "2"
        return json.dumps(made)

    def _watch(self, request: Request) -> Iterator[bytes]:
        if request.path != "/api/v1/nodes":
            yield from super()._watch(request)
            return
        ends = time.monotonic() + int(request.query["timeoutSeconds"])
        while time.monotonic() < ends and not self._closed.is_set():
            try:
                yield self._news.get(timeout=0.1)
            except queue.Empty:
                yield b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"2"}}}\n'

    def _answer(self, request: Request) -> Reply:
        if request.path == PAUSES and request.method == "POST":
            self.paused_at = time.perf_counter()
            self.pauses.append(json.loads(request.body))
            return Reply(self.pauses[-1], 201)
        if request.path == PAUSES and "watch" not in request.query:
            return listing("Pause", self.pauses)
        if request.path.startswith(OUTAGES):
            return listing("Outage")
        return super()._answer(request)


def _replayed(stored: str, pods: int) -> tuple[float, float]:
    rules = policy(
        rules=[{"name": workload.NAMESPACE, "evictAfter": workload.SECONDS}], guard=_GUARD
    )
    with _Failing(stored, pods) as replay:
        flags = ["--kubeconfig", str(replay.config), "--guard"]
        with Server(policy=rules, flags=flags) as server:
            counting = "reprieve_pods_overdue"
            wait_until(lambda: counting in server.metrics().names(), "the lists", 200, 0.25)
            before = cpu_seconds(server.process.pid)
            for i in range(_ROUNDS):
                replay.report(range(_NODES_IN_A_ROUND), "True" if i % 2 else "Unknown")
                time.sleep(0.1)  # So that each round is counted by itself.
            cost = (cpu_seconds(server.process.pid) - before) / (_ROUNDS * _NODES_IN_A_ROUND)

            zone = range(0, replay.nodes, 3)
            half = zone[: (len(zone) + 1) // 2]
            replay.report(half[:-1], "Unknown")
            time.sleep(3)
            if replay.pauses:
                raise RuntimeError("it paused below the threshold")
            crossed = time.perf_counter()
            replay.report(half[-1:], "Unknown")
            return cost, wait_until(lambda: replay.paused_at, "the Pause") - crossed


def _to_first_refusal(cluster: ControlPlane, zone: str) -> float:
    with new_site(cluster) as site:
        nodes = [site.add_node({"zone": zone}) for _ in range(3)]
        pods = [site.add_pod(f"on-{each}", each, 3600) for each in nodes]
        time.sleep(1.1)  # The taints must come after the pods.
        site.fail(*nodes[:2])
        crossed = site.fail(nodes[2])
        wait_until(
            lambda: "[paused]" in site.try_as_controller(pods[0]).message,
            "a refusal",
            interval=0.005,
        )
        return time.time() - crossed


def main() -> None:
    stored = stored_pod()
    figures = [_replayed(stored, pods) for pods in _SIZES]
    report.table(
        "`autoPause` on a replayed cluster",
        ["Nodes", "Pods", "CPU µs for a node event", "Seconds to the Pause's write"],
        [
            [f"{pods // 30:,}", f"{pods:,}", f"{cost * 1e6:.0f}", f"{delay:.2f}"]
            for pods, (cost, delay) in zip(_SIZES, figures, strict=True)
        ],
    )
    growth = figures[1][0] / figures[0][0]
    report.target("ten times the pods, under twice the cost", f"{growth:.2f} times", growth < 2)
    with (
        ControlPlane() as cluster,
        guarded_release(cluster, {"policy": {"guard": _GUARD}}, replicas=1) as release,
    ):
        leader_of(release)
        delays = [_to_first_refusal(cluster, f"zone-{i}") for i in range(5)]
    measured = f"median {statistics.median(delays):.2f}, slowest {max(delays):.2f}"
    slowest = max(*delays, figures[1][1])
    report.target("on a real API server, the first refusal within 2 s", measured, slowest < 2)


if __name__ == "__main__":
    main()
