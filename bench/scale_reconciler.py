"""The reconciler on 150,000 replayed pods: at rest, through a new list, and after a new policy."""

import json
import time

from bench import report, workload
from bench.scale_replay import Replay, cpu_seconds, peak_mebibytes, stored_pod
from harness import Server, wait_until

_PODS = 150_000
_REST = 5
_RULES = 100


def _policy(seconds: int) -> str:
    """The benchmarks' rules, of which only the last matches: here, in every team's namespace."""
    text = workload.policy_of(_RULES).replace("- team-", "- other-")
    last = f"- {workload.NAMESPACE}\n  evictAfter: {workload.SECONDS}\n"
    assert text.endswith(last)
    return text.replace(last, f"- team-*\n  evictAfter: {seconds}\n")


def _wait_rest(server: Server, replay: Replay, lists: int) -> float:
    """Waits until that many lists of pods are done and looked at. Returns when that was."""

    def resting() -> bool:
        before = cpu_seconds(server.process.pid)
        time.sleep(0.25)
        return cpu_seconds(server.process.pid) - before < 0.02

    wait_until(lambda: replay.pod_lists == lists, "the list of pods", timeout=300, interval=0.25)
    wait_until(resting, "the reconciler to rest", timeout=300)
    return time.time() - 0.25


def _measure(replay: Replay, failed: bool) -> dict[str, float]:
    started = time.time()
    flags = ["--kubeconfig", str(replay.config), "--reconcile"]
    with Server(policy=_policy(workload.SECONDS), flags=flags) as server:
        ready = _wait_rest(server, replay, 1)
        pending = server.metrics().total("reprieve_pods_pending_eviction")
        if pending != (_PODS if failed else 0):
            raise RuntimeError(f"it counts {pending:.0f} pods as pending")
        before = cpu_seconds(server.process.pid)
        time.sleep(_REST)
        idle = (cpu_seconds(server.process.pid) - before) / _REST
        replay.expire_pod_watch()
        _wait_rest(server, replay, 2)
        needless = len(replay.writes)
        if needless:
            raise RuntimeError(f"nothing has changed, but it wrote to {replay.writes[0][1]}")

        changed = time.time()
        server.write_policy(_policy(3600))
        written, path = wait_until(lambda: replay.writes, "the first write", 120)[0]
        first = json.loads(replay.pod(int(path.rpartition("-")[2])))
        if failed and f"-{replay.nodes - 1}." not in first["spec"]["nodeName"]:
            raise RuntimeError(f"{path} went first, but its deadline is not the nearest")
        time.sleep(_REST)  # Its queue comes to hold every pod.
        return {
            "Seconds to list and look at every pod": ready - started,
            "Percent of a core at rest": idle * 100,
            "Writes with nothing changed": needless,
            "Seconds from a new policy to the first write": written - changed,
            "Peak MiB": peak_mebibytes(server.process.pid),
        }


def main() -> None:
    stored = stored_pod()
    runs = []
    for failed in (False, True):
        with Replay(stored, _PODS, failed) as replay:
            runs.append(_measure(replay, failed))
    report.table(
        f"The reconciler on {_PODS:,} pods, under {_RULES} rules",
        ["Measure", "No node tainted", "Every node tainted"],
        [[name, *(f"{round(run[name], 1):g}" for run in runs)] for name in runs[0]],
    )
    peak = max(run["Peak MiB"] for run in runs)
    report.target("under 200 MiB", f"{peak:.0f}", peak < 200)
    needless = sum(run["Writes with nothing changed"] for run in runs)
    report.target("no writes when nothing has changed", f"{needless:g}", needless == 0)


if __name__ == "__main__":
    main()
