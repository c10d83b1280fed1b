"""From the recommended install back to Kubernetes alone: by `mode: audit`, and by Helm."""

import pytest

from harness import UNREACHABLE, pod, toleration, toleration_seconds, wait_until
from harness.guarded import guarded_release, leader_of, stop_replicas
from harness.spares import SILENT, App, small_zones
from harness.zones import Zones

POLICY = {
    "defaults": {"evictAfter": "20m", "max": "1h", "replaceAfter": "4s"},
    "checks": {"out-of-bounds": "clamp"},
}
VALUES = {"guard": {"enabled": True, "fencing": True}, "reconcile": {"enabled": True}}


@pytest.fixture(scope="module")
def cluster():
    """Kubernetes marks no node, so a silent one has Reprieve's taint alone."""
    with Zones(["--node-monitor-grace-period=1h"], nodes=small_zones()) as zones:
        yield zones


@pytest.fixture
def release(cluster):
    with guarded_release(cluster, VALUES | {"policy": POLICY}, replicas=1) as installed:
        leader_of(installed)
        yield installed


@pytest.fixture
def app(cluster, release, ns):
    """One of its two pods is set aside."""
    with cluster.placing_by_hand():
        made = App(cluster, ns).create(["a-0", "b-0"])
    cluster.kubelets.silence(["a-0"])
    made.wait_aside(made.first_on(["a-0"]))
    made.wait_spares(1)
    assert SILENT in cluster.taints("a-0", "NoSchedule")
    yield made
    cluster.kubelets.report(["a-0"])
    cluster.api.delete(made.path)


def seconds(cluster, made):
    return toleration_seconds(cluster.api.get(made), UNREACHABLE)


def wait_status(cluster, text):
    def says_it():
        return text in cluster.reprieve("status", check=False).stdout

    wait_until(says_it, f"status to say {text}", 60, 1)


def test_audit_mode_gives_all_back_but_what_people_did(cluster, release, app, ns):
    api = cluster.api
    own = [toleration(UNREACHABLE, 7200)]
    plain, clamped = api.create(pod("plain", ns)), api.create(pod("own", ns, tolerations=own))
    held, timed = api.create(pod("held", ns)), api.create(pod("timed", ns))
    cluster.reprieve("hold", "-n", ns, "held", "--yes")
    cluster.reprieve("set", "-n", ns, "timed", "--evict-after=30m", "--yes")
    assert [seconds(cluster, each) for each in (plain, clamped)] == [1200, 3600]

    still = {"name": "still", "match": {"ownerKinds": ["Job"]}, "mode": "enforce"}
    release.upgrade({"policy": POLICY | {"mode": "audit", "rules": [still]}})
    wait_status(cluster, "not yet: rule still is still in force")
    release.upgrade({"policy": POLICY | {"mode": "audit"}})
    cluster.kubelets.report(["a-0"])
    wait_status(cluster, "it is safe to uninstall")

    times = [seconds(cluster, each) for each in (plain, clamped, held, timed)]
    assert times == [300, 7200, None, 1800]
    assert app.wait_at_rest(2) == app.first.keys()
    assert {toleration_seconds(each, UNREACHABLE) for each in app.pods().values()} == {300}
    wait_until(lambda: not cluster.taints("a-0", "NoSchedule"), "the taint to go")


@pytest.mark.parametrize("removed", ["all", "guard"])
def test_helm_leaves_no_pod_aside_and_no_taint(cluster, release, app, removed):
    stop_replicas(release)
    release.runs_jobs = True
    if removed == "all":
        release.uninstall()
    else:
        release.upgrade({"guard": {"enabled": False}, "policy": {"defaults": {"evictAfter": 1200}}})
    release.runs_jobs = False

    assert release.jobs[-1].returncode == 0, release.jobs[-1].stdout
    assert app.aside() == set()
    assert SILENT not in cluster.taints("a-0", "NoSchedule")
    app.wait_at_rest(2)
    times = {toleration_seconds(each, UNREACHABLE) for each in app.pods().values()}
    assert times == {300 if removed == "all" else 1200}
    kinds = "clusterrole,clusterrolebinding,validatingadmissionpolicy"
    assert "leave" not in cluster.kubectl("get", kinds, "-o", "name").stdout
