"""Writes guard/VERSION/, by running a released build with its guard on, on a real control plane.

    REPRIEVE=RELEASE/build/reprieve PYTHONPATH=tests \
        python3 tests/e2e/released/record_guard.py RELEASE

0.1.0 is from commit 6ab3bbc, and 0.2.0 from b9a4102.
"""

import json
import sys
import time
from pathlib import Path

import yaml

from harness import ControlPlane, Json, Release, node, wait_until
from harness.guarded import OPERATOR, OUTAGES, PAUSES, Site, leader_of, new_site

HERE = Path(__file__).parent / "guard"
RACK = ["rack-0", "rack-1", "rack-2"]
BY_HAND = "by-hand"
RULE = {"name": "rack-down", "per": "rack", "for": "1h", "endAfterHealthy": 1}
VALUES: Json = {
    "guard": {"enabled": True},
    "webhook": {"failurePolicy": "Ignore"},
    "operatorRole": {"subjects": [{"kind": "User", "name": OPERATOR}]},
}


# Fields that came with 0.2.0.
NEWER_FIELDS = {
    "defaults": {"evictAfter": "1m", "countFlapsWithin": "10m", "respectBudgetsFor": "30m"},
    "checks": {"never-leaves": "warn"},
}


def values_of(version: str) -> Json:
    policy = {"guard": {"autoPause": [RULE]}} | ({} if version == "0.1.0" else NEWER_FIELDS)
    return VALUES | {"policy": policy}


def add_nodes_and_pods(site: Site) -> set[str]:
    """One pod on each node, of the same name."""
    for name in (*RACK, BY_HAND):
        site.api.create(node(name, {"rack": "a"} if name in RACK else {}))
        site.add_pod(name, name, 4)
    time.sleep(1)  # A taint makes a node count as down only if it came after the pod.
    return {*RACK, BY_HAND}


def pause_and_fail(site: Site, others: int = 0) -> float:
    """Needs a leader. BY_HAND may have `others` pods. Returns when the nodes failed."""
    site.plugin("pause", "-A", f"--node={BY_HAND}", f"--name={BY_HAND}", "--for=1h", "--reason=INC")
    failed = site.fail(*RACK, BY_HAND)

    def waiting() -> list[int]:
        return sorted(each.get("status", {}).get("waiting", 0) for each in site.api.items(PAUSES))

    wait_until(lambda: waiting() == [1 + others, len(RACK)], "both Pauses to keep their pods", 40)
    return failed


def as_written(stored: Json) -> Json:
    """Without what the API server adds."""
    kept = ("name", "labels", "annotations")
    return stored | {"metadata": {k: v for k, v in stored["metadata"].items() if k in kept}}


def main() -> None:
    chart = Path(sys.argv[1]) / "charts" / "reprieve"
    version = yaml.safe_load((chart / "Chart.yaml").read_text())["version"]
    with (
        ControlPlane() as cluster,
        Release(cluster, values_of(version), 1, chart) as release,
        new_site(cluster) as site,
    ):
        cluster.helm("package", chart, "--destination", HERE / version)
        leader_of(release)
        add_nodes_and_pods(site)
        site.fail(BY_HAND)  # Which leaves an Outage that has ended.
        time.sleep(1.5)
        site.recover(BY_HAND)
        time.sleep(1.5)
        failed = int(pause_and_fail(site))
        listed = site.api.request("GET", OUTAGES).ok
        stored = {
            "failed": failed,
            "pauses": [as_written(each) for each in site.api.items(PAUSES)],
            "outages": [as_written(each) for each in site.api.items(OUTAGES)] if listed else [],
            "metrics": sorted(leader_of(release).metrics().names()),
        }
    (HERE / version / "stored.json").write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    main()
