"""Each kind of outage, with the real controllers, while other things happen to the workloads."""

import time
from types import SimpleNamespace

import pytest

from harness import UNREACHABLE, wait_until
from harness.guarded import guarded_release, leader_of
from harness.kubelets import is_terminating
from harness.spares import COST, HASH, SILENT, App, small_zones
from harness.zones import Zones, budget

EVICT_AFTER, FLAP_WINDOW = 75, 45
POLICY = {
    "defaults": {"replaceAfter": "4s", "evictAfter": "1h"},
    "rules": [
        {"name": "dead", "match": {"namespaces": ["dead-*"]}, "evictAfter": EVICT_AFTER},
        {"name": "flap", "match": {"namespaces": ["flap-*"]}, "countFlapsWithin": FLAP_WINDOW},
    ],
}
HEALTHY = ["c-0", "c-1"]
# The nodes that fail, and those of them that have a pod of each workload.
OUTAGES = {
    "blip": (["b-0"], ["b-0"]),
    "flap": (["b-1"], ["b-1"]),
    "zone": (["a-0", "a-1", "a-2", "a-3"], ["a-0", "a-1"]),
    "dead": (["b-2"], ["b-2"]),
}
CASES = ["plain", "rollout", "down", "zero", "autoscaler", "drain", "quota", "deleted", "pause"]


@pytest.fixture(scope="module")
def cluster():
    more = ["garbagecollector", "resourcequota"]
    owners = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
    with Zones(nodes=small_zones(), more_controllers=more, api_server_flags=[owners]) as zones:
        yield zones


@pytest.fixture(scope="module")
def release(cluster):
    values = {"guard": {"enabled": True, "fencing": True}, "policy": POLICY}
    with guarded_release(cluster, values, replicas=1) as installed:
        leader_of(installed)
        yield installed


def limit_pods(app):
    quota = {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "pods", "namespace": app.ns},
        "spec": {"hard": {"pods": len(app.first)}},
    }
    app.cluster.api.create(quota)
    wait_until(lambda: app.cluster.api.get(quota).get("status", {}).get("used"), "the quota", 60)


def set_up(cluster, kind):
    with cluster.placing_by_hand():
        places = OUTAGES[kind][1] + HEALTHY
        apps = {case: App(cluster, f"{kind}-{case}").create(places) for case in CASES}
    limit_pods(apps["quota"])
    one_at_a_time = budget("web", apps["drain"].ns, "web", 0)
    one_at_a_time["spec"] = {"maxUnavailable": 1, "selector": one_at_a_time["spec"]["selector"]}
    cluster.api.create(one_at_a_time)
    cluster.reprieve("pause", "-n", apps["pause"].ns, "deployment/web", "--name", kind)
    return SimpleNamespace(**apps)


def fail(cluster, apps, nodes):
    cluster.kubelets.silence(nodes)
    for case, app in vars(apps).items():
        app.wait_aside(app.first_on(nodes))
        app.wait_spares(0 if case == "quota" else len(app.first_on(nodes)))
    for name in nodes:
        cluster.wait_tainted(name, UNREACHABLE)


