"""The guard, installed from the chart: one write stops timers that have already fired."""

import time

from demo.printing import heading, show
from harness import ControlPlane, wait_until
from harness.guarded import Site, guarded_release, leader_of, new_site


def plugin(site: Site, *words: str, last_lines: int = 30) -> None:
    show(["reprieve", *words], site.plugin(*words), last_lines)


def pause_and_resume(site: Site) -> None:
    heading(
        "Two nodes of zone a fail, each with 5 pods that may stay for 6 s. One write pauses them"
    )
    back, dead = site.add_node({"zone": "a"}), site.add_node({"zone": "a"})
    saved, lost = site.add_pods("web", 5, back, 6), site.add_pods("cart", 5, dead, 6)
    site.fail(back, dead)
    plugin(site, "pause", "-A", "--node-selector=zone=a", "--name=zone-a", "--reason=cut off")

    heading("The timers fire, and the controller is refused")
    site.wait_tried(saved | lost)
    wait_until(lambda: len(site.events("EvictionRefused")) == 10, "an Event on each pod")
    plugin(site, "schedule", "-n", site.ns)

    heading("One node comes back. At the end of the pause, only the other's pods go")
    site.recover(back)
    plugin(site, "resume", "zone-a", "--yes")
    site.wait_gone(lost)
    time.sleep(3)
    print(f"{len(site.gone())} pods went, and {len(saved - site.gone())} stayed.")
    show(["get", "pauses"], site.cluster.kubectl("get", "pauses"))


def guard(cluster: ControlPlane) -> None:
    heading("Installing the chart with guard.enabled=true")
    with guarded_release(cluster, replicas=1) as release, new_site(cluster, "shop") as site:
        leader_of(release)
        pause_and_resume(site)
