"""The leader's care of Pauses, and its calls to an API server that is busy or has gone back."""

import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import UNREACHABLE, ControlPlane, pod, policy, taint, wait_until
from harness.api import Api
from harness.front import Front, forward, refusal
from harness.guarded import OUTAGES, PAUSES, change_leader, guarded_release, leader_of, pause
from harness.metrics import Metrics
from harness.objects import stamp, toleration_seconds
from harness.outage import OUTAGE

ENDED = "reprieve/ended"


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
def release(cluster):
    values = {"policyText": policy(defaults={"evictAfter": 100})}
    with guarded_release(cluster, values, replicas=1) as installed:
        leader_of(installed)
        yield installed


def status_of(site, stored):
    return site.api.get(stored).get("status", {})


def test_another_taint_does_not_count_a_spared_pod_again(site):
    node = site.add_node()
    pods = site.add_pods("web", 2, node, 1)
    made = site.api.create(pause("counts", nodes=[node]))
    tainted = site.fail(node)
    wait_until(lambda: status_of(site, made).get("waiting") == 2, "the count", 30)
    site.api.set_taints(node, taint(OUTAGE, added=tainted), taint("example.com/other"))
    time.sleep(2)

    site.plugin("resume", "counts", "--yes")
    site.wait_gone(pods)
    wait_until(lambda: status_of(site, made).get("evictedAfterwards") == 2, "the last count", 30)
    assert status_of(site, made)["spared"] == 2


@pytest.mark.parametrize("year", ["0000", "0001", "0999", "1969", "9999"])
def test_a_pause_with_any_time_can_be_ended(site, year):
    made = site.api.create(pause(f"of-{year}", until=f"{year}-12-31T23:59:59Z"))
    if year == "9999":
        site.plugin("resume", f"of-{year}", "--yes")

    wait_until(lambda: "ended" in status_of(site, made), "its end")
    wait_until(lambda: ENDED in site.api.get(made)["metadata"].get("labels", {}), "its label")
    assert "[paused]" not in site.try_as_controller(site.add_pod("web", site.add_node())).message


def pauses_read_by_the_gate(cluster, release, site):
    counts = []

    def answer(request):
        del request.headers["Accept-Encoding"]
        reply = forward(site.api, request)
        if request.path == PAUSES and "watch" not in request.query:
            counts.append(len(json.loads(reply.body)["items"]))
        return reply

    name = site.add_pod("asked", site.add_node())
    with Front(cluster.folder, cluster.authority, answer) as front:
        kubeconfig = front.kubeconfig({"tokenFile": str(release.token_file)})
        change_leader(release, "--kubeconfig", str(kubeconfig))
        wait_until(lambda: "[not-due]" in site.try_as_controller(name).message, "the gate")
        counts.clear()
        site.try_as_controller(name)
        read = min(counts)  # The leader may have listed them all meanwhile.
        change_leader(release)
    return read


def test_ended_pauses_cost_a_delete_nothing_and_a_copy_of_one_still_holds(cluster, release, site):
    until = stamp(time.time() - 60)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: site.api.create(pause(f"old-{i}", until=until)), range(50)))
    unlabelled = f"{PAUSES}?labelSelector=!{ENDED}"
    wait_until(lambda: not site.api.items(unlabelled), "the labels", 60, 0.5)

    assert pauses_read_by_the_gate(cluster, release, site) == 0

    copy = pause("copy")
    copy["metadata"]["labels"] = site.api.get(f"{PAUSES}/old-0")["metadata"]["labels"]
    site.api.create(copy)
    wait_until(lambda: site.api.items(unlabelled), "the copy to lose the label")
    name = site.add_pod("web", site.add_node())
    assert "Pause copy" in site.try_as_controller(name).message

    def checks():
        metrics = Metrics(site.api.request("GET", "/metrics").text)
        return metrics.total("apiserver_validating_admission_policy_check_total")

    site.api.delete(f"{PAUSES}/copy")
    site.wait_api_server_enforces()
    before = checks()
    site.api.request("DELETE", f"{site.pods}/web").checked()
    assert checks() - before <= 1


def test_the_role_fits_every_call_even_after_a_conflict(cluster, release, site):
    conflicted, forbidden = threading.Event(), []

    def answer(request):
        if request.method == "PATCH" and "/pauses/" in request.path and not conflicted.is_set():
            conflicted.set()
            return refusal(409, "it has changed", reason="Conflict")
        reply = forward(site.api, request)
        if reply.status == 403:
            forbidden.append(f"{request.method} {request.target}")
        return reply

    with Front(cluster.folder, cluster.authority, answer) as front:
        kubeconfig = front.kubeconfig({"tokenFile": str(release.token_file)})
        change_leader(release, "--kubeconfig", str(kubeconfig))
        node = site.add_node()
        site.add_pod("web", node, 1)
        made = site.api.create(pause("brief", until=stamp(time.time() + 6)))
        site.fail(node)
        site.wait_gone(["web"])
        wait_until(lambda: "ended" in status_of(site, made), "its end")
        wait_until(lambda: "ended" in site.outages(node)[0]["status"], "the Outage's end")
        change_leader(release)

    assert (conflicted.is_set(), forbidden) == (True, [])
    # While its cache is starting, the API server answers a list without a limit with 429.
    lists = [each for each in front.requests if each.method == "GET" and each.path == PAUSES]
    assert {"limit" in each.query or "watch" in each.query for each in lists} == {True}


def test_the_lease_and_the_gates_lookups_do_not_queue_behind_lists_of_pods(cluster, release):
    levels = cluster.api.items("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")
    names = {each["metadata"]["uid"]: each["metadata"]["name"] for each in levels}
    server = Api(cluster.port, cluster.authority.cert, release.token_file.read_text())

    def level_of(path):
        with contextlib.closing(server.connect()) as connection:
            connection.request("GET", path, headers=server.headers)
            return names[connection.getresponse().headers["X-Kubernetes-PF-PriorityLevel-UID"]]

    leases = f"/apis/coordination.k8s.io/v1/namespaces/{release.namespace}/leases"
    assert level_of(f"{leases}/{release.name}") == "leader-election"
    assert {level_of(path) for path in ("/api/v1/nodes/any", PAUSES, OUTAGES)} == {"workload-high"}
    assert level_of("/api/v1/pods") == "workload-low"


def test_after_a_restore_of_etcd_each_watch_lists_again(cluster, release, site):
    def seconds_given():
        created = site.api.create(pod("new", site.ns), dry_run=True)
        return toleration_seconds(created, UNREACHABLE)

    node = site.add_node()
    site.add_pod("web", node, 1)
    snapshot = cluster.snapshot_etcd()
    site.api.delete(f"{site.pods}/web")
    # The restored cluster must not reach these versions by itself while the test waits.
    for i in range(500):
        site.api.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {"edit": str(i)}}})
    release.upgrade({"policyText": policy(defaults={"evictAfter": 200})})
    site.add_pod("made-later", node, 1)
    wait_until(lambda: seconds_given() == 200, "the new policy")
    cluster.stop_controller_manager()

    cluster.restore_etcd(snapshot)

    wait_until(lambda: seconds_given() == 100, "the restored policy", 90, 0.5)
    site.fail(node)
    wait_until(lambda: site.events("EvictionBlocked"), "the leader to see the pod", 90, 0.5)
