"""`taintUpTo` when 100 nodes with 30 pods each lose the control plane, and come back one by one.

The node controller takes minutes to mark them, so at first the failure looks small.
"""

import time

from bench import report
from bench.default_pace import NAMESPACE, NodeTimes, cluster_at_default_pace, fill, reprieve_with
from bench.side_by_side import side_by_side
from harness import wait_until
from harness.guarded import change_leader

_NODES = [f"node-{i}" for i in range(100)]
_PODS_EACH = 30
_SECONDS_BETWEEN_RETURNS = 2
_LEADER_CHANGES_AT = _NODES[60]


def _play(taints_early: bool) -> list[list[str]]:
    with (
        cluster_at_default_pace({name: {} for name in _NODES}) as cluster,
        reprieve_with(cluster, {"taintUpTo": "50%"} if taints_early else {}) as release,
    ):
        fill(cluster, _NODES, _PODS_EACH)
        seen = NodeTimes(cluster)

        def row(phase: str) -> list[str]:
            if seen.by_reprieve:
                raise RuntimeError(f"Reprieve tainted {sorted(seen.by_reprieve)}")
            return [
                phase,
                "50%" if taints_early else "off",
                f"{time.time() - began:.0f}",
                str(len(seen.by_reprieve)),
                str(len(seen.tainted)),
                str(len(cluster.evicted(NAMESPACE))),
            ]

        with seen.following():
            began = time.time()
            cluster.kubelets.silence(_NODES)
            wait_until(lambda: len(seen.marked) == len(_NODES), "every node to be marked", 600, 1)
            time.sleep(30)
            cut = row("All are cut off")
            for name in _NODES:
                cluster.kubelets.report([name])
                if name == _LEADER_CHANGES_AT:
                    change_leader(release)
                time.sleep(_SECONDS_BETWEEN_RETURNS)
            time.sleep(30)
            return [cut, row("All are back")]


def main() -> None:
    without, early = side_by_side(_play, [False, True])
    report.table(
        "100 nodes with 30 pods each lose the control plane",
        ["", "`taintUpTo`", "Seconds", "Tainted by Reprieve", "By Kubernetes", "Pods evicted"],
        [row for pair in zip(without, early, strict=True) for row in pair],
    )


if __name__ == "__main__":
    main()
