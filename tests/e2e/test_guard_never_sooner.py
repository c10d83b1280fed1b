"""Whatever the leader missed or was told wrongly, no pod goes before Kubernetes' own timer."""

import time

import pytest

from harness import ControlPlane, taint, toleration, wait_until
from harness.guarded import guarded_release, leader_of, new_site, stop_replicas
from harness.moments import in_time
from harness.outage import OUTAGE, sleep_until

OTHER = "example.com/other"


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
def release(cluster):
    with guarded_release(cluster, replicas=1) as installed:
        yield installed


def lead_again(release):
    release.start_replicas(1)
    leader_of(release)


def test_an_edit_that_no_replica_saw_counts_from_the_edit(release, site):
    seconds, node = 20, site.add_node()
    site.add_pod("web", node, None)
    stop_replicas(release)
    sleep_until(site.fail(node) + seconds)
    edited = time.time()
    edit = {"op": "add", "path": "/spec/tolerations/0/tolerationSeconds", "value": seconds}
    site.api.patch(f"{site.pods}/web", [edit], "json")
    lead_again(release)

    assert site.evictions.wait("web", 40) >= edited + seconds


def test_a_timer_outlives_its_taint_between_two_leaders(release, site):
    seconds, node = 30, site.add_node()
    site.add_pod("web", node, tolerations=[toleration(OUTAGE, seconds), toleration(OTHER, 2)])
    stop_replicas(release)
    tainted = site.fail(node)
    time.sleep(2)
    short = taint(OTHER, added=time.time())
    site.api.set_taints(node, taint(OUTAGE, added=tainted), short)
    site.api.set_taints(node, short)
    lead_again(release)
    in_time(tainted + seconds - 8, "the new leader")

    assert site.evictions.wait("web", 50) >= tainted + seconds


def test_a_taint_that_comes_back_with_etcd_gives_the_pod_its_whole_time(cluster, release):
    seconds = 25
    with new_site(cluster) as site:
        leader_of(release)
        node = site.add_node()
        site.add_pod("web", node, seconds)
        tainted = site.fail(node)
        wait_until(lambda: site.outages(node), "its Outage")
        snapshot = cluster.snapshot_etcd()
        site.recover(node)
        in_time(tainted + seconds - 2, "the recovery")
        sleep_until(tainted + seconds)

        stop_replicas(release)
        cluster.stop_controller_manager()
        cluster.restore_etcd(snapshot)
        restored = time.time()
        cluster.start_controller_manager()
        lead_again(release)
        in_time(restored + seconds - 5, "the new leader")

        assert site.evictions.wait("web", 60) >= restored + seconds
