"""Pods that a failed node keeps for longer than it seems."""

import json
import time

import pytest

from harness import UNREACHABLE, deployment, node, taint, toleration, wait_until
from harness.guarded import NODE_LEASES, guarded_release, leader_of
from harness.objects import stamp, unix_time
from harness.waiting import repeating

FENCE = "node.kubernetes.io/out-of-service"
POLICY = {"defaults": {"forceDeleteAfter": "5m"}}


@pytest.fixture(scope="module")
def release(cluster):
    values = {"guard": {"enabled": True, "fencing": True}, "policy": POLICY}
    with guarded_release(cluster, values, replicas=1) as installed:
        leader_of(installed)
        yield installed


def schedule(site, *args):
    return json.loads(site.plugin("schedule", "-n", site.ns, "-o", "json", *args).stdout)


def test_commands_give_the_time_of_a_removal_by_force(release, site):
    week = 7 * 86400
    site.set_ready(site.add_node(), "True")
    on = site.add_node()
    site.add_pod(
        "db", on, tolerations=[toleration(UNREACHABLE, 1)], terminationGracePeriodSeconds=week
    )
    [concern] = schedule(site, "--what-if", "unreachable", "--node", on)["concerns"]
    assert (concern["code"], "for 7d5m" in concern["message"]) == ("removed-by-force", True)

    # The node controller writes the taint. It would take a hand-written one off a node new to it.
    site.set_ready(on, "Unknown")
    site.wait_gone(["db"])
    removal = stamp(unix_time(site.get("db")["metadata"]["deletionTimestamp"]) + 300)
    assert f"until {removal}" in schedule(site)["concerns"][0]["message"]
    assert f"until {removal}" in site.plugin("explain", "-n", site.ns).stdout
    assert f"{site.ns}/db at {removal}" in site.plugin("status", check=False).stdout


def test_a_fence_lifts_for_a_kubelet_that_is_heard_and_not_ready(release, site):
    def is_fenced():
        return FENCE in str(site.api.get(node(on))["spec"])

    def renew(_):
        spec = {
            "leaseDurationSeconds": 40,
            "renewTime": stamp(time.time()).replace("Z", ".000000Z"),
        }
        site.api.patch(f"{NODE_LEASES}/{on}", {"spec": spec})

    on = site.add_node()
    site.set_ready(on, "False")
    site.api.set_taints(on, taint(FENCE, "reprieve"))
    time.sleep(3)
    assert is_fenced()
    assert "waits for its network's pod" in site.plugin("status", check=False).stdout

    site.api.request("POST", NODE_LEASES, {"metadata": {"name": on}}).checked()
    with repeating(renew, 1):
        wait_until(lambda: not is_fenced(), "the fence to lift")


def test_a_pod_that_can_return_to_a_dead_node_is_named(cluster, release, site):
    anywhere = [toleration(None, effect="NoSchedule")]
    made = deployment("web", site.ns, tolerations=anywhere)
    [warning] = site.api.try_create(made, dry_run=True).warnings
    assert warning.startswith("[reschedule-loop] spec.template.spec.tolerations[0]")
    checked = cluster.reprieve("check", "-", stdin=json.dumps(made), check=False)
    assert "[reschedule-loop]" in checked.stdout

    on = site.add_node()
    site.add_pod("web", None, tolerations=anywhere, owner="ReplicaSet/web")
    binding = {"metadata": {"name": "web"}, "target": {"name": on}}
    site.api.request("POST", f"{site.pods}/web/binding", binding).checked()
    concerns = schedule(site, "--what-if", "unreachable", "--node", on)["concerns"]
    assert any("can land on the same dead node" in each["message"] for each in concerns)
