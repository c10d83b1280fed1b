"""Reprieve under real kubelets. The tests run in order, each on the cluster that the last left."""

import contextlib
import json
import re
import time
from types import SimpleNamespace

import pytest

from harness import (
    UNREACHABLE,
    Evictions,
    Metrics,
    node,
    policy,
    toleration,
    toleration_seconds,
    wait_until,
)
from harness.kubelets import is_terminating, serves
from harness.objects import unix_time
from harness.pages import kubelet_remedy
from harness.waiting import repeating
from harness.zones import ZONE, budget
from nodes.cluster import PATIENCE, RealNodes
from nodes.machine import BUILT, ip
from nodes.release import (
    MAINTENANCE,
    NAMESPACE,
    leader,
    replace_replica,
    run_readme_command,
    wait_rollout,
)
from nodes.workloads import container_of, deploy, seconds_of_new_pods, who_answers

POLICY_SECONDS, KUBERNETES_SECONDS = 60, 300
# Beside the recommended policy, for the tests of evictions: they need not wait for five minutes,
# and no spare stands in for an evicted pod.
QUICK = {
    "defaults": {"evictAfter": POLICY_SECONDS, "respectBudgetsFor": "30m", "replaceAfter": "never"},
    "guard": {"taintUpTo": "50%"},
}


@pytest.fixture(scope="module")
def cluster():
    with RealNodes() as started:
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        wait_until(lambda: started.api.request("GET", account).ok, "the default account")
        yield started


@contextlib.contextmanager
def creations(cluster):
    """Gives the time of each pod that is created meanwhile, or the error."""
    results = []

    def create(_):
        try:
            results.extend(seconds_of_new_pods(cluster.api, 1))
        except Exception as error:
            results.append(repr(error))

    with repeating(create, 0.3):
        yield results
    print(f"{len(results)} creations")


def wait_admitting(cluster, seconds=POLICY_SECONDS, timeout=60):
    """Twenty at once use most of the API server's kept connections, and so reach both replicas."""

    def all_get_it():
        return all(set(seconds_of_new_pods(cluster.api, 20)) == {seconds} for _ in range(3))

    wait_until(all_get_it, f"60 new pods in a row to get {seconds} s", timeout, 0.5)


def plugin_json(cluster, *args):
    return json.loads(cluster.reprieve(*args, "-o", "json", check=False).stdout)


def test_the_readmes_install_refuses_no_pod(cluster):
    with creations(cluster) as results:
        run_readme_command(cluster, policy=QUICK)
        status = cluster.reprieve("status", check=False)
        wait_admitting(cluster)
    assert set(results) <= {KUBERNETES_SECONDS, POLICY_SECONDS}
    assert status.returncode == 0, status.stdout
    assert "fails open" not in status.stdout


def test_a_client_is_served_by_a_spare_and_then_by_the_same_container_as_before(cluster):
    """With the README's install as it is, but for one replica on the node that stays up."""
    on_steady = rf"--set=replicas=1,nodeSelector.kubernetes\.io/hostname={cluster.steady.name}"
    run_readme_command(cluster, [on_steady])
    wait_until(lambda: len(cluster.pods(NAMESPACE)) == 1, "the old replicas to go", PATIENCE, 1)
    with cluster.scheduling_only_on(cluster.frail):
        deploy(cluster, "Deployment", "spared")
        [old] = cluster.wait_serving("spared", 1, cluster.frail)
    name = old["metadata"]["name"]
    wait_until(lambda: who_answers(cluster, "spared") == name, "the Service", 60, 1)

    cluster.frail.cut_link()
    cut = time.time()
    spare = wait_until(lambda: who_answers(cluster, "spared"), "a spare to answer", PATIENCE, 0.2)
    first = time.time() - cut
    wait_until(
        lambda: all(who_answers(cluster, "spared") == spare for _ in range(10)),
        "every answer",
        PATIENCE,
    )
    print(f"a spare answered after {first:.0f} s, and answered all after {time.time() - cut:.0f} s")
    assert spare != name
    assert not is_terminating(cluster.api.get(old))

    cluster.frail.mend_link()
    wait_until(lambda: len(cluster.pods("spared")) == 1, "the spare to go", PATIENCE, 1)
    [kept] = cluster.wait_serving("spared", 1)
    assert container_of(kept) == container_of(old)
    assert kept["metadata"]["labels"] == old["metadata"]["labels"]
    wait_until(lambda: who_answers(cluster, "spared") == name, "the old pod to answer", 60, 1)
    cluster.kubectl("delete", "deployment", "-n", "spared", "spared")


