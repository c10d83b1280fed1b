"""From the first release with a guard, in mid-outage, and back: no pod goes sooner.

The release's chart and Pauses are fixtures, which released/record_guard.py made. With RELEASED set
to the path of that release's binary, its replicas run too, and make the Pauses themselves.
"""

import json
import os
import re
import time
from pathlib import Path

from e2e.released.record_guard import (
    BY_HAND,
    HERE,
    RACK,
    VALUES,
    add_nodes_and_pods,
    as_written,
    pause_and_fail,
)
from harness import CHART, ControlPlane, Release, reprieve_binary, wait_until
from harness.guarded import OUTAGES, PAUSES, leader_of, new_site, stop_replicas
from harness.moments import in_time
from harness.objects import stamp, unix_time
from harness.outage import sleep_until
from harness.waiting import repeating

OLD_CHART = HERE / "reprieve-0.1.0.tgz"
STORED = json.loads((HERE / "stored.json").read_text())
RELEASED = os.environ.get("RELEASED")
AFTER_UPGRADE, AFTER_ROLLBACK = 25, 55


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


def replay_pauses_and_fail(site):
    def moved(instant):
        return stamp(unix_time(instant[0]) - STORED["failed"] + time.time())

    for each in json.loads(re.sub(r"20\d\d-[\d-]+T[\d:]+Z", moved, json.dumps(STORED["pauses"]))):
        site.api.create(each)
        site.api.patch(f"{PAUSES}/{each['metadata']['name']}/status", {"status": each["status"]})
    wait_until(lambda: not site.try_as_controller(BY_HAND).ok, "the Pauses to be enforced")
    return site.fail(*RACK, BY_HAND)


def in_force(site):
    """All that the release reads of each Pause that has not ended."""
    pauses = [as_written(each) for each in site.api.items(PAUSES)]
    return [(each["metadata"], each["spec"]) for each in pauses if "ended" not in each["status"]]


def test_an_upgrade_and_a_rollback_in_mid_outage():
    with (
        ControlPlane() as cluster,
        Release(cluster, VALUES, 0, OLD_CHART) as release,
        new_site(cluster) as site,
    ):
        site.wait_api_server_enforces()
        run_the_release(release)
        paused = add_nodes_and_pods(site)
        unpaused = site.add_node()
        site.add_pod("after-upgrade", unpaused, AFTER_UPGRADE)
        site.add_pod("after-rollback", unpaused, AFTER_ROLLBACK)
        (pause_and_fail if RELEASED else replay_pauses_and_fail)(site)
        failed = site.fail(unpaused)
        site.wait_tried(paused)
        pauses = in_force(site)
        assert len(pauses) == 2

        let_go = set()

        def try_as_controller(_):
            let_go.update(name for name in (BY_HAND, RACK[0]) if site.try_as_controller(name).ok)

        with repeating(try_as_controller, 0.2):
            release.helm("upgrade", CHART, "--reuse-values")
            run_todays_build(release)
            in_time(failed + AFTER_UPGRADE, "the upgrade")
            assert site.evictions.wait("after-upgrade", 60) >= failed + AFTER_UPGRADE
            assert in_force(site) == pauses
            assert len(site.api.items(OUTAGES)) == len(paused) + 1
            assert leader_of(release).metrics().names() >= set(STORED["metrics"])

            release.helm("rollback", "1")
            run_the_release(release)
            in_time(failed + AFTER_ROLLBACK, "the rollback")
            # With no replica the API server keeps this pod too, since it cannot see nodes' labels.
            sleep_until(failed + AFTER_ROLLBACK + (8 if RELEASED else -5))
            assert in_force(site) == pauses

            release.helm("upgrade", CHART, "--reuse-values")
            run_todays_build(release)
            assert site.evictions.wait("after-rollback", 90) >= failed + AFTER_ROLLBACK
        assert let_go == set()
        assert site.gone() == {"after-upgrade", "after-rollback"}

        site.plugin("resume", BY_HAND, "--yes")
        site.wait_gone([BY_HAND])
        site.recover(*RACK)
        wait_until(lambda: not in_force(site), "the recovery to end the automatic pause")
        assert not site.gone() & set(RACK)
