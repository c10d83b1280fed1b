"""The demo on a real API server and controller manager, mostly with hours scaled to seconds."""

import json
import textwrap

from demo.guard import guard
from demo.printing import heading, show
from demo.spares import spares
from demo.zone import silent_zone
from harness import ControlPlane, Server, policy
from harness.history import History
from harness.outage import OUTAGE, Fleet

BEFORE = 10
AFTER = 20
POLICY = policy(
    defaults={"evictAfter": "15m"}, rules=[{"name": "shop", "evictAfter": {OUTAGE: f"{BEFORE}s"}}]
)


def kubectl(fleet: Fleet, *words: str) -> None:
    show(list(words), fleet.cluster.kubectl("-n", fleet.ns, *words, check=False))


def plugin(fleet: Fleet, command: str, *words: str, last_lines: int = 30) -> None:
    show(["reprieve", command, *words], fleet.reprieve(command, *words), last_lines)


def report(fleet: Fleet, names: list[str], tainted: int, seconds: int) -> None:
    fleet.assert_evicted_at(tainted + seconds, *names)
    times = sorted(fleet.evictions.times[name] - tainted for name in names)
    if len(names) == 1:
        print(f"{names[0]} was evicted {times[0]:.1f} s after the taint.")
    else:
        print(
            f"{len(names)} pods were evicted {times[0]:.1f} to {times[-1]:.1f} s after their taint."
        )


def one_pod(fleet: Fleet) -> None:
    heading("A new pod gets the policy's times in place of the API server's 300 seconds")
    print(textwrap.indent(POLICY, "    "))
    fleet.add("cart")
    each = '{range .spec.tolerations[*]}{.key} {.tolerationSeconds}{"\\n"}{end}'
    kubectl(fleet, "get", "pod", "cart", "-o", f"jsonpath={each}")

    heading("Its node is tainted. An edit that Kubernetes would store and ignore is rejected")
    tainted = fleet.fail("cart")
    edit = [{"op": "replace", "path": "/spec/tolerations/2/tolerationSeconds", "value": 86400}]
    kubectl(fleet, "patch", "pod", "cart", "--type=json", "-p", json.dumps(edit))

    heading(f"The controller manager evicts it after the policy's {BEFORE} s")
    report(fleet, ["cart"], tainted, BEFORE)
    fleet.api.delete(fleet.path("cart"))


def outage(fleet: Fleet) -> None:
    heading("100 pods run on 100 nodes, and 12 of the nodes are tainted")
    pods = fleet.add_many("web", 100)
    first_tainted = fleet.fail(*pods[:12])
    plugin(fleet, "schedule")

    heading(f"The repair will take longer, so {BEFORE} s becomes {AFTER} s")
    plugin(fleet, "set", "--evict-after", f"{AFTER}s", "--yes", last_lines=3)

    heading(
        f"13 more nodes are tainted. Without Reprieve, the first 12 pods would go at {BEFORE} s"
    )
    second_tainted = fleet.fail(*pods[12:25])
    report(fleet, pods[:12], first_tainted, AFTER)
    report(fleet, pods[12:25], second_tainted, AFTER)


def main() -> None:
    spares()
    heading("Starting etcd, kube-apiserver, kube-controller-manager and reprieve serve")
    with ControlPlane() as cluster:
        ns = cluster.create_namespace(prefix="shop")
        with Server(cluster, POLICY) as server, History(cluster.api, ns) as evictions:
            server.register()
            fleet = Fleet(cluster, ns, evictions)
            one_pod(fleet)
            outage(fleet)
        guard(cluster)
    silent_zone()
    heading("The control planes have been stopped and removed")


if __name__ == "__main__":
    main()
