"""What the leader spends on the Leases of 5,000 healthy nodes, which have 150,000 replayed pods."""

import time

from bench import report, workload
from bench.scale_replay import Replay, cpu_seconds, peak_mebibytes, stored_pod
from harness import Server, policy, wait_until
from harness.front import Reply, Request, listing
from harness.guarded import OUTAGES, PAUSES

_PODS = 150_000
_SECONDS = 60


class _Healthy(Replay):
    def _answer(self, request: Request) -> Reply:
        is_empty = request.path in (OUTAGES, PAUSES) and "watch" not in request.query
        return listing("Any") if is_empty else super()._answer(request)


def _percent_of_a_core(pid: int) -> float:
    before = cpu_seconds(pid)
    time.sleep(_SECONDS)
    return (cpu_seconds(pid) - before) / _SECONDS * 100


def main() -> None:
    rules = policy(
        rules=[{"name": workload.NAMESPACE, "evictAfter": workload.SECONDS}],
        guard={"taintUpTo": "50%"},
    )
    with _Healthy(stored_pod(), _PODS, failed=False) as replay:
        flags = ["--kubeconfig", str(replay.config), "--reconcile", "--guard"]
        with Server(policy=rules, flags=flags) as server:
            wait_until(
                lambda: "reprieve_pods_overdue" in server.metrics().names(), "the lists", 200, 1
            )
            time.sleep(15)  # It looks at every pod.
            still = _percent_of_a_core(server.process.pid)
            replay.renewing.set()
            busy = _percent_of_a_core(server.process.pid)
            rate, peak = replay.renewals / _SECONDS, peak_mebibytes(server.process.pid)
    if rate < 0.95 * replay.nodes / 10:
        raise RuntimeError(f"it took only {rate:.0f} renewals a second")
    print(f"\n## The leader, while {replay.nodes:,} Leases are renewed {rate:.0f} times a second\n")
    report.target("under 5% of a core", f"{busy:.1f}%, and {still:.1f}% with no renewals", busy < 5)
    report.target("under 200 MiB", f"{peak:.0f}", peak < 200)


if __name__ == "__main__":
    main()
