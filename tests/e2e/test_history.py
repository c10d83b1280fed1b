"""The morning after: `history`, and the log lines and metrics of evictions and pauses."""

import json
import time

import pytest

from harness import UNREACHABLE, node, wait_until
from harness.guarded import (
    OPERATOR,
    OUTAGES,
    PAUSES,
    change_leader,
    guarded_release,
    leader_of,
    past_outage,
)
from harness.objects import stamp

ZONE = "topology.kubernetes.io/zone"
WEB = {"owner": "ReplicaSet/web-5d9", "labels": {"app": "web", "pod-template-hash": "5d9"}}
DB = {"owner": "StatefulSet/db", "labels": {"app": "db"}}


@pytest.fixture(scope="module")
def release(cluster):
    with guarded_release(cluster, {"policy": {"mode": "audit"}}, replicas=1) as installed:
        leader_of(installed)
        yield installed


@pytest.fixture
def history(site):
    site.api.delete(OUTAGES)
    return lambda *words: json.loads(site.plugin("history", "-o", "json", *words).stdout)


def logged(replica, message):
    return [each for each in replica.logs() if each["msg"] == message]


def wait_ended(history, count):
    def ended():
        return sum(each["ended"] is not None for each in history("-A")["outages"]) == count

    wait_until(ended, f"{count} ended outages", interval=0.3)


def test_in_audit_mode_it_tells_who_evicted_what_after_all_else_has_gone(release, site, history):
    leader = leader_of(release)
    before = leader.metrics()
    nodes = [site.add_node({ZONE: "a", "rack": "1"}) for _ in range(2)]
    for i, name in enumerate(nodes):
        site.add_pod(f"web-{i}", name, **WEB)
        site.add_pod(f"db-{i}", name, **DB)
    site.plugin("pause", "-n", site.ns, "-l", "app=db", "--name", "inc-1", "--reason", "zone a")
    began = stamp(site.fail(*nodes))
    site.wait_gone(["web-0", "web-1"])
    site.wait_tried(["db-0", "db-1"])
    site.wait_controller_idle()
    site.plugin("resume", "inc-1", "--yes")
    site.wait_gone(["db-0", "db-1"])
    wait_ended(history, 2)

    [paused] = history("-A")["pauses"]
    assert (paused["by"], paused["howEnded"], paused["endedBy"]) == (OPERATOR, "resumed", OPERATOR)
    assert [each["workload"] for each in history("-A", "-l", "app=db")["workloads"]] == [
        "StatefulSet/db"
    ]
    assert len(history("-A", "--node-selector", "rack=1")["outages"]) == 2
    for path in (site.pods, PAUSES, f"/api/v1/namespaces/{site.ns}/events", *map(node, nodes)):
        site.api.delete(path)

    found = history("-n", site.ns)
    counts = {
        each["workload"]: (each["evictedByKubernetes"], each["evictedByReprieve"], each["kept"])
        for each in found["workloads"]
    }
    assert counts == {"Deployment/web": (2, 0, 0), "StatefulSet/db": (0, 2, 2)}
    assert all(began <= each["first"] <= each["last"] for each in found["workloads"])
    assert [(each["incident"], each["pauses"]) for each in found["outages"]] == [(0, ["inc-1"])] * 2
    assert len(history("-n", site.ns, "sts/db")["workloads"]) == 1
    assert len(history("-A", "--node-selector", f"{ZONE}=a")["outages"]) == 2
    assert history("-A", "--node-selector", f"{ZONE}=b")["outages"] == []
    assert "labels cannot be read" in site.plugin("history", "--node-selector", "rack=1").stderr
    assert (history()["workloads"], history()["unselectedPods"]) == ([], 6)
    assert site.plugin("history", "-A").stdout.count("emptied") == 1
    assert site.plugin("history", "-A", "--all").stdout.count("emptied") == 2

    def rise(metric, **labels):
        return leader.metrics().total(metric, **labels) - before.total(metric, **labels)

    assert {each["pod"] for each in logged(leader, "evicted by Kubernetes")} == {
        f"{site.ns}/web-0",
        f"{site.ns}/web-1",
    }
    assert len(logged(leader, "evicted")) == 2
    assert rise("reprieve_pods_evicted_by_kubernetes_total") == 2
    assert [each["change"] for each in logged(leader, "pause changed")] == ["began", "resumed"]
    assert rise("reprieve_pause_changes_total") == 2
    assert rise("reprieve_node_outage_duration_seconds_count", cause="taint") == 2


def test_a_node_that_fails_again_and_again_is_named(release, site, history):
    leader = leader_of(release)
    site.set_ready(site.add_node(), "True")
    name = site.add_node()
    site.set_ready(name, "True")
    for count in range(1, 4):
        assert "reprieve_flapping_node_outages{" not in leader.metrics().text
        site.set_ready(name, "False")
        time.sleep(1.1)
        site.set_ready(name, "True")
        wait_ended(history, count)

    found = history("-A")
    assert [(each["node"], each["outages"]) for each in found["flappingNodes"]] == [(name, 3)]
    assert [each["incident"] for each in found["outages"]] == [0, 1, 2]
    wait_until(
        lambda: leader.metrics().total("reprieve_flapping_node_outages", node=name) == 3, "3"
    )
    short = {"cause": "failure", "le": "30"}
    assert leader.metrics().total("reprieve_node_outage_duration_seconds_bucket", **short) == 3


def test_it_says_what_each_time_would_have_cost(release, site, history):
    now = time.time()
    for i, seconds in enumerate([20, 45, 100, 400, 4000]):
        site.api.create(past_outage(f"n{i}", now - 86400 * (i + 1), seconds, UNREACHABLE))
    site.api.create(past_outage("gone", now - 9000, 900, UNREACHABLE, howEnded="node-deleted"))
    site.api.create(past_outage("old", now - 8 * 86400, 900, UNREACHABLE))
    site.api.create(past_outage("\x1b[2Jkept", now - 20000, 70, "example.com/maintenance"))
    wait_until(lambda: len(history("-A", "--since", "9d")["outages"]) == 8, "the records")

    recoveries = history("-A")["recoveries"]
    costs = {each["seconds"]: each["wouldEvict"] for each in recoveries["failure"]["evictAfter"]}
    text = site.plugin("history", "-A").stdout

    assert costs == {30: 4, 60: 3, 120: 2, 300: 2, 900: 1, 3600: 1}
    assert (recoveries["failure"]["medianSeconds"], recoveries["taint"]["count"]) == (100, 1)
    assert "Nodes came back from 5 failures: half within 1m40s" in text
    assert "\x1b" not in text


def test_a_new_leader_tells_only_of_what_the_last_one_missed(release, site):
    site.plugin("pause", "-A", "--name", "told")
    wait_until(lambda: "told" in leader_of(release).process.output(), "the log line")
    time.sleep(6)  # Until the Lease has been renewed since.
    for replica in release.running():
        replica.process.terminate()
    site.plugin("pause", "-A", "--name", "missed", check=False)

    leader = change_leader(release)
    wait_until(lambda: logged(leader, "pause changed"), "the log line")
    site.api.delete(f"{PAUSES}/told")
    wait_until(lambda: len(logged(leader, "pause changed")) == 2, "another")

    changes = [(each["pause"], each["change"]) for each in logged(leader, "pause changed")]
    assert changes == [("missed", "began"), ("told", "deleted")]
