"""Pods that go in spite of a pause: by `except`, by `ignoreTaints`, or with their Node."""

import json
import time

import pytest

from harness import NOT_READY, deployment, node, taint, toleration, wait_until
from harness.guarded import PAUSES, guarded_release, leader_of, pause
from harness.outage import OUTAGE

SPOT = "aws-node-termination-handler/spot-itn"
SHUTDOWN = "node.cloudprovider.kubernetes.io/shutdown"
FENCE = "node.kubernetes.io/out-of-service"
RULE = {
    "name": "zone",
    "per": "zone",
    "for": "2h",
    "ignoreTaints": ["aws-node-termination-handler/*", SHUTDOWN],
}
VALUES = {
    "guard": {"enabled": True, "fencing": True},
    "policy": {"guard": {"autoPause": [RULE], "fenceOn": [SHUTDOWN]}},
}


@pytest.fixture(scope="module")
def release(cluster):
    with guarded_release(cluster, VALUES, replicas=1) as installed:
        leader_of(installed)
        yield installed


def labelled(key, operator, *values):
    term = {"key": key, "operator": operator} | ({"values": values} if values else {})
    return {"podSelector": {"matchExpressions": [term]}}


def test_an_entry_lets_a_pod_out_only_if_it_surely_matches(cluster, release, site):
    site.wait_api_server_enforces()
    on = site.add_node({"pool": "spot"})
    site.add_pod("web", on, 3600, labels={"app": "web"})
    site.api.set_taints(on, taint(SPOT, effect="NoSchedule"))
    web = {"podSelector": {"matchLabels": {"app": "web"}}}
    # Each entry, and whether the pod is let out by the gate, and by the API server's policy.
    rows = [
        ({"namespaces": ["site-*"], **web}, True, True),
        ({"nodes": [on]}, True, True),
        (labelled("example.com/app", "NotIn", "db"), True, True),
        ({"nodeTaints": ["aws-*"]}, True, False),
        ({"nodeSelector": {"matchLabels": {"pool": "spot"}}}, True, False),
        ({"namespaces": ["other"], **web}, False, False),
        ({"nodeTaints": ["aws-"], **web}, False, False),
        ({}, False, False),
        ({"podSelector": {}}, False, False),
        (labelled("a b", "DoesNotExist"), False, False),
        (labelled("app", "In", "web", "a b"), False, False),
    ]
    for i, (entry, by_gate, by_policy) in enumerate(rows):
        made = site.api.create(pause(f"row-{i}", **{"except": [entry]}))
        explained = json.loads(site.plugin("explain", "-n", site.ns, "web", "-o", "json").stdout)
        assert (explained["pods"][0]["pause"] is None) == by_gate, entry
        # Once the policy refuses for this one, it has read the one before it.
        later = site.api.create(pause(f"later-{i}"))
        wait_until(lambda n=i: f"-{n} " in site.try_as_controller("web").message, "a refusal")
        site.api.delete(later)
        wanted = "[not-due]" if by_gate and by_policy else f"Pause row-{i} "
        wait_until(
            lambda w=wanted: w in site.try_as_controller("web").message, f"{entry}: {wanted}"
        )
        site.api.delete(made)


def test_an_edit_of_except_lets_overdue_pods_go(release, site):
    on = site.add_node()
    for app in ("web", "db"):
        site.add_pod(app, on, 1, labels={"app": app})
    made = site.api.create(pause("all"))
    site.fail(on)
    wait_until(lambda: site.api.get(made).get("status", {}).get("waiting") == 2, "both to wait")
    site.wait_controller_idle()

    site.api.patch(made, {"spec": {"except": [labelled("app", "In", "web")]}})
    site.wait_gone(["web"])
    assert (
        "covers every pod (except pods with app=web)" in site.plugin("status", check=False).stdout
    )
    assert site.gone() == {"web"}


def test_a_node_that_is_not_ready_for_a_moment_frees_no_paused_pod(release, site):
    site.set_ready(site.add_node(), "True")
    on = site.add_node()
    site.set_ready(on, "True")
    site.add_pod("web", on, tolerations=[toleration(NOT_READY, 300)])
    made = site.keep_overdue(on, ["web"])
    site.api.patch(made, {"spec": {"except": [{"nodeTaints": [NOT_READY]}]}})

    site.set_ready(on, "False")
    time.sleep(5)
    site.set_ready(on, "True")
    site.wait_controller_idle()
    assert not site.gone()


