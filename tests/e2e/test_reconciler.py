"""The reconciler against the real controller, under the chart's RBAC."""

import contextlib
import json
import time

import pytest

from harness import UNREACHABLE, ControlPlane, Release, pod, policy, toleration, wait_until
from harness.moments import in_time
from harness.outage import OUTAGE, sleep_until


def outage_policy(seconds, *first_rules, **fields):
    rules = [*first_rules, {"name": "all", "evictAfter": {OUTAGE: seconds}}]
    return policy(rules=rules, **fields)


@pytest.fixture(scope="module")
def cluster():
    """Of its own, since the reconciler writes to every pod and these tests stop the API server."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def release(cluster):
    values = {"reconcile": {"enabled": True}, "webhook": {"failurePolicy": "Ignore"}}
    with Release(cluster, values) as installed:
        yield installed


def leader(release):
    def leading():
        return [each for each in release.running() if gauge(each, "reprieve_reconciler_leader")]

    [only] = wait_until(leading, "a leader", timeout=40)
    return only


def gauge(replica, name, **labels):
    return replica.metrics().total(name, **labels)


@pytest.fixture
def edit_policy(release):
    """Edits the ConfigMap, and waits until every replica has read it."""

    def loads(replica):
        return gauge(replica, "reprieve_policy_reloads_total")

    def edit(text):
        before = {replica: loads(replica) for replica in release.running()}
        unique_text = f"{text}# {time.time()}\n"
        release.cluster.api.patch(release.policy_path, {"data": {"policy.yaml": unique_text}})
        wait_until(lambda: all(loads(each) > n for each, n in before.items()), "the new policy", 40)

    leader(release)
    return edit


def wait_settled(fleet, name, seconds, key=OUTAGE):
    def settled():
        with contextlib.suppress(KeyError):
            return fleet.seconds(name, key) == seconds and not fleet.phase(name)

    wait_until(settled, f"{name} to have {seconds} s", timeout=45)


def events(fleet, name):
    fields = f"reason=Reconciled,involvedObject.name={name}"
    found = fleet.api.items(f"/api/v1/namespaces/{fleet.ns}/events?fieldSelector={fields}")
    return sorted(each["message"] for each in found)


@pytest.mark.threads
def test_an_edit_of_the_config_map_moves_running_timers(fleet, edit_policy):
    edit_policy(outage_policy(7))
    pods = fleet.add_many("web", 100)
    first, second = pods[:12], pods[12:25]

    first_failed = fleet.fail(*first)
    with fleet.ahead_of(first_failed + 7, *first):
        edit_policy(outage_policy(16))
    # The controller can see a taint before an edit of the same moment, and keep the old time.
    wait_until(lambda: all(fleet.seconds(name) == 16 for name in second), "the new time")
    sleep_until(time.time() + 2)
    second_failed = fleet.fail(*second)

    fleet.assert_evicted_at(first_failed + 16, *first)
    fleet.assert_evicted_at(second_failed + 16, *second)
    assert len(fleet.evictions.times) == 25
    assert {fleet.seconds(name) for name in pods} == {16}
    [moved] = events(fleet, first[0])
    assert moved.startswith(f"Rule all: {OUTAGE} 16s; eviction at ")
    assert events(fleet, pods[-1]) == [f"Rule all: {OUTAGE} 16s"]


def test_plain_patches_move_running_timers(fleet, edit_policy):
    edit_policy(outage_policy(9, checks={"timer-running": "rearm"}))
    pods = fleet.add_many("web", 100)
    first, second = pods[:12], pods[12:25]
    keys = [each["key"] for each in fleet.get(pods[0])["spec"]["tolerations"]]
    path = f"/spec/tolerations/{keys.index(OUTAGE)}/tolerationSeconds"
    patch = [{"op": "replace", "path": path, "value": 16}]

    first_failed = fleet.fail(*first)
    arguments = ["-n", fleet.ns, "--type=json", "-p", json.dumps(patch)]
    with fleet.ahead_of(first_failed + 9, *first):
        done = fleet.cluster.kubectl("patch", "pod", *pods[:25], *arguments)
    for name in pods[25:]:
        fleet.api.patch(fleet.path(name), patch, "json")
    second_failed = fleet.fail(*second)

    assert "the reconciler will set the new deadline" in done.stderr
    fleet.assert_evicted_at(first_failed + 16, *first)
    fleet.assert_evicted_at(second_failed + 16, *second)
    assert len(fleet.evictions.times) == 25


@pytest.mark.threads
def test_a_hold_in_the_policy_covers_every_pod_and_lifts_only_its_own(fleet, release, edit_policy):
    edit_policy(outage_policy(4))
    fleet.add("plain")
    fleet.add("own", tolerations=[toleration(OUTAGE, 5)])
    fleet.add("by-hand", annotations={"reprieve/evict": "false"})
    failed = fleet.fail("plain", "own", "by-hand")

    with fleet.ahead_of(failed + 4, "plain", "own"):
        edit_policy(outage_policy(4, hold=True))
    fleet.add("new")

    assert fleet.seconds("new") is None
    fleet.assert_stay_past(failed + 5, "plain", "own", "by-hand")
    assert gauge(leader(release), "reprieve_pods_held") == 4

    lifted = time.time()
    edit_policy(outage_policy(4))
    fleet.assert_evicted_at(lifted + 4, "plain")
    fleet.assert_evicted_at(lifted + 5, "own")
    assert (fleet.seconds("new"), fleet.seconds("by-hand")) == (4, None)
    assert events(fleet, "new") == ["Rule all: released by the policy"]


def test_a_policy_of_zero_by_mistake_evicts_nothing(fleet, release, edit_policy):
    edit_policy(outage_policy(600))
    pods = fleet.add_many("web", 4)
    fleet.add("healthy")
    fleet.fail(*pods)

    edit_policy(outage_policy("0s"))
    wait_settled(fleet, "healthy", 0)
    fleet.assert_stay_past(time.time(), *pods)
    assert {fleet.seconds(name) for name in pods} == {600}
    assert gauge(leader(release), "reprieve_pods_pending_eviction") == 4

    allowed = time.time()
    edit_policy(outage_policy("0s", reconcile={"earlierPerMinute": 12}))
    wait_until(lambda: len(fleet.evictions.times) == 2, "two evictions", timeout=30)
    assert max(fleet.evictions.times.values()) >= allowed + 60 / 12
    edit_policy(outage_policy(600))


@pytest.mark.threads
def test_it_tidies_up_and_then_writes_nothing(fleet, release, edit_policy):
    edge = {"name": "edge", "match": {"nodeSelector": {"matchLabels": {"pool": "edge"}}}}
    rules = [{**edge, "evictAfter": "1h"}]
    edit_policy(policy(mode="audit", defaults={"evictAfter": 60}, rules=rules))
    fleet.add("never-injected")
    fleet.add("host", {"pool": "edge"})
    fleet.add("own", tolerations=[toleration(UNREACHABLE, 45)])
    fleet.add("annotated", annotations={"reprieve/evict-after": "2m"})
    replica = fleet.api.create(pod("replica", release.namespace))
    audited = fleet.versions()
    time.sleep(1)
    assert fleet.versions() == audited

    edit_policy(policy(defaults={"evictAfter": 60}, rules=rules))
    fleet.api.create(pod("bound-later", fleet.ns))
    assert fleet.seconds("bound-later", UNREACHABLE) == 60
    fleet.bind("bound-later", fleet.node_of("host"))

    wanted = {"never-injected": 60, "host": 3600, "bound-later": 3600, "annotated": 120, "own": 45}
    for name, seconds in wanted.items():
        wait_settled(fleet, name, seconds, UNREACHABLE)
    wait_settled(fleet, "own", 60, "node.kubernetes.io/not-ready")
    settled = fleet.versions()
    edit_policy(policy(defaults={"evictAfter": 60}, rules=rules))
    time.sleep(2)
    assert fleet.versions() == settled
    assert fleet.api.get(replica) == replica


@pytest.mark.threads
def test_the_leader_is_killed_between_the_steps(fleet, release, edit_policy):
    """The wait for the next leader also serves a node that recovers, and an interrupted `set`."""
    edit_policy(outage_policy(8))
    pods = ["stays-down", "recovers", "relapses"]
    for name in pods:
        fleet.add(name)
    fleet.add("by-command", tolerations=[toleration(OUTAGE, 8)])
    old = leader(release)
    failed = fleet.fail(*pods, "by-command")
    sleep_until(failed + 1)

    fleet.cluster.pause_controller_manager()
    try:
        command = fleet.launch("set", "by-command", "--evict-after", "26")
        edit_policy(outage_policy(26))
        for name in [*pods, "by-command"]:
            fleet.wait_phase(name, "cancelled")
        command.kill()
        in_time(failed + 7, "the cancels")
        old.process.kill()
    finally:
        fleet.cluster.resume_controller_manager()
    fleet.recover("recovers", "relapses")
    failed_again = fleet.fail("relapses")
    release.wait_serving()

    assert fleet.seconds(fleet.add("new")) == 26
    fleet.assert_evicted_at(failed + 26, "stays-down", "by-command")
    fleet.assert_evicted_at(failed_again + 26, "relapses")
    wait_settled(fleet, "recovers", 26)
    assert gauge(leader(release), "reprieve_pods_unfinished") == 0
    assert "recovers" not in fleet.evictions.times


@pytest.mark.threads
def test_it_goes_on_after_the_api_server_restarts(fleet, release, edit_policy):
    edit_policy(outage_policy(600))
    fleet.add("deleted")
    fleet.fail(fleet.add("web"))
    edit_policy(outage_policy(1200))
    fleet.wait_phase("web", "cancelled")

    fleet.cluster.restart_api_server()
    fleet.api.delete(fleet.path("deleted"))
    fleet.cluster.restart_controller_manager()  # Its own watches may back off for a minute.
    wait_settled(fleet, "web", 1200)
    asked = time.time()
    edit_policy(outage_policy(0, reconcile={"earlierPerMinute": 600}))

    fleet.assert_evicted_at(asked, "web")
    wait_until(lambda: gauge(leader(release), "reprieve_pods_pending_eviction") == 0, "the count")
