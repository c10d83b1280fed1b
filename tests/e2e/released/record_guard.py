"""Writes guard/, by running a released build with its guard on against a real control plane.

    REPRIEVE=RELEASE/build/reprieve PYTHONPATH=tests \
        python3 tests/e2e/released/record_guard.py RELEASE

Those there are from commit 6ab3bbc.
"""

import json
import sys
import time
from pathlib import Path

from harness import ControlPlane, Json, Release, node, wait_until
from harness.guarded import OPERATOR, PAUSES, Site, leader_of, new_site

HERE = Path(__file__).parent / "guard"
RACK = ["rack-0", "rack-1", "rack-2"]
BY_HAND = "by-hand"
RULE = {"name": "rack-down", "per": "rack", "for": "1h", "endAfterHealthy": 1}
VALUES = {
    "guard": {"enabled": True},
    "webhook": {"failurePolicy": "Ignore"},
    "operatorRole": {"subjects": [{"kind": "User", "name": OPERATOR}]},
    "policy": {"guard": {"autoPause": [RULE]}},
}


def add_nodes_and_pods(site: Site) -> set[str]:
    """One pod on each node, of the same name."""
    for name in (*RACK, BY_HAND):
        site.api.create(node(name, {"rack": "a"} if name in RACK else {}))
        site.add_pod(name, name, 4)
    time.sleep(1)  # A taint makes a node count as down only if it came after the pod.
    return {*RACK, BY_HAND}


def pause_and_fail(site: Site) -> float:
    """Needs a leader. Returns when the nodes failed."""
    site.plugin("pause", "-A", f"--node={BY_HAND}", f"--name={BY_HAND}", "--for=1h", "--reason=INC")
    failed = site.fail(*RACK, BY_HAND)

    def waiting() -> list[int]:
        return sorted(each.get("status", {}).get("waiting", 0) for each in site.api.items(PAUSES))

    wait_until(lambda: waiting() == [1, len(RACK)], "both Pauses to keep their pods", 40)
    return failed


def as_written(pause: Json) -> Json:
    """Without what the API server adds."""
    metadata = {key: pause["metadata"][key] for key in ("name", "labels", "annotations")}
    return pause | {"metadata": metadata}


def main() -> None:
    chart = Path(sys.argv[1]) / "charts" / "reprieve"
    with (
        ControlPlane() as cluster,
        Release(cluster, VALUES, 1, chart) as release,
        new_site(cluster) as site,
    ):
        cluster.helm("package", chart, "--destination", HERE)
        leader_of(release)
        add_nodes_and_pods(site)
        failed = int(pause_and_fail(site))
        stored = {
            "failed": failed,
            "pauses": [as_written(each) for each in site.api.items(PAUSES)],
            "metrics": sorted(leader_of(release).metrics().names()),
        }
    (HERE / "stored.json").write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    main()
