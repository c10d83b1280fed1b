"""The guard while the parts round it fail: late at worst, never early."""

import threading
import time
from collections.abc import Iterable, Iterator

import pytest

from harness import UNREACHABLE, ControlPlane, Release, toleration, wait_until
from harness.front import Front, Reply, Request, forward
from harness.guarded import PROOF, Site, change_leader, guarded_release, leader_of, new_site, pause
from harness.moments import MissedMomentError
from harness.outage import OUTAGE, sleep_until


@pytest.fixture(scope="module")
def cluster() -> Iterator[ControlPlane]:
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def release(cluster: ControlPlane) -> Iterator[Release]:
    with guarded_release(cluster) as installed:
        leader_of(installed)
        yield installed


def test_a_restart_of_the_manager_starts_each_time_again(release: Release, site: Site) -> None:
    node = site.add_node()
    times = {site.add_pod(f"after-{seconds}", node, seconds): seconds for seconds in (13, 16)}
    tainted = site.fail(node)
    sleep_until(tainted + 10)
    site.cluster.stop_controller_manager()
    stopped = time.time()
    site.cluster.start_controller_manager()
    if stopped > tainted + 12:
        raise MissedMomentError("a timer may have fired before the restart")

    site.wait_gone(times)
    for name, seconds in times.items():
        assert site.evictions.times[name] >= stopped + seconds


def test_through_a_new_leader_and_a_new_api_server_no_pod_goes_early(
    release: Release, site: Site
) -> None:
    dead, back = site.add_node(), site.add_node()
    times = {site.add_pod(f"after-{seconds}", dead, seconds): seconds for seconds in (3, 12, 24)}
    site.add_pod("recovered", back, 8)
    tainted = site.fail(dead, back)
    leader_of(release).process.kill()
    site.recover(back)
    site.cluster.restart_api_server()

    site.wait_gone(times, 150)
    for name, seconds in times.items():
        assert site.evictions.times[name] >= tainted + seconds
    assert site.gone() == times.keys()


def test_watches_that_lag_evict_no_pod_that_was_saved_meanwhile(
    release: Release, site: Site
) -> None:
    flowing = threading.Event()
    flowing.set()

    def held_back(pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            flowing.wait()
            yield piece

    def answer(request: Request) -> Reply:
        reply = forward(site.api, request)
        if not isinstance(reply.body, bytes | dict):
            reply.body = held_back(reply.body)
        return reply

    with Front(site.cluster.folder, site.cluster.authority, answer) as front:
        kubeconfig = front.kubeconfig({"tokenFile": str(release.token_file)})
        change_leader(release, "--kubeconfig", str(kubeconfig))
        nodes = {name: site.add_node() for name in ("due", "recovered", "again", "held", "paused")}
        for name, node in nodes.items():
            site.add_pod(name, node, 8)
        site.api.create(pause("all"))
        site.fail(*nodes.values())
        wait_until(lambda: all(PROOF in site.conditions(name) for name in nodes), "the proofs", 40)
        site.wait_controller_idle()

        flowing.clear()
        site.plugin("hold", "-n", site.ns, "held")
        site.plugin("pause", "-A", "--node", nodes["paused"], check=False)
        site.recover(nodes["recovered"], nodes["again"])
        time.sleep(1)
        site.api.delete(pause("all"))
        site.wait_gone(["due"], 60)
        tainted_again = site.fail(nodes["again"])
        time.sleep(3)
        flowing.set()

        assert site.evictions.wait("again") >= tainted_again + 8
        assert site.gone() == {"due", "again"}


def test_with_the_manager_down_its_taints_evict_nothing() -> None:
    with (
        ControlPlane(
            lease_seconds=8, controller_manager_flags=["--node-eviction-rate=100"]
        ) as cluster,
        guarded_release(cluster, replicas=1) as release,
        new_site(cluster) as site,
    ):
        leader = leader_of(release)
        site.set_ready(site.add_node(), "True")
        nodes = {name: site.add_node() for name in ("recovered", "silent", "by-hand")}
        for name, on in nodes.items():
            site.add_pod(name, on, tolerations=[toleration(UNREACHABLE, 1), toleration(OUTAGE, 1)])
        made = site.api.create(pause("all"))
        site.set_ready(nodes["recovered"], "Unknown")
        site.set_ready(nodes["silent"], "Unknown")
        site.set_ready(nodes["by-hand"], "True")
        site.fail(nodes["by-hand"])
        wait_until(lambda: all(PROOF in site.conditions(name) for name in nodes), "the proofs", 60)

        cluster.stop_controller_manager()
        site.set_ready(nodes["recovered"], "True")
        time.sleep(8 + 5 + 2)  # Its Lease, and the skew that is allowed for its clock.
        site.api.delete(made)
        site.wait_gone(["by-hand"])
        wait_until(
            lambda: leader.metrics().total("reprieve_pods_blocked", reason="manager-away") == 1,
            "the silent one",
        )
        assert site.gone() == {"by-hand"}


def test_where_the_controllers_share_an_identity_the_commands_say_so() -> None:
    with (
        ControlPlane(shared_identity=True) as cluster,
        guarded_release(cluster, replicas=1),
        new_site(cluster) as site,
    ):
        for command in (["pause", "-A"], ["status"]):
            done = site.plugin(*command, check=False)
            assert done.returncode == 1
            assert "the controllers share one identity" in done.stdout + done.stderr
            assert "Use kubectl reprieve hold" in done.stdout + done.stderr