def test_a_rolling_upgrade_and_a_drain_miss_no_pod(cluster):
    cluster.helm("uninstall", "reprieve", "-n", NAMESPACE)
    old_policy = policy(defaults={"evictAfter": "1m"})
    (cluster.folder / "old.yaml").write_text(old_policy)
    old = ["reprieve", BUILT / "released/charts/reprieve", "-n", NAMESPACE]
    old += ["--set=image.tag=released,guard.enabled=true,guard.fencing=true"]
    cluster.helm("install", *old, f"--set-file=policyText={cluster.folder}/old.yaml")
    wait_rollout(cluster)
    wait_admitting(cluster)

    keep_old_policy = ["--set=policy=null", f"--set-file=policyText={cluster.folder}/old.yaml"]
    with creations(cluster) as results:
        # The old replicas would refuse a policy that has the new fields.
        run_readme_command(cluster, keep_old_policy)
        wait_until(lambda: len(cluster.pods(NAMESPACE)) == 2, "the old pods to go", PATIENCE, 1)
        run_readme_command(cluster, policy=QUICK)
        drained = wait_until(lambda: leader(cluster), "a leader", 60, 1)["spec"]["nodeName"]
        cluster.kubectl("drain", drained)
        cluster.wait_serving(NAMESPACE, 2)
        cluster.kubectl("uncordon", drained)
    assert set(results) == {POLICY_SECONDS}
    images = {each["spec"]["containers"][0]["image"] for each in cluster.pods(NAMESPACE)}
    assert "localhost/reprieve:released" not in images


@pytest.fixture(scope="module")
def follower(cluster):
    """The replica on the steady node. The one on the frail node leads."""
    replicas = cluster.wait_serving(NAMESPACE, 2)
    [crowded] = {each["spec"]["nodeName"] for each in replicas}
    leading = wait_until(lambda: leader(cluster), "a leader", 60, 1)
    [other] = [each for each in replicas if each["metadata"]["uid"] != leading["metadata"]["uid"]]
    if crowded == cluster.steady.name:
        replace_replica(cluster, other, cluster.frail)
        other = leading
    replace_replica(cluster, other, cluster.steady)
    assert wait_until(lambda: leader(cluster), "a leader", 60, 1)["spec"]["nodeName"] == "n2"
    wait_admitting(cluster)
    return cluster.wait_serving(NAMESPACE, 1, cluster.steady)[0]


def warm_connections(cluster):
    """Fills the API server's pool, which otherwise holds one connection to one replica."""
    for _ in range(3):
        seconds_of_new_pods(cluster.api, 30)


def test_a_replica_that_loses_the_api_server_is_no_longer_asked(cluster, follower):
    rule = f"to {follower['status']['podIP']} ipproto tcp sport {cluster.port} blackhole"
    warm_connections(cluster)
    ip(f"rule add {rule}")
    cut = time.time()
    changed = QUICK | {"defaults": QUICK["defaults"] | {"evictAfter": 120}}
    run_readme_command(cluster, policy=changed)
    wait_until(
        lambda: {POLICY_SECONDS, 120} <= set(seconds_of_new_pods(cluster.api, 20)),
        "the replicas to disagree",
    )
    wait_admitting(cluster, 120, timeout=cut + 60 - time.time())
    print(f"new pods had the new policy {time.time() - cut:.0f} s after the cut")
    wait_until(lambda: not serves(cluster.api.get(follower)), "it to be unready", PATIENCE, 1)
    ip(f"rule del {rule}")
    run_readme_command(cluster, policy=QUICK)
    wait_admitting(cluster)


def failed_gate_calls(cluster):
    return Metrics(cluster.api.request("GET", "/metrics").text).total(
        "apiserver_admission_webhook_rejection_count",
        name="evictions.validate.reprieve",
        error_type="calling_webhook_error",
    )


