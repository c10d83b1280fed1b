"""From each release with a guard, in mid-outage, and back: no pod goes sooner or is stranded.

A release's chart, Pauses and Outages are fixtures, which released/record_guard.py made. With
RELEASED set to the path of a release's binary, its replicas run too, and make those themselves.
"""

import json
import os
import re
import time
from pathlib import Path

import pytest

from e2e.released.record_guard import (
    BY_HAND,
    HERE,
    RACK,
    add_nodes_and_pods,
    as_written,
    pause_and_fail,
    values_of,
)
from harness import CHART, ControlPlane, Release, node, reprieve_binary, run, wait_until
from harness.guarded import OUTAGES, PAUSES, leader_of, new_site, stop_replicas
from harness.moments import in_time
from harness.objects import stamp, unix_time
from harness.outage import sleep_until
from harness.waiting import repeating

RELEASED = os.environ.get("RELEASED")
VERSIONS = run([RELEASED, "--version"]).stdout.split()[-1:] if RELEASED else ["0.1.0", "0.2.0"]
AFTER_UPGRADE, AFTER_ROLLBACK = 25, 55
FORGOTTEN_SECONDS = 4


def run_the_release(release):
    if RELEASED:
        release.program = Path(RELEASED)
        roll_or_start(release)
    else:
        stop_replicas(release)


def run_todays_build(release):
    release.program = reprieve_binary()
    roll_or_start(release)


def roll_or_start(release):
    if not release.roll():
        release.start_replicas(1)
    release.wait_serving()
    leader_of(release)


def replay_and_fail(site, stored):
    def moved(instant):
        return stamp(unix_time(instant[0]) - stored["failed"] + time.time())

    def replayed(objects):
        return json.loads(re.sub(r"20\d\d-[\d-]+T[\d:]+Z", moved, json.dumps(objects)))

    for each in replayed(stored["pauses"]):
        site.api.create(each)
        site.api.patch(f"{PAUSES}/{each['metadata']['name']}/status", {"status": each["status"]})
    wait_until(lambda: not site.try_as_controller(BY_HAND).ok, "the Pauses to be enforced")
    site.fail(*RACK, BY_HAND)
    for each in replayed(stored.get("outages", [])):
        uid = site.api.get(node(each["spec"]["node"]))["metadata"]["uid"]
        site.api.create(json.loads(json.dumps(each).replace(each["status"]["nodeUID"], uid)))


def outages(site):
    """How each began, and all of one that has ended."""
    listed = site.api.items(OUTAGES) if site.api.request("GET", OUTAGES).ok else []
    return {
        each["metadata"]["name"]: (
            each["spec"],
            each["status"] if "ended" in each["status"] else None,
        )
        for each in listed
    }


def in_force(site):
    """All that the release reads of each Pause that has not ended."""
    pauses = [as_written(each) for each in site.api.items(PAUSES)]
    return [(each["metadata"], each["spec"]) for each in pauses if "ended" not in each["status"]]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_upgrade_and_a_rollback_in_mid_outage(version):
    stored = json.loads((HERE / version / "stored.json").read_text())
    with (
        ControlPlane() as cluster,
        Release(
            cluster, values_of(version), 0, HERE / version / f"reprieve-{version}.tgz"
        ) as release,
        new_site(cluster) as site,
    ):
        site.wait_api_server_enforces()
        run_the_release(release)
        paused = add_nodes_and_pods(site)
        unpaused = site.add_node()
        site.add_pod("stays", unpaused, 3600)  # It keeps the node's Outage open.
        site.add_pod("after-upgrade", unpaused, AFTER_UPGRADE)
        site.add_pod("after-rollback", unpaused, AFTER_ROLLBACK)
        site.add_pod("forgotten", BY_HAND, FORGOTTEN_SECONDS)
        if RELEASED:
            pause_and_fail(site, others=1)
        else:
            replay_and_fail(site, stored)
        failed = site.fail(unpaused)
        site.wait_tried({*paused, "forgotten"})
        site.wait_controller_idle()
        site.forget_tries("forgotten")
        pauses, recorded = in_force(site), outages(site)
        assert len(pauses) == 2

        let_go = set()

        def try_as_controller(_):
            let_go.update(name for name in (BY_HAND, RACK[0]) if site.try_as_controller(name).ok)

        with repeating(try_as_controller, 0.2):
            release.helm("upgrade", CHART, "--reset-then-reuse-values")
            run_todays_build(release)
            in_time(failed + AFTER_UPGRADE, "the upgrade")
            assert site.evictions.wait("after-upgrade", 60) >= failed + AFTER_UPGRADE
            assert in_force(site) == pauses
            now = outages(site)
            assert [name for name in recorded if recorded[name] != now[name]] == []
            assert sum(status is None for _, status in now.values()) == len(paused) + 1
            history = json.loads(site.plugin("history", "-A", "-o", "json").stdout)
            assert len(history["outages"]) == len(now)
            assert leader_of(release).metrics().names() >= set(stored["metrics"])

            if version != "0.1.0":
                release.helm("rollback", "1")
                run_the_release(release)
                in_time(failed + AFTER_ROLLBACK, "the rollback")
                # With no replica the API server keeps this pod too: it cannot see nodes' labels.
                sleep_until(failed + AFTER_ROLLBACK + (8 if RELEASED else -5))
                assert in_force(site) == pauses

                release.helm("upgrade", CHART, "--reset-then-reuse-values")
                run_todays_build(release)
            assert site.evictions.wait("after-rollback", 90) >= failed + AFTER_ROLLBACK
        assert let_go == set()
        assert site.gone() == {"after-upgrade", "after-rollback"}

        resumed = time.time()
        site.plugin("resume", BY_HAND, "--yes")
        site.wait_gone([BY_HAND, "forgotten"])
        assert site.evictions.times["forgotten"] >= resumed + FORGOTTEN_SECONDS
        site.recover(*RACK)
        wait_until(lambda: not in_force(site), "the recovery to end the automatic pause")
        assert not site.gone() & set(RACK)
