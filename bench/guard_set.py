"""`set --no-wait` on 2,000 running timers of the real controller, with the reconciler and guard."""

import math
import time

from bench import report, workload
from bench.scale_cluster import NODES, add_nodes, add_pods
from harness import ControlPlane, Evictions, taint, wait_until
from harness.guarded import OPERATOR, guarded_release, leader_of
from harness.outage import OUTAGE

_PODS = 2000
_OLD, _NEW = 30, 45
_NS = "shop"


def main() -> None:
    rules = {"rules": [{"name": "all", "evictAfter": {OUTAGE: _OLD}}]}
    values = {"policy": rules, "reconcile": {"enabled": True}}
    with ControlPlane() as cluster, guarded_release(cluster, values, replicas=1) as release:
        leader_of(release)
        add_nodes(cluster)
        add_pods(cluster, _NS, _PODS, workload.bare_pod)
        with Evictions(cluster.api, _NS) as evictions:
            failed = math.floor(time.time())
            for name in NODES:
                cluster.api.set_taints(name, taint(OUTAGE, added=failed))
            time.sleep(2)
            started = time.time()
            words = ["set", "-n", _NS, "--evict-after", str(_NEW), "--no-wait", "--yes"]
            cluster.reprieve(*words, user=OPERATOR)
            taken = time.time() - started
            wait_until(lambda: len(evictions.times) == _PODS, "every eviction", 900, interval=0.5)
            late = sorted(moment - failed - _NEW for moment in evictions.times.values())
    if late[0] < 0:
        raise RuntimeError(f"a pod went {-late[0]:.1f} s early")
    report.table(
        f"Moving {_PODS:,} running timers from {_OLD} s to {_NEW} s",
        ["Seconds", "Value"],
        [
            ["Until the command ended", f"{taken:.1f}"],
            ["From the new deadline to the first eviction", f"{late[0]:.1f}"],
            ["To the last", f"{late[-1]:.1f}"],
        ],
    )
    report.target("the command ends within 15 s", f"{taken:.1f}", taken < 15)


if __name__ == "__main__":
    main()