@pytest.fixture(scope="module")
def cut_link(cluster, follower):
    """The leader's node is cut off, and at that moment the other node gets a maintenance taint."""
    with cluster.scheduling_only_on(cluster.frail):
        deploy(cluster, "Deployment", "web")
        deploy(cluster, "Deployment", "paused", 2)
        deploy(cluster, "StatefulSet", "db", tolerations=[toleration(MAINTENANCE)])
        deploy(cluster, "Deployment", "budgeted", 5, nodeSelector={"kubernetes.io/hostname": "n1"})
        counts = {"web": 1, "paused": 2, "db": 1}
        wait_until(
            lambda: all(
                sum("nodeName" in each["spec"] for each in cluster.pods(ns)) == count
                for ns, count in counts.items()
            ),
            "the pods to be scheduled",
        )
    cluster.api.create(budget("budgeted", "budgeted", "budgeted", 5))
    before = {ns: cluster.wait_serving(ns, count) for ns, count in counts.items()}
    cluster.wait_serving("budgeted", 5)
    wait_until(lambda: who_answers(cluster, "web"), "the Service", 60, 1)
    cluster.reprieve("pause", "-n", "paused", "--for", "1h")
    assert leader(cluster)["spec"]["nodeName"] == cluster.frail.name
    warm_connections(cluster)

    with Evictions(cluster.api) as evictions:
        cluster.frail.cut_link()
        cluster.kubectl("taint", "node", cluster.steady.name, f"{MAINTENANCE}:NoExecute")
        in_gap = seconds_of_new_pods(cluster.api, 16, dry_run=False)
        taint = wait_until(lambda: cluster.taints(cluster.frail).get(UNREACHABLE), "a taint", 90, 1)
        yield SimpleNamespace(
            before=before,
            in_gap=in_gap,
            tainted=unix_time(taint["timeAdded"]),
            evictions=evictions,
        )


def test_with_the_leader_cut_off_no_budget_is_broken(cluster, cut_link):
    assert failed_gate_calls(cluster) > 0, "no delete went to the lost replica"
    assert leader(cluster)["spec"]["nodeName"] == cluster.steady.name
    assert cut_link.evictions.times == {}
    cluster.kubectl("taint", "node", cluster.steady.name, f"{MAINTENANCE}:NoExecute-")


def test_pods_made_in_the_gap_get_their_times(cluster, cut_link):
    print(f"{cut_link.in_gap.count(KUBERNETES_SECONDS)} of 16 were missed")
    assert KUBERNETES_SECONDS in cut_link.in_gap

    def times():
        return {toleration_seconds(each, UNREACHABLE) for each in cluster.pods("default")}

    wait_until(lambda: times() == {POLICY_SECONDS}, "the reconciler", 30, 1)


def test_a_deployment_serves_elsewhere_at_the_promised_time(cluster, cut_link):
    [old] = [each["metadata"]["name"] for each in cut_link.before["web"]]
    [row] = plugin_json(cluster, "schedule", "-n", "web")["evictions"]
    promised = unix_time(row["evictAt"])
    assert abs(promised - cut_link.tainted - POLICY_SECONDS) <= 2
    new = wait_until(lambda: who_answers(cluster, "web"), "a replacement", PATIENCE, 0.5)
    late, answered = cut_link.evictions.times[f"web/{old}"] - promised, time.time() - promised
    print(f"evicted {late:.1f} s after the promise, and serving after {answered:.0f} s")
    assert new != old
    assert -2 <= late <= 5
    assert answered < 60


def test_when_the_link_returns_the_same_containers_serve(cluster, cut_link):
    cluster.frail.mend_link()
    for ns in ("db", "paused"):
        after = cluster.wait_serving(ns, len(cut_link.before[ns]))
        assert list(map(container_of, after)) == list(map(container_of, cut_link.before[ns]))
        wait_until(lambda ns=ns: who_answers(cluster, ns), f"the Service {ns}", 60, 1)
    assert {name.split("/")[0] for name in cut_link.evictions.times} == {"web", NAMESPACE}
    wait_until(lambda: not cluster.taints(cluster.frail), "the taint to go", 60, 1)


