"""`taintUpTo` writes no taint when the failure is larger than it looks.

There is no controller manager. The tests mark nodes as it would, and so choose how far it has got.
"""

import contextlib
import threading
import time

import pytest

from harness import ControlPlane, node, wait_until
from harness.front import Front, Reply, forward
from harness.guarded import change_leader, guarded_release, stop_replicas
from harness.objects import stamp
from harness.waiting import repeating

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
VALUES = {"guard": {"enabled": True, "fencing": True}, "policy": {"guard": {"taintUpTo": "50%"}}}


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controller_manager=False) as plane:
        yield plane


@pytest.fixture(scope="module")
def release(cluster):
    with guarded_release(cluster, VALUES, replicas=1) as installed:
        yield installed


@pytest.fixture
def nodes(release, site):
    names = [site.add_node() for _ in range(5)]
    for name in names:
        site.set_ready(name, "True")
        site.api.request("POST", LEASES, {"metadata": {"name": name}}).checked()
    site.add_pod("web", names[0], tolerations=[])
    return names


def renewing(site, names):
    def renew(count):
        for name in names:
            site.api.patch(f"{LEASES}/{name}", {"spec": {"leaseTransitions": count}})

    return repeating(renew, 2)


def assert_holds_back(site, leader, name, counted):
    def is_told():
        return any(each.get("down") == counted for each in leader.logs())

    wait_until(is_told, "the leader to hold back", 90, 0.5)
    time.sleep(2)
    assert "taints" not in site.api.get(node(name))["spec"]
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
        wait_until(lambda: any(each.path == LEASES for each in front.requests), "the Leases' list")

        frozen.set()
        for name in nodes[1:4]:
            site.set_ready(name, "False")  # Their kubelets are alive.
        assert_holds_back(site, leader, nodes[0], "4 of 5")


def test_a_leader_that_follows_a_long_time_without_one_waits(release, site, nodes):
    stop_replicas(release)
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{release.namespace}/leases/{release.name}"
    long_ago = stamp(time.time() - 120).replace("Z", ".000000Z")
    site.api.patch(lease, {"spec": {"renewTime": long_ago}})
    with renewing(site, nodes[1:]):
        site.set_ready(nodes[0], "Unknown")
        assert_holds_back(site, change_leader(release), nodes[0], "1 of 5")
