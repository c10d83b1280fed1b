"""The recommended install on the 30-node cluster, with Reprieve's replicas as pods on it."""

import json

import pytest

from harness import UNREACHABLE, deployment, namespace, taint, toleration_seconds, wait_until
from harness.guarded import Site
from harness.kubelets import serves
from harness.pages import recommended_values
from harness.replica_pods import LINUX, release_on
from harness.zones import ZONE, Zones, thirty_nodes

REPLICAS_NODES = ["a-9", "b-9"]
PODS = 40


@pytest.fixture(scope="module")
def cluster():
    with Zones(nodes=thirty_nodes(LINUX), schedules=False) as zones:
        yield zones


@pytest.fixture(scope="module")
def release(cluster):
    with release_on(cluster, REPLICAS_NODES, recommended_values()) as installed:
        nodes = list(cluster.nodes)
        cluster.deploy("shop", "web", PODS)
        cluster.bind("shop", [nodes[i % len(nodes)] for i in range(PODS)], "web")
        cluster.deploy("db", "db", 1, kind="StatefulSet")
        cluster.deploy("batch", "training", 1, kind="Job")
        for ns in ("db", "batch"):
            cluster.bind(ns, ["a-0"])
        cluster.start_scheduler()
        cluster.api.create(namespace("agents"))
        cluster.api.create(deployment("agent", "agents") | {"kind": "DaemonSet"})
        cluster.wait_serving("shop", "web", PODS)
        cluster.wait_serving("agents", "agent", len(nodes))
        yield installed


def schedule(cluster, *args):
    return json.loads(cluster.reprieve("schedule", "-A", "-o", "json", *args).stdout)


def occupied_nodes(cluster):
    return {
        each["spec"].get("nodeName")
        for ns in ("shop", "db", "batch", "agents")
        for each in cluster.pods(ns)
    }


def test_no_pod_has_less_time_than_with_kubernetes_alone(cluster, release):
    evictions = schedule(cluster, "--what-if", "unreachable", "--node", "a-0")["evictions"]
    times = {each["namespace"]: each["secondsLeft"] for each in evictions}
    assert times == {"shop": 300, "db": 3600, "batch": 300}


def test_its_replicas_leave_a_failed_node_after_15_s_under_pod_toleration_restriction(
    cluster, release
):
    times = [toleration_seconds(each, UNREACHABLE) for each in cluster.pods(release.namespace)]
    assert times == [15, 15]


def test_a_lost_zone_pauses_no_pod(cluster, release):
    report = schedule(cluster, "--what-if", "unreachable", "--node-selector", f"{ZONE}=a")
    assert (report["autoPauses"], report["paused"]) == ([], [])
    assert sum(each["namespace"] == "shop" for each in report["evictions"]) == 20


def test_status_finds_no_problem(cluster, release):
    wait_until(lambda: cluster.reprieve("status", check=False).returncode == 0, "status", 40, 1)


def test_commands_say_that_a_daemon_sets_pod_goes_in_spite_of_a_pause(cluster, release):
    paused = cluster.reprieve("pause", "-A", "--node", "c-9", "--name", "one")
    assert "A DaemonSet still deletes its pod" in paused.stdout
    report = schedule(cluster, "--what-if", "maintenance", "--node", "c-9")
    [agent] = report["evictions"]
    assert agent["namespace"] == "agents"
    concerns = [each["code"] for each in report["concerns"] if each["name"] == agent["name"]]
    assert concerns == ["escapes-pause"]
    explained = cluster.reprieve("explain", "-n", "agents", agent["name"]).stdout
    assert "its DaemonSet still deletes it" in explained

    cluster.api.set_taints("c-9", taint("maintenance"))
    cluster.wait_evicted("agents", [agent["name"]])
    cluster.api.set_taints("c-9")
    cluster.reprieve("resume", "one", "--yes")
    assert cluster.evicted("shop") == {}


def test_a_slow_mistaken_taint_is_paused_although_it_takes_the_replicas_first(cluster, release):
    first = {each["metadata"]["name"] for each in cluster.pods("shop")}
    nodes = REPLICAS_NODES + [each for each in cluster.nodes if each not in REPLICAS_NODES]
    for name in nodes[:11]:
        cluster.api.set_taints(name, taint("oops"))
        wait_until(lambda n=name: n not in occupied_nodes(cluster), f"{name} to be emptied")
    assert cluster.automatic_pauses() == []
    cluster.api.set_taints(nodes[11], taint("oops"))
    cluster.wait_pause("mistaken-taint")
    cluster.kubectl("taint", "node", *nodes[12:], "oops:NoExecute")

    site = Site(cluster, "shop")
    wait_until(lambda: first <= site.tried() | cluster.evicted("shop").keys(), "tries", 90, 0.5)
    left = first & {each["metadata"]["name"] for each in cluster.pods("shop") if serves(each)}
    print(f"{len(left)} of {PODS} pods remain")
    assert len(left) >= PODS / 3
    for name in left:
        wait_until(lambda n=name: "[paused]" in site.try_as_controller(n).message, f"{name} paused")
