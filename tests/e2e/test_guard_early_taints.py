"""`taintUpTo` keeps no taint on when the failure is larger than it looked.

There is no controller manager. The tests mark nodes as it would, and so choose how far it has got.
"""

import contextlib
import http.client
import json
import threading
import time

import pytest

from harness import ControlPlane, node, wait_until
from harness.front import Front, Reply, forward
from harness.guarded import NODE_LEASES, change_leader, guarded_release, leader_of, stop_replicas
from harness.objects import stamp
from harness.waiting import repeating

VALUES = {"guard": {"enabled": True, "fencing": True}, "policy": {"guard": {"taintUpTo": "50%"}}}


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controller_manager=False) as plane:
        yield plane


@pytest.fixture(scope="module")
def release(cluster):
    with guarded_release(cluster, VALUES, replicas=1) as installed:
        yield installed


def leaders_lease(release):
    return f"/apis/coordination.k8s.io/v1/namespaces/{release.namespace}/leases/{release.name}"


@pytest.fixture
def nodes(release, site):
    stop_replicas(release)
    site.api.delete(leaders_lease(release))  # It may say that the next leader is to hold back.
    names = [site.add_node() for _ in range(5)]
    for name in names:
        site.set_ready(name, "True")
        site.api.request("POST", NODE_LEASES, {"metadata": {"name": name}}).checked()
    site.add_pod("web", names[0], tolerations=[])
    return names


def renewing(site, names):
    def renew(count):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for name in names:
                site.api.try_patch(f"{NODE_LEASES}/{name}", {"spec": {"leaseTransitions": count}})

    return repeating(renew, 2)


def is_tainted(site, name):
    return "taints" in site.api.get(node(name))["spec"]


def assert_holds_back(site, leader, name, counted):
    def is_told():
        return any(each.get("down") == counted for each in leader.logs())

    wait_until(is_told, "the leader to hold back", 90, 0.5)
    time.sleep(2)
    assert not is_tainted(site, name)
    assert leader.metrics().total("reprieve_nodes_tainted_total") == 0


def test_nodes_whose_leases_have_stopped_count_as_down(release, site, nodes):
    leader = change_leader(release)
    with renewing(site, nodes[3:]):
        site.set_ready(nodes[0], "Unknown")
        assert_holds_back(site, leader, nodes[0], "3 of 5")


def test_a_watch_that_lags_unnoticed_hides_no_failure(cluster, release, site, nodes):
    def answer(request):
        reply = forward(cluster.api, request)
        if request.path != "/api/v1/nodes" or "watch" not in request.query:
            return reply
        return Reply((piece for piece in reply.body if not frozen.is_set()), reply.status)

    frozen = threading.Event()
    with contextlib.ExitStack() as stack:
        front = stack.enter_context(Front(cluster.folder, cluster.authority, answer))
        stack.callback(stop_replicas, release)
        stack.enter_context(renewing(site, nodes[1:]))
        kubeconfig = front.kubeconfig({"tokenFile": str(release.token_file)})
        leader = change_leader(release, "--kubeconfig", str(kubeconfig))
        site.set_ready(nodes[0], "Unknown")
        wait_until(lambda: site.outages(nodes[0]), "the leader to see the failure")

        frozen.set()
        for name in nodes[1:4]:
            site.set_ready(name, "False")  # Their kubelets are alive.
        assert_holds_back(site, leader, nodes[0], "4 of 5")


def test_a_leader_that_follows_a_long_time_without_one_waits(release, site, nodes):
    change_leader(release)
    stop_replicas(release)
    long_ago = stamp(time.time() - 120).replace("Z", ".000000Z")
    site.api.patch(leaders_lease(release), {"spec": {"renewTime": long_ago}})
    with renewing(site, nodes[1:]):
        site.set_ready(nodes[0], "Unknown")
        assert_holds_back(site, change_leader(release), nodes[0], "1 of 5")


def test_after_the_api_server_was_away_the_next_leader_holds_back_too(
    cluster, release, site, nodes
):
    change_leader(release)
    with renewing(site, nodes[1:]):
        cluster.stop_api_server()
        time.sleep(65)
        cluster.start_api_server()
        site.set_ready(nodes[0], "Unknown")
        assert_holds_back(site, leader_of(release), nodes[0], "1 of 5")

        leader = change_leader(release)
        time.sleep(25)  # By now it would have tainted the node.
        assert_holds_back(site, leader, nodes[0], "1 of 5")


def test_the_early_taints_come_off_when_more_nodes_follow(release, site, nodes):
    change_leader(release)
    with renewing(site, nodes[3:]):
        with renewing(site, nodes[1:3]):
            site.set_ready(nodes[0], "Unknown")
            wait_until(lambda: is_tainted(site, nodes[0]), "the early taint", 60, 0.5)
        wait_until(lambda: not is_tainted(site, nodes[0]), "it to come off", 60, 0.5)


def test_nodes_that_keep_no_lease_count_as_up(release, site, nodes):
    for _ in range(6):
        site.set_ready(site.add_node(), "True")
    change_leader(release)
    with renewing(site, nodes[3:]):
        for name in nodes[:3]:
            site.set_ready(name, "Unknown")
        report = json.loads(site.plugin("schedule", "-A", "-o", "json").stdout)
        assert [each["name"] for each in report["evictions"]] == ["web"]
        wait_until(lambda: all(is_tainted(site, name) for name in nodes[:3]), "taints", 60, 0.5)
        notes = site.api.get(leaders_lease(release))["metadata"]["annotations"]
    assert (notes["reprieve/nodes-down"], notes["reprieve/nodes-counted"]) == ("3", "11")