def disturb(cluster, apps, nodes):
    size = len(apps.plain.first)
    newer = {"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}
    cluster.api.patch(apps.rollout.path, newer)
    apps.down.scale(size - 1)
    apps.zero.scale(0)
    for replicas in (size + 2, size + 1):
        apps.autoscaler.scale(replicas)
    cluster.api.delete(apps.deleted.path)
    # With no --force, it would refuse a pod that has no controller.
    chosen = f"--pod-selector=drained={apps.drain.ns}"
    for name in apps.drain.aside():
        cluster.kubectl("label", "pod", "-n", apps.drain.ns, name, f"drained={apps.drain.ns}")
    cluster.kubectl("drain", *nodes, chosen, "--skip-wait-for-delete-timeout=1")
    cluster.kubectl("uncordon", *nodes)


def check_what_needs_no_node(apps, nodes):
    size = len(apps.plain.first)
    assert apps.rollout.wait_at_rest(size).isdisjoint(apps.rollout.first)
    assert apps.zero.wait_at_rest(0) == apps.deleted.wait_at_rest(0) == set()
    stayed = apps.drain.wait_at_rest(size) & apps.drain.first.keys()
    assert stayed == apps.drain.first_on(HEALTHY)
    assert apps.drain.events("UnmanagedPods") == set()
    for app in (apps.plain, apps.down, apps.autoscaler, apps.quota, apps.pause):
        assert app.aside() == app.first_on(nodes)
        assert app.first.keys() <= app.pods().keys()


def crash_leader(release):
    leader_of(release).process.kill()
    release.start_replicas()


def check_after_return(apps):
    size = len(apps.plain.first)
    for app in (apps.plain, apps.quota, apps.pause):
        assert app.wait_at_rest(size) == app.first.keys()
    assert apps.autoscaler.wait_at_rest(size + 1) > apps.autoscaler.first.keys()
    assert apps.down.first_on(HEALTHY) <= apps.down.wait_at_rest(size - 1) < apps.down.first.keys()
    for pod in apps.plain.pods().values():
        [owner] = pod["metadata"]["ownerReferences"]
        assert (owner["kind"], owner["name"]) == (
            "ReplicaSet",
            f"web-{pod['metadata']['labels'][HASH]}",
        )
        assert pod["metadata"]["annotations"].keys() == {"reprieve/state"}


def clean_up(cluster, apps, nodes):
    for app in vars(apps).values():
        cluster.api.delete(app.path)
    assert [name for name in nodes if SILENT in cluster.taints(name, "NoSchedule")] == []
    # No workload ever had more than twice the most replicas that it was given.
    running, most = set(), 2 * len(apps.plain.first)
    for version in cluster.kubelets.versions.copy():
        metadata = version.pod["metadata"]
        key = (metadata["namespace"], metadata["uid"])
        (running.discard if is_terminating(version.pod) else running.add)(key)
        if key[0] in {app.ns for app in vars(apps).values()}:
            assert sum(ns == key[0] for ns, _ in running) <= most


@pytest.mark.parametrize("kind", ["blip", "zone"])
def test_when_the_nodes_return_the_same_pods_run(cluster, release, kind):
    apps, nodes = set_up(cluster, kind), OUTAGES[kind][0]
    fail(cluster, apps, nodes)
    disturb(cluster, apps, nodes)
    check_what_needs_no_node(apps, nodes)
    crash_leader(release)
    cluster.kubelets.report(nodes)
    check_after_return(apps)
    clean_up(cluster, apps, nodes)


def test_a_flapping_node_keeps_its_spares_until_it_has_been_well(cluster, release):
    apps, nodes = set_up(cluster, "flap"), OUTAGES["flap"][0]
    fail(cluster, apps, nodes)
    cluster.kubelets.report(nodes)
    for app in vars(apps).values():
        assert app.wait_at_rest(3) == app.first.keys()

    fail(cluster, apps, nodes)
    spares = apps.plain.spares()
    disturb(cluster, apps, nodes)
    check_what_needs_no_node(apps, nodes)
    crash_leader(release)
    returned = time.time()
    cluster.kubelets.report(nodes)
    check_after_return(apps)
    assert cluster.wait_evicted(apps.plain.ns, spares)[0] >= returned + FLAP_WINDOW - 1
    clean_up(cluster, apps, nodes)


def test_on_a_dead_node_the_spare_becomes_the_replacement(cluster, release):
    apps, nodes = set_up(cluster, "dead"), OUTAGES["dead"][0]
    fail(cluster, apps, nodes)
    due = cluster.wait_tainted(nodes[0], UNREACHABLE) + EVICT_AFTER
    spares = apps.plain.spares()
    disturb(cluster, apps, nodes)
    check_what_needs_no_node(apps, nodes)
    crash_leader(release)

    for app in (apps.plain, apps.down, apps.autoscaler, apps.quota):
        assert cluster.wait_evicted(app.ns, app.first_on(nodes), 120)[0] >= due
    assert apps.plain.wait_at_rest(3) == apps.plain.first_on(HEALTHY) | spares
    assert all(COST not in each["metadata"]["annotations"] for each in apps.plain.pods().values())
    assert apps.down.wait_at_rest(2) == apps.down.first_on(HEALTHY)
    assert apps.autoscaler.wait_at_rest(4) > apps.autoscaler.first_on(HEALTHY)

    paused = apps.pause.first_on(nodes)
    wait_until(lambda: apps.pause.events("EvictionRefused") == paused, "the refusal", 60, 0.5)
    assert apps.pause.aside() == paused
    cluster.reprieve("resume", "dead", "--yes")
    assert apps.pause.wait_at_rest(3).isdisjoint(paused)
    clean_up(cluster, apps, nodes)
