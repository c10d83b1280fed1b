"""A node goes silent and returns, at Kubernetes' own pace and with the recommended values."""

import time

from demo.printing import heading, show
from harness import wait_until
from harness.guarded import guarded_release, leader_of
from harness.pages import recommended_values
from harness.spares import App, small_zones
from harness.zones import REAL_PACE, Zones

_POD_STARTS_IN = 20
_COLUMNS = (
    "POD:.metadata.name,NODE:.spec.nodeName,OWNER:.metadata.ownerReferences[0].kind,"
    "READY:.status.conditions[?(@.type=='Ready')].status"
)


def _show_pods(app: App) -> None:
    shown = app.cluster.kubectl("get", "pods", "-n", app.ns, f"--output=custom-columns={_COLUMNS}")
    show(["get", "pods", "-n", app.ns, "-o", "custom-columns=..."], shown)


def lose_a_node(cluster: Zones) -> None:
    app = App(cluster, "shop").create(["a-0", "b-0", "c-0"])
    cluster.start_scheduler()
    cluster.kubelets.starts_in = lambda _: _POD_STARTS_IN
    _show_pods(app)

    heading(f"Node a-0 goes silent. No time is scaled, and a pod takes {_POD_STARTS_IN} s to start")
    began = time.time()
    cluster.kubelets.silence(["a-0"])
    app.wait_aside(app.first_on(["a-0"]))
    print(f"After {time.time() - began:.0f} s its pod is set aside, and a spare is starting.")
    app.wait_spares(1)
    print(f"After {time.time() - began:.0f} s the service is whole again.")
    print(
        "Kubernetes alone would only now mark the node, and would evict its pod in five minutes.\n"
    )
    _show_pods(app)
    print()
    show(["reprieve", "schedule", "-n", app.ns], cluster.reprieve("schedule", "-n", app.ns))

    heading("The node returns. Its pod is taken back, and the spare goes")
    cluster.kubelets.report(["a-0"])
    same = app.wait_at_rest(3) & app.first.keys()
    wait_until(lambda: len(cluster.pods(app.ns)) == 3, "the spare to go")
    _show_pods(app)
    print(f"\n{len(same)} of the 3 pods are the same as before.")


def spares() -> None:
    heading("Starting six nodes with the real scheduler and controllers, and the README's install")
    plane = Zones(REAL_PACE, nodes=small_zones(2), beat_seconds=10, schedules=False)
    with plane as cluster, guarded_release(cluster, recommended_values(), replicas=1) as release:
        leader_of(release)
        lose_a_node(cluster)
