"""A zone goes silent in a small real cluster, and nobody runs a command."""

import textwrap

import yaml

from demo.printing import heading, show
from harness import Json
from harness.guarded import guarded_release, leader_of
from harness.zones import ZONE, Zones, zone

RULE: Json = {"name": "zone-down", "per": ZONE, "for": "2h", "endAfterHealthy": "2s"}
POLICY: Json = {"defaults": {"evictAfter": "2s"}, "guard": {"autoPause": [RULE]}}


def lose_a_zone(cluster: Zones) -> None:
    cluster.deploy("shop", "web", 10, prefers=zone("a"))
    cluster.deploy("shop", "cart", 1, prefers=["b-0"])
    web = cluster.wait_serving("shop", "web", 10)
    cluster.wait_serving("shop", "cart", 1)

    heading("All ten nodes of zone a go silent, and so does one node of zone b")
    cluster.kubelets.silence([*zone("a"), "b-0"])
    cluster.wait_pause("zone-down", lambda each: each.get("status", {}).get("waiting") == len(web))
    show(["get", "pauses"], cluster.kubectl("get", "pauses"))
    [moved] = cluster.wait_serving("shop", "cart", 1, off=["b-0"]).values()
    print(f"\nThe pod on b-0 has failed over to {moved}.")

    heading("Zone a comes back, and the pause ends by itself")
    cluster.kubelets.report(zone("a"))
    cluster.wait_pause("zone-down", lambda each: "ended" in each["status"])
    show(["get", "pauses"], cluster.kubectl("get", "pauses"))
    stayed = web.keys() - cluster.evicted("shop").keys()
    print(f"\n{len(stayed)} of zone a's {len(web)} pods stayed, and nobody ran a command.")


def silent_zone() -> None:
    heading("Starting 30 nodes in three zones, with the real scheduler and this policy")
    print(textwrap.indent(yaml.safe_dump(POLICY, sort_keys=False), "    "))
    with Zones() as cluster, guarded_release(cluster, {"policy": POLICY}, replicas=1) as release:
        leader_of(release)
        lose_a_zone(cluster)
