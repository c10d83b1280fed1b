"""A failure as the node controller sees it, with its own taints in place of a test's."""

import calendar
import time

import pytest

from harness import NOT_READY, ControlPlane, policy, wait_until


@pytest.fixture(scope="module")
def cluster():
    flags = ["--node-monitor-period=200ms", "--node-eviction-rate=10"]
    with ControlPlane(controller_manager_flags=flags) as plane:
        yield plane


def report_ready(fleet, name, status):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    ready = {"type": "Ready", "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now}
    path = f"/api/v1/nodes/{fleet.node_of(name)}/status"
    fleet.api.patch(path, {"status": {"conditions": [ready]}})


def tainted_at(fleet, name):
    for taint in fleet.api.get(f"/api/v1/nodes/{fleet.node_of(name)}")["spec"].get("taints", []):
        if taint["effect"] == "NoExecute":
            return calendar.timegm(time.strptime(taint["timeAdded"], "%Y-%m-%dT%H:%M:%SZ"))
    return None


def test_the_timer_of_a_node_that_is_not_ready_is_shown_and_moved(fleet, serve):
    serve(policy(defaults={"evictAfter": 6}))
    for name in fleet.add_many("db", 3, owner="StatefulSet/db", bound=True):
        report_ready(fleet, name, "True")

    report_ready(fleet, "db-00", "False")
    failed = wait_until(lambda: tainted_at(fleet, "db-00"), "the node controller's taint")
    found = fleet.schedule()
    fleet.reprieve("set", "--node", fleet.node_of("db-00"), "--evict-after", "10s")

    assert [(each["name"], each["taint"]) for each in found["evictions"]] == [("db-00", NOT_READY)]
    assert [each["code"] for each in found["concerns"]] == ["stays-terminating"]
    fleet.assert_evicted_at(failed + 10, "db-00")
    assert fleet.schedule()["evictions"] == []
