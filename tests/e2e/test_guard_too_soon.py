"""What others write on a node cannot make the guard delete a pod before its time."""

import contextlib
import http.client
import time

import pytest

from harness import NOT_READY, UNREACHABLE, taint, toleration, wait_until
from harness.guarded import NODE_LEASES, guarded_release, leader_of, new_site, stop_replicas
from harness.moments import in_time
from harness.objects import stamp
from harness.outage import OUTAGE, sleep_until
from harness.waiting import repeating

SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"
FENCE = "node.kubernetes.io/out-of-service"
LEASE_SECONDS = 6
VALUES = {
    "guard": {"enabled": True, "fencing": True},
    "policy": {
        "defaults": {"forceDeleteAfter": 1},
        "guard": {"fenceOn": [SHUTDOWN]},
    },
}


def test_an_install_in_audit_mode_deletes_nothing(cluster, site):
    seconds = 20
    site.set_ready(site.add_node(), "True")  # With every node down, no pod would go anyway.
    silent, by_hand = site.add_node(), site.add_node()
    with new_site(cluster, "exempt") as exempt:
        for each in (site, exempt):
            each.add_pod("silent", silent, tolerations=[toleration(UNREACHABLE, seconds)])
            each.add_pod("by-hand", by_hand, seconds)
        cluster.stop_controller_manager()
        site.set_ready(silent, "Unknown")
        site.api.set_taints(silent, taint(UNREACHABLE, added=time.time()))
        sleep_until(site.fail(by_hand) + seconds + 2)
        new_timers_fire = time.time() + seconds
        cluster.start_controller_manager()

        audit = {"mode": "audit", "exemptNamespaces": ["exempt-*"]}
        with guarded_release(cluster, {"policy": audit}, replicas=1) as release:
            leader = leader_of(release)
            in_time(new_timers_fire - 5, "the install")
            for each in (site, exempt):
                each.wait_gone(["silent", "by-hand"], 60)
                assert min(each.evictions.times.values()) >= new_timers_fire
            assert leader.metrics().total("reprieve_pods_evicted_total") == 0


@pytest.fixture(scope="module")
def release(cluster):
    with guarded_release(cluster, VALUES, replicas=1) as installed:
        leader_of(installed)
        yield installed


def test_an_old_time_added_takes_nothing_from_a_pods_time(release, site):
    seconds, node = 12, site.add_node()
    site.add_pod("web", node, seconds)
    long_ago = time.time() - 3600
    site.api.set_taints(node, taint(OUTAGE, effect="NoSchedule", added=long_ago))
    time.sleep(seconds)  # Or the pod's own age would protect it.

    edited = time.time()
    site.api.set_taints(node, taint(OUTAGE, added=long_ago))
    stop_replicas(release)
    site.api.delete("/apis/eviction.reprieve/v1/outages")  # The next leader knows nothing.
    release.start_replicas(1)
    leader_of(release)
    in_time(edited + seconds - 4, "the new leader")

    assert site.evictions.wait("web") >= edited + seconds


def kubelets_with_slow_clocks(api, nodes, seconds=LEASE_SECONDS):
    """Inside a `with` block they renew their Leases, with dates from a minute ago."""

    def renewal():
        renewed = stamp(time.time() - 60).replace("Z", ".000000Z")
        return {"spec": {"leaseDurationSeconds": seconds, "renewTime": renewed}}

    def renew(_):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for name in nodes:
                api.try_patch(f"{NODE_LEASES}/{name}", renewal())

    for name in nodes:
        api.try_create(
            {
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": name, "namespace": "kube-node-lease"},
                **renewal(),
            }
        )
    return repeating(renew, 1)


def is_fenced(site, name):
    return FENCE in (
        each["key"] for each in site.api.get(f"/api/v1/nodes/{name}")["spec"]["taints"]
    )


def test_a_kubelet_with_a_slow_clock_is_alive_while_its_lease_changes(release, site):
    site.set_ready(site.add_node(), "True")
    not_ready, silent = site.add_node(), site.add_node()

    def stuck_pods():
        return site.api.items(f"{site.pods}?fieldSelector=metadata.name=stuck")

    site.add_pod("stuck", silent, terminationGracePeriodSeconds=1)
    with kubelets_with_slow_clocks(site.api, [not_ready, silent]):
        site.set_ready(not_ready, "False")
        site.set_ready(silent, "Unknown")
        site.api.set_taints(not_ready, taint(SHUTDOWN, effect="NoSchedule"))
        site.api.set_taints(silent, taint(UNREACHABLE, added=time.time()))
        site.api.request("DELETE", f"{site.pods}/stuck").checked()

        refused = site.cluster.reprieve("fence", not_ready, "--yes", check=False)
        assert (refused.returncode, "still renews its Lease" in refused.stdout) == (1, True)
        time.sleep(LEASE_SECONDS + 2)
        assert not is_fenced(site, not_ready)
        assert stuck_pods()

    wait_until(lambda: is_fenced(site, not_ready), "the fence, once the Lease has lapsed", 40)
    wait_until(lambda: not stuck_pods(), "the force delete, once the Lease has lapsed", 80)


def test_time_in_which_the_api_server_was_away_is_no_silence(cluster, release, site):
    site.set_ready(site.add_node(), "True")
    seconds, booted = 20, site.add_node()
    site.add_pod("db", booted, tolerations=[toleration(NOT_READY, 3600)])
    with kubelets_with_slow_clocks(site.api, [booted], seconds):
        site.set_ready(booted, "False")
        site.api.set_taints(booted, taint(SHUTDOWN, effect="NoSchedule"))
        time.sleep(2)
        cluster.stop_api_server()
    time.sleep(seconds + 5)
    stop_replicas(release)
    cluster.start_api_server()
    release.start_replicas(1)
    leader_of(release)  # Which finds a Lease that was last written long ago.
    time.sleep(3)
    with kubelets_with_slow_clocks(site.api, [booted], seconds):
        time.sleep(3)
        assert (is_fenced(site, booted), site.gone()) == (False, set())