def test_a_kubelet_that_restarts_does_what_explain_said(cluster, cut_link):
    def is_warned(paused):
        said = cluster.reprieve("explain", "-n", "paused", paused["metadata"]["name"]).stdout
        return "kubelet-rejects" in said

    warned, remedied = cluster.wait_serving("paused", 2)
    cluster.kubectl("taint", "node", cluster.frail.name, f"{MAINTENANCE}:NoExecute")
    cluster.kubectl(*kubelet_remedy("paused", remedied["metadata"]["name"]))
    assert (is_warned(warned), is_warned(remedied)) == (True, False)

    cluster.frail.shell("killall kubelet")
    wait_until(
        lambda: cluster.api.get(warned)["status"]["phase"] == "Failed", "the refusal", PATIENCE, 1
    )
    cluster.wait_serving("paused", 1, cluster.steady)
    [kept] = cluster.wait_serving("paused", 1, cluster.frail)
    assert container_of(kept) == container_of(remedied)
    cluster.kubectl("taint", "node", cluster.frail.name, f"{MAINTENANCE}:NoExecute-")
    cluster.reprieve("resume", "--all", "--yes")


def stop_kubernetes_taints(cluster):
    """Even at this rate it writes one taint in each zone, so a spare Node object takes that one."""
    cluster.controller_manager_flags.append("--node-eviction-rate=0")
    cluster.restart_controller_manager()
    spare = node("spare", {ZONE: cluster.frail.name})
    cluster.api.create(spare | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    wait_until(lambda: "NoExecute" in str(cluster.api.get(spare)["spec"]), "its one taint", 60, 0.5)
    cluster.api.delete(spare)


@pytest.fixture(scope="module")
def powered_off(cluster, cut_link):
    """The StatefulSet's pod. Kubernetes writes no taint, as when most of a small zone is down."""
    for name in ("web", "paused", "budgeted"):
        cluster.kubectl("delete", "deployment", "-n", name, name)
    stop_kubernetes_taints(cluster)
    [db] = cluster.wait_serving("db", 1, cluster.frail)
    cluster.frail.shell("sync")
    cluster.frail.power_off()
    cluster.wait_node(cluster.frail, "Unknown")
    return db


def test_reprieve_taints_a_node_that_kubernetes_does_not(cluster, powered_off):
    wait_until(lambda: UNREACHABLE in cluster.taints(cluster.frail), "Reprieve's taint", 120, 1)
    assert "reprieve/tainted" in cluster.api.get(node("n2"))["metadata"]["annotations"]


def test_a_fenced_statefulset_runs_elsewhere_and_only_there(cluster, powered_off):
    assert [each["metadata"]["uid"] for each in cluster.pods("db")] == [
        powered_off["metadata"]["uid"]
    ]
    cluster.reprieve("fence", cluster.frail.name, "--yes")
    cluster.wait_serving("db", 1, cluster.steady)
    assert wait_until(lambda: who_answers(cluster, "db"), "the Service", 60, 1) == "db-0"

    cluster.frail.power_on()
    cluster.wait_node(cluster.frail, "True")
    cluster.reprieve("unfence", cluster.frail.name)
    with cluster.scheduling_only_on(cluster.frail):
        deploy(cluster, "Deployment", "afterwards")
        cluster.wait_serving("afterwards", 1, cluster.frail)
    # The disk has kept containerd's log of both boots.
    log = cluster.frail.shell("grep 'RunPodSandbox.*returns' /var/log/containerd.log")
    assert len(re.findall(r"Name:db-0,", log)) == 1, log


def test_the_node_controller_takes_reprieves_taint_off(cluster, powered_off):
    assert cluster.taints(cluster.frail) == {}


def test_admission_works_on_the_hosts_network(cluster):
    run_readme_command(cluster, ["--set=hostNetwork=true"], QUICK)
    addresses = {each["status"]["podIP"] for each in cluster.wait_serving(NAMESPACE, 2)}
    assert addresses == {machine.address for machine in cluster.machines}
    wait_until(lambda: len(cluster.pods(NAMESPACE)) == 2, "the old pods to go", PATIENCE, 1)
    wait_admitting(cluster)
