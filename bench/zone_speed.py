"""How soon one zone of three, with 100 nodes and 1,000 pods, is tainted and emptied."""

import contextlib
import statistics
import time
from dataclasses import dataclass

from bench import report
from bench.default_pace import NAMESPACE, NodeTimes, cluster_at_default_pace, fill, reprieve_with
from bench.side_by_side import side_by_side
from harness import wait_until
from harness.zones import ZONE

_NODES = 100
_PODS_EACH = 10
_KUBERNETES_WATCHED_FOR = 300


@dataclass(frozen=True)
class Times:
    """In seconds after the zone went silent."""

    first_marked: float
    last_marked: float
    last_tainted: float
    last_evicted: float


def _last_by_trend(moments: list[float], count: int) -> float:
    slope, intercept = statistics.linear_regression(range(len(moments)), sorted(moments))
    return intercept + slope * (count - 1)


def _play(with_reprieve: bool) -> Times:
    nodes = {f"{letter}-{i}": {ZONE: letter} for letter in "abc" for i in range(_NODES)}
    lost = list(nodes)[:_NODES]
    one_minute = [f"--default-{key}-toleration-seconds=60" for key in ("not-ready", "unreachable")]
    plane = cluster_at_default_pace(nodes, [] if with_reprieve else one_minute)
    with plane as cluster, contextlib.ExitStack() as stack:
        if with_reprieve:
            stack.enter_context(reprieve_with(cluster, {"taintUpTo": "50%"}))
        fill(cluster, lost, _PODS_EACH)
        seen = NodeTimes(cluster)
        with seen.following():
            began = time.time()
            cluster.kubelets.silence(lost)
            if with_reprieve:
                pods = _NODES * _PODS_EACH
                wait_until(lambda: len(cluster.evicted(NAMESPACE)) == pods, "evictions", 600, 1)
            else:
                time.sleep(_KUBERNETES_WATCHED_FOR)
        evicted = cluster.evicted(NAMESPACE)

    emptied = {}
    for name, moment in evicted.items():
        if moment < (tainted := seen.tainted[name.rpartition("-")[0]]) + 57:
            raise RuntimeError(f"{name} went {moment - tainted:.0f} s after its taint")
        emptied[name.rpartition("-")[0]] = moment
    last = [
        max(moments.values()) if with_reprieve else _last_by_trend(list(moments.values()), _NODES)
        for moments in (seen.tainted, emptied)
    ]
    marked = seen.marked.values()
    return Times(*(moment - began for moment in (min(marked), max(marked), *last)))


def main() -> None:
    alone, ours = side_by_side(_play, [False, True])
    steps = {
        "The first node is marked as down": (alone.first_marked, ours.first_marked),
        "The last node is marked as down": (alone.last_marked, ours.last_marked),
        "The last node is tainted": (alone.last_tainted, ours.last_tainted),
        "The last pod is evicted": (alone.last_evicted, ours.last_evicted),
    }
    report.table(
        "Seconds after a zone of 100 nodes goes silent",
        ["", "Kubernetes alone", "With `taintUpTo`"],
        [[step, f"{theirs:,.0f}", f"{own:,.0f}"] for step, (theirs, own) in steps.items()],
    )
    print(f"Kubernetes' last two are extrapolated from its first {_KUBERNETES_WATCHED_FOR} s.\n")
    for step, wanted in (("The last node is tainted", 10), ("The last pod is evicted", 5)):
        theirs, own = steps[step]
        from_silence = theirs / own
        from_first_mark = (theirs - alone.first_marked) / (own - ours.first_marked)
        report.target(
            f"{step.lower()} {wanted} times sooner",
            f"{from_silence:.1f} times from the silence, {from_first_mark:.1f} from the first mark",
            from_silence >= wanted,
        )


if __name__ == "__main__":
    main()