def test_resume_only_refuses_a_selector_that_lets_out_another_workload(release, site):
    on = site.add_node()
    site.api.create(deployment("web", site.ns))
    labels = {"app": "web", "pod-template-hash": "abc"}
    site.add_pod("web-abc-1", on, labels=labels, owner="ReplicaSet/web-abc")
    site.add_pod("db-0", on, labels={"app": "web"}, owner="StatefulSet/db")
    made = site.keep_overdue(on, ["web-abc-1", "db-0"])
    only = ["resume", made["metadata"]["name"], "--only", "-n", site.ns, "--yes"]

    refused = site.plugin(*only, "deployment/web", check=False)
    assert (refused.returncode, "StatefulSet/db" in refused.stdout) == (1, True)
    assert "except" not in site.api.get(made)["spec"]
    site.plugin(*only, "-l", "app=web,pod-template-hash")
    site.wait_gone(["web-abc-1"])
    assert site.gone() == {"web-abc-1"}


def a_zone(site, name):
    site.set_ready(site.add_node(), "True")
    nodes = [site.add_node({"zone": name}) for _ in range(5)]
    for each in nodes:
        site.set_ready(each, "True")
        site.add_pod(each, each)
    time.sleep(1.1)  # The taints must come after the pods.
    return nodes


def what_if(site, key, nodes):
    words = ["schedule", "-n", site.ns, "--what-if", key, "--node", ",".join(nodes), "-o", "json"]
    report = json.loads(site.plugin(*words).stdout)
    return len(report["evictions"]), len(report["paused"])


def test_pods_leave_nodes_with_a_spot_notice_at_once(release, site):
    leaving = a_zone(site, "spot")[:3]
    assert what_if(site, SPOT, leaving) == (3, 0)
    assert what_if(site, OUTAGE, leaving) == (0, 3)
    for each in leaving:
        site.api.set_taints(each, taint(SPOT))
    site.wait_gone(leaving)
    assert site.api.items(PAUSES) == []


def lose_three_of(site, nodes):
    site.fail(*nodes[:3])

    def waiting():
        return [
            each for each in site.api.items(PAUSES) if each.get("status", {}).get("waiting") == 3
        ]

    [made] = wait_until(waiting, "the zone's pause")
    return made


def test_a_zone_that_fails_again_just_after_a_resume_gets_a_second_pause(release, site):
    nodes = a_zone(site, "twice")
    first = lose_three_of(site, nodes)
    site.recover(*nodes)
    site.plugin("resume", "--all", "--yes")
    time.sleep(2)

    second = lose_three_of(site, nodes)
    site.wait_controller_idle()
    assert second["metadata"]["name"] != first["metadata"]["name"]
    assert not site.gone()


def test_a_paused_node_that_is_shut_down_is_fenced(release, site):
    nodes = a_zone(site, "off")
    made = lose_three_of(site, nodes)
    assert made["spec"]["except"] == [{"nodeTaints": RULE["ignoreTaints"]}]
    assert what_if(site, SPOT, nodes[:1]) == (1, 0)

    site.set_ready(nodes[0], "Unknown")
    site.api.set_taints(nodes[0], taint(OUTAGE), taint(SHUTDOWN, effect="NoSchedule"))
    site.wait_gone(nodes[:1])
    wait_until(lambda: FENCE in str(site.api.get(node(nodes[0]))["spec"]), "the fence")
    assert site.gone() == set(nodes[:1])
    assert "ended" not in site.api.get(made)["status"]


def test_the_records_say_that_pods_were_lost_with_their_nodes(release, site):
    leader = leader_of(release)
    lost_before = leader.metrics().total("reprieve_paused_pods_deleted_total")
    nodes = a_zone(site, "deleted")
    made = lose_three_of(site, nodes)
    for each in nodes[:3]:
        site.api.delete(node(each))

    wait_until(lambda: "nodesDeleted" in site.api.get(made)["status"], "the pause to end")
    status = site.api.get(made)["status"]
    assert (status["lost"], status["evictedAfterwards"], "healthy" in status) == (3, 0, False)
    assert leader.metrics().total("reprieve_paused_pods_deleted_total") == lost_before + 3
    wait_until(lambda: "ended" in site.outages(nodes[0])[0]["status"], "the Outage to end")
    record = site.outages(nodes[0])[0]["status"]
    assert (record["howEnded"], record["workloads"][0]["lost"]) == ("node-deleted", 1)


def test_pause_points_to_what_a_cloud_does(release, site):
    local, in_cloud = site.add_node(), site.add_node()
    site.api.patch(node(in_cloud), {"spec": {"providerID": "aws:///us-east-1a/i-0123"}})
    assert "cloud" not in site.plugin("pause", "-A", "--node", local).stdout
    for selection in (["--node", in_cloud], []):
        text = site.plugin("pause", "-A", *selection).stdout
        assert "belong to a cloud (aws)" in text
        assert "docs/concepts/risks.md" in text


def test_status_names_a_rule_whose_label_no_node_has(release, site):
    site.add_node({"zones": "a"})
    status = site.plugin("status", check=False)
    assert status.returncode == 1
    assert "rule zone pauses nothing: no node has the label zone" in status.stdout
    site.add_node({"zone": "a"})
    assert "pauses nothing" not in site.plugin("status", check=False).stdout
