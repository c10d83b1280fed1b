"""A node that keeps coming back, and pods that a failed node keeps for longer than it seems."""

import json
import time

import pytest

from harness import UNREACHABLE, deployment, node, taint, toleration, wait_until
from harness.guarded import change_leader, guarded_release, leader_of
from harness.moments import in_time
from harness.objects import stamp, unix_time
from harness.outage import OUTAGE, sleep_until
from harness.waiting import repeating

SECONDS = 24
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
FENCE = "node.kubernetes.io/out-of-service"


def rule(name, **fields):
    return {"name": name, "match": {"podSelector": {"matchLabels": {"app": name}}}, **fields}


POLICY = {
    "defaults": {"forceDeleteAfter": "5m"},
    "rules": [
        rule("web", countFlapsWithin="10m"),
        rule("audited", countFlapsWithin="10m", mode="audit"),
    ],
}


@pytest.fixture(scope="module")
def release(cluster):
    values = {"guard": {"enabled": True, "fencing": True}, "policy": POLICY}
    with guarded_release(cluster, values, replicas=1) as installed:
        leader_of(installed)
        yield installed


def schedule(site, *args):
    return json.loads(site.plugin("schedule", "-n", site.ns, "-o", "json", *args).stdout)


def test_flaps_add_up_across_a_change_of_leader(release, site):
    on = site.add_node()
    for app in ("web", "audited", "plain"):
        site.add_pod(app, on, SECONDS, labels={"app": app})
    for _ in range(2):
        tainted = site.fail(on)
        sleep_until(tainted + 8)
        site.recover(on)
        in_time(tainted + 10, "the recovery")
        time.sleep(1)

    def spells():
        stored = [each["status"].get("flaps", {}).get("spells", []) for each in site.outages(on)]
        return next((each for each in stored if len(each) == 2), None)

    earlier = sum(
        unix_time(s["to"]) - unix_time(s["from"]) for s in wait_until(spells, "two spells")
    )
    assert 14 <= earlier <= 22
    left = SECONDS - earlier
    leader = change_leader(release)
    supposed = schedule(site, "--what-if", OUTAGE, "--node", on)["evictions"]
    assert {each["name"]: each["secondsLeft"] for each in supposed}["web"] == left
    assert site.gone() == set()

    tainted = site.fail(on)
    assert int(tainted) + left <= site.evictions.wait("web")
    wait_until(
        lambda: any(each.get("field") == "countFlapsWithin" for each in leader.logs()), "the log"
    )
    gone = site.gone()
    in_time(tainted + SECONDS - 1, "the look at the other pods")
    assert gone == {"web"}
    [event] = wait_until(lambda: site.events("TaintEviction").get("web"), "its Event")
    assert event.startswith("[flapping]")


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
        site.api.patch(f"{LEASES}/{on}", {"spec": spec})

    on = site.add_node()
    site.set_ready(on, "False")
    site.api.set_taints(on, taint(FENCE, "reprieve"))
    time.sleep(3)
    assert is_fenced()
    assert "waits for its network's pod" in site.plugin("status", check=False).stdout

    site.api.request("POST", LEASES, {"metadata": {"name": on}}).checked()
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
