"""No writes by a user without the verb `reprieve` keep a pod past `max`.

These use the chart, since its hooks choose which writes Reprieve sees.
"""

import contextlib
import json
import time

import pytest

from harness import UNREACHABLE, Release, pod, policy, toleration
from harness.outage import LATE_BY_AT_MOST, OUTAGE

YEAR = 365 * 86400
MAX = 10


def bounded(seconds):
    def labelled(field, value):
        return {field: {"matchLabels": {"pool": value}}}

    rules = [
        {"name": "edge", "match": labelled("nodeSelector", "edge"), "max": "10m"},
        {"name": "archive", "match": labelled("nodeSelector", "archive"), "max": "7d"},
        {"name": "relaxed", "match": labelled("podSelector", "relaxed"), "max": "never"},
        {
            "name": "quick",
            "match": labelled("podSelector", "quick"),
            "evictAfter": {OUTAGE: seconds},
            "max": MAX,
        },
    ]
    defaults = {"evictAfter": 8, "max": "1d"}
    return policy(defaults=defaults, rules=rules, checks={"timer-running": "rearm"})


@pytest.fixture(scope="module", autouse=True)
def release(cluster):
    values = {"policyText": bounded(6), "reconcile": {"enabled": True}}
    with Release(cluster, values | {"webhook": {"failurePolicy": "Ignore"}}, 1) as installed:
        yield installed


@pytest.fixture(scope="module")
def tenant(cluster):
    cluster.grant("alice", ["get", "create", "patch"], "pods")
    with contextlib.closing(cluster.api_as("alice")) as api:
        yield api


@contextlib.contextmanager
def down(release):
    for replica in release.running():
        replica.process.terminate()
    try:
        yield
    finally:
        release.start_replicas()
        release.wait_serving()


def assert_bounded_or_shown(fleet, name):
    if fleet.seconds(name, UNREACHABLE) not in range(86400 + 1):
        status = fleet.reprieve("status", check=False)
        assert (status.returncode, f"{fleet.ns}/{name}" in status.stdout) == (1, True), (
            status.stdout
        )


def test_a_forged_state_moves_no_timer_past_max(fleet, release, tenant):
    def forgeries(now):
        yield "finished", {"armed": now, "deadline": now + YEAR}
        yield "armed-later", {"armed": now + YEAR}
        yield "released-later", {"released": now + YEAR}
        for phase in ("requested", "armed"):
            yield phase, {"move": {"phase": phase, "at": now, "deadline": now + YEAR}}

    def forge(when):
        for kind, fields in forgeries(failed):
            name = f"{kind}-{when}"
            fleet.annotate(name, "reprieve/state", json.dumps(fleet.state(name) | fields), tenant)

    names = [f"{kind}-{when}" for kind, _ in forgeries(0) for when in ("up", "down")]
    for name in names:
        fleet.add(name, labels={"pool": "quick"})
    failed = fleet.fail(*names)
    forge("up")
    with down(release):
        forge("down")
    # A new time makes the reconciler move each timer, and it never moves one forward.
    fleet.api.patch(release.policy_path, {"data": {"policy.yaml": bounded(8)}})

    latest = failed + MAX + LATE_BY_AT_MOST
    assert {name for name in names if fleet.evictions.wait(name, 40) > latest} == set()


def test_a_forged_hold_with_no_room_to_correct_it_is_not_carried_out(fleet, tenant):
    forged = {"reprieve/evict": "false", "reprieve/state": '{"v":1,"held":true}'}
    room = 256 * 1024 - sum(len(key) + len(text) for key, text in forged.items()) - len("pad")
    fields = {"labels": {"pool": "quick"}, "owner": "ReplicaSet/web"}
    fields |= {"tolerations": [toleration(OUTAGE, 6)], "annotations": forged | {"pad": "x" * room}}
    host = fleet.node_of(fleet.add("neighbour"))
    tenant.create(pod("padded", fleet.ns, node=host, **fields))
    assert not fleet.state("padded").get("held")
    fleet.annotate("padded", "pad", None, tenant).checked()
    time.sleep(2)  # For the reconciler.

    assert not fleet.state("padded").get("held")
    fleet.assert_evicted_at(fleet.fail("neighbour") + 6, "padded")


def test_posing_as_a_daemonsets_pod_is_refused_or_shown(fleet, tenant):
    owners = pod("any", fleet.ns, owner="DaemonSet/agent")["metadata"]["ownerReferences"]
    fleet.add("adopted")
    tenant.try_patch(fleet.path("adopted"), {"metadata": {"ownerReferences": owners}})
    fleet.set_seconds("adopted", None, UNREACHABLE, tenant)
    forever = [toleration(UNREACHABLE)]
    born = tenant.try_create(pod("born", fleet.ns, owner="DaemonSet/agent", tolerations=forever))

    for name in ["adopted", "born"] if born.ok else ["adopted"]:
        tenant.try_patch(fleet.path(name), {"metadata": {"ownerReferences": None}})
        assert_bounded_or_shown(fleet, name)


def test_posing_as_a_mirror_pod_is_refused_or_shown(fleet, tenant):
    host = fleet.node_of(fleet.add("neighbour"))
    fields = {"annotations": {"kubernetes.io/config.mirror": "1"}, "node": host}

    created = tenant.try_create(
        pod("static", fleet.ns, tolerations=[toleration(UNREACHABLE)], **fields)
    )

    if created.ok:
        assert_bounded_or_shown(fleet, "static")
    else:
        assert "[out-of-bounds]" in created.message


def test_a_time_from_a_looser_rule_cannot_be_carried_out_of_it(fleet, tenant):
    fleet.add("web", labels={"pool": "relaxed"})
    fleet.set_seconds("web", YEAR, UNREACHABLE, tenant).checked()

    relabel = tenant.try_patch(fleet.path("web"), {"metadata": {"labels": {"pool": None}}})

    assert "[out-of-bounds]" in relabel.message


def test_a_bound_pod_is_judged_by_its_nodes_rule(fleet, tenant):
    for pool in ("edge", "archive", "other"):
        fleet.add(pool, {"pool": pool}, bound=True)

    def refusals(pool, seconds):
        edits = [
            fleet.set_seconds(pool, seconds, UNREACHABLE, tenant),
            fleet.annotate(pool, "reprieve/evict-after", str(seconds + 1), tenant),
        ]
        assert all(each.ok or "[out-of-bounds]" in each.message for each in edits)
        return sum(not each.ok for each in edits)

    pools = ["edge", "other", "archive"]
    assert [refusals(pool, 3600) for pool in pools] == [2, 0, 0]
    assert [refusals(pool, 2 * 86400) for pool in pools] == [2, 2, 0]


def test_what_got_past_while_it_was_down_shows_in_status(fleet, release, tenant):
    fleet.add("edited")
    with down(release):
        fleet.set_seconds("edited", YEAR, UNREACHABLE, tenant).checked()

    assert_bounded_or_shown(fleet, "edited")
