"""`set` against the real controller, with the hour scaled down to seconds."""

import time

import pytest

from harness import UNREACHABLE, policy, taint, toleration
from harness.moments import in_time
from harness.outage import OUTAGE, sleep_until

OTHER = "example.com/other"


def outage_policy(seconds, **rule):
    return policy(rules=[{"name": "all", "evictAfter": {OUTAGE: seconds}, **rule}])


def test_a_longer_time_reaches_pods_tainted_before_and_after_it_was_set(fleet, serve):
    serve(outage_policy(7))
    pods = fleet.add_many("web", 100)
    first, second, healthy = pods[:12], pods[12:25], pods[25:]

    first_failed = fleet.fail(*first)
    with fleet.ahead_of(first_failed + 7, *first):
        done = fleet.reprieve("set", "--evict-after", "16", "--yes")
    second_failed = fleet.fail(*second)
    pending = fleet.schedule()["evictions"]
    in_time(first_failed + 16, "the schedule")

    assert done.stdout.endswith("100 pods changed.\n")
    assert [each["name"] for each in pending][:12] == first
    assert {(each["certainty"], each["tolerationSeconds"]) for each in pending} == {("exact", 16)}
    fleet.assert_evicted_at(first_failed + 16, *first)
    fleet.assert_evicted_at(second_failed + 16, *second)
    assert not fleet.evictions.times.keys() & set(healthy)


@pytest.mark.threads
def test_a_shorter_time_reaches_pods_tainted_before_and_after_it_was_set(fleet, serve):
    serve(outage_policy(3600))
    pods = fleet.add_many("web", 100)
    first, second = pods[:12], pods[12:25]

    first_failed = fleet.fail(*first)
    fleet.reprieve("set", "--evict-after", "6", "--yes")
    second_failed = fleet.fail(*second)

    fleet.assert_evicted_at(first_failed + 6, *first)
    fleet.assert_evicted_at(second_failed + 6, *second)
    assert len(fleet.evictions.times) == 25


@pytest.mark.threads
def test_moves_without_the_webhook(fleet):
    """Several cases share one wait."""
    timed = [toleration(OUTAGE, 6)]
    fleet.add("two-taints", tolerations=[*timed, toleration(OTHER, 7)])
    fleet.add("wildcard", tolerations=[toleration(None, 6)])
    fleet.add("relapses", tolerations=timed)
    fleet.add("undated", tolerations=timed)
    fleet.add("dedicated", tolerations=[*timed, toleration(OTHER)])
    fleet.add("untouched", tolerations=timed, labels={"skip": "yes"})
    failed = fleet.fail("wildcard", "relapses", "untouched")
    for name in ("two-taints", "dedicated"):
        fleet.api.set_taints(
            fleet.node_of(name), taint(OUTAGE, added=failed), taint(OTHER, added=failed)
        )
    fleet.api.set_taints(fleet.node_of("undated"), taint(OUTAGE))

    sleep_until(failed + 2)
    with fleet.ahead_of(failed + 6, "two-taints", "wildcard", "relapses", "undated", "dedicated"):
        fleet.reprieve("set", "-l", "!skip", "--evict-after", "11", "--yes")
    fleet.recover("relapses")
    in_time(failed + 10.5, "the recovery")
    failed_again = fleet.fail("relapses")

    assert fleet.seconds("dedicated", OTHER) is None
    assert fleet.seconds("relapses") == fleet.seconds("relapses", UNREACHABLE) == 11
    fleet.assert_evicted_at(failed + 6, "untouched")
    fleet.assert_evicted_at(failed + 11, "two-taints", "wildcard", "dedicated")
    fleet.assert_evicted_at(failed + 2 + 11, "undated")
    fleet.assert_evicted_at(failed_again + 11, "relapses")


def test_a_deadline_that_has_passed_is_said_plainly_and_then_evicts(fleet):
    pods = fleet.add_many("web", 2, tolerations=[toleration(OUTAGE, 3600)])
    sleep_until(fleet.fail(*pods) + 1)
    before = fleet.versions()

    declined = fleet.reprieve("set", "--evict-after", "1", stdin="n\n", check=False)
    assert "passed for 2 pods, which will be EVICTED NOW" in declined.stdout
    assert (declined.returncode, fleet.versions()) == (1, before)

    agreed = time.time()
    fleet.reprieve("set", "--evict-after", "1", stdin="y\n")
    fleet.assert_evicted_at(agreed, *pods)


def test_from_now_never_and_a_repeat(fleet):
    fleet.add("later", tolerations=[toleration(OUTAGE, 3600)])
    fleet.add("never", tolerations=[toleration(OUTAGE, 4)])
    fleet.add("twice", tolerations=[toleration(OUTAGE, 3600)])
    failed = fleet.fail("later", "never", "twice")
    with fleet.ahead_of(failed + 4, "never"):
        fleet.reprieve("set", "never", "--evict-after", "never")
    fleet.reprieve("set", "twice", "--evict-after", "2h")
    version = fleet.versions()["twice"]

    again = fleet.reprieve("set", "twice", "--evict-after", "2h")
    asked = int(time.time())
    fleet.reprieve("set", "later", "--evict-after", "3", "--from", "now")

    assert again.stdout == "0 pods changed, 1 already as asked.\n"
    assert fleet.versions()["twice"] == version
    fleet.assert_evicted_at(asked + 3, "later")
    fleet.assert_stay_past(failed + 4, "never")


def test_a_user_without_the_rights_to_finish_is_stopped_before_the_first_step(fleet, serve):
    serve(outage_policy(600, max="1h"))
    fleet.fail(fleet.add("web"))
    before = fleet.versions()
    rights = fleet.cluster.grant("alice", ["get", "list", "patch"], "pods")
    rights += fleet.cluster.grant("alice", ["get", "list"], "nodes")

    def try_set():
        return fleet.reprieve("set", "web", "--evict-after", "2h", user="alice", check=False)

    try:
        assert "needs to watch Events" in try_set().stdout
        rights += fleet.cluster.grant("alice", ["list", "watch"], "events")
        refused = try_set()
        assert "[out-of-bounds]" in refused.stdout
        assert (refused.returncode, fleet.versions()) == (1, before)

        rights += fleet.cluster.grant("bob", ["get", "list", "watch", "patch", "reprieve"], "*")
        allowed = fleet.reprieve("set", "web", "--evict-after", "2h", user="bob")
        assert "Allowed by your RBAC verb reprieve" in allowed.stderr
        assert (fleet.seconds("web"), fleet.phase("web")) == (7200, None)
    finally:
        for right in rights:
            fleet.api.delete(right)
