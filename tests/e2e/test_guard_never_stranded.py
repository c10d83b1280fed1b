"""An overdue pod goes, or something says why it cannot: whatever a tenant or another pod does."""

import contextlib
import threading
import time

import pytest

from harness import NOT_READY, ControlPlane, taint, toleration, wait_until
from harness.front import Front, forward, refusal
from harness.guarded import (
    change_leader,
    guarded_release,
    leader_of,
    new_site,
    pause,
    stop_replicas,
)
from harness.hanging import hanging_deletes
from harness.moments import in_time
from harness.objects import unique
from harness.outage import OUTAGE
from harness.waiting import repeating
from harness.zones import budget

MAX = 6
BUDGET_WAIT = 8
POLICY = {
    "guard": {"evictionsPerSecond": 50},
    "rules": [
        {
            "name": "bounded",
            "match": {"podSelector": {"matchLabels": {"app": "bounded"}}},
            "evictAfter": {OUTAGE: 4},
            "max": MAX,
        },
        {
            "name": "budgeted",
            "match": {"podSelector": {"matchLabels": {"app": "budgeted"}}},
            "respectBudgetsFor": BUDGET_WAIT,
        },
        {
            "name": "patient",
            "match": {"podSelector": {"matchLabels": {"app": "patient"}}},
            "respectBudgetsFor": "30m",
        },
    ],
}


@pytest.fixture(scope="module")
def cluster():
    flags = ["--kube-api-qps=200", "--kube-api-burst=200"]
    with ControlPlane(controllers=["disruption"], controller_manager_flags=flags) as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
def release(cluster):
    with guarded_release(cluster, {"policy": POLICY}, replicas=1) as installed:
        leader_of(installed)
        yield installed


@pytest.fixture(scope="module")
def tenant(cluster):
    cluster.grant("bob", ["get", "patch"], "pods")
    with contextlib.closing(cluster.api_as("bob")) as api:
        yield api


def wait_controller_gives_up(site, name):
    site.wait_tried([name])
    site.wait_controller_idle()
    assert not site.gone()


def test_a_tenant_cannot_hide_a_pods_time(release, site, tenant):
    node = site.add_node()
    site.add_pod("web", node, 4, labels={"app": "bounded"})
    paused = site.api.create(pause("once", nodes=[node]))
    tainted = site.fail(node)
    time.sleep(2)
    unused = toleration("example.com/unused", 10 * 365 * 86400)
    steps = [
        {"op": "add", "path": "/spec/tolerations/-", "value": unused},
        {"op": "replace", "path": "/metadata/managedFields", "value": [{}]},
    ]
    for step in steps:
        tenant.patch(f"{site.pods}/web", [step], "json")
    assert "managedFields" not in site.get("web")["metadata"]
    wait_controller_gives_up(site, "web")
    change_leader(release)

    site.api.delete(paused)
    assert site.evictions.wait("web") >= tainted + 4


def test_a_tenant_cannot_keep_a_pod_by_editing_it_without_end(site, tenant):
    node = site.add_node()
    site.add_pod("web", node)
    paused = site.api.create(pause("once", nodes=[node]))
    site.fail(node)
    wait_controller_gives_up(site, "web")

    def edit(_):
        tenant.try_patch(f"{site.pods}/web", {"metadata": {"labels": {"edit": unique("e")}}})

    with repeating(edit, 0), repeating(edit, 0), repeating(edit, 0):
        site.api.delete(paused)
        site.wait_gone(["web"])
    [told] = wait_until(lambda: site.events("TaintEviction").get("web"), "the evictor's Event")
    assert told.startswith("[pause-ended]")


def test_a_namespace_whose_deletes_hang_holds_up_no_other(cluster, release, site):
    first, second = site.add_node(), site.add_node()
    with new_site(cluster) as hanging:
        stuck = hanging.add_pods("stuck", 80, first, 1)
        others = site.add_pods("web", 10, second, 1)
        pauses = hanging.keep_overdue(first, stuck), site.keep_overdue(second, others)
        with hanging_deletes(cluster, hanging.ns) as calls:
            site.api.delete(pauses[0])
            wait_until(lambda: len(calls) >= 20, "deletes to hang", 40)
            site.api.delete(pauses[1])
            site.wait_gone(others)
            assert not hanging.gone()
            told = wait_until(lambda: hanging.events("EvictionBlocked"), "an Event", 40, 0.5)
            assert all("[delete-failed]" in each[0] for each in told.values())
            metrics = leader_of(release).metrics
            wait_until(
                lambda: metrics().total("reprieve_pods_blocked", reason="delete-failed"),
                "the metric",
            )
        hanging.wait_gone(stuck, 90)


def add_ready_pod_under_a_strict_budget(site, node, app, tolerations):
    site.add_pod("web", node, tolerations=tolerations, labels={"app": app})
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    site.api.patch(f"{site.pods}/web/status", {"status": ready}, "strategic")
    made = site.api.create(budget("never", site.ns, app, 1))
    wait_until(lambda: site.api.get(made)["status"]["currentHealthy"], "the budget's status")


def test_no_pod_of_a_failed_node_waits_for_a_budget(site):
    site.set_ready(site.add_node(), "True")
    node = site.add_node()
    site.set_ready(node, "False")  # The node controller marks the pods only when a node changes.
    add_ready_pod_under_a_strict_budget(site, node, "patient", [toleration(NOT_READY, 5)])
    site.wait_gone(["web"], 60)
    assert site.conditions("web")["Ready"]["status"] == "True"
    assert site.events("EvictionWaits") == {}


@pytest.mark.parametrize("bare", [False, True])
def test_other_taints_do_not_prolong_the_wait_for_a_budget(site, bare):
    node = site.add_node(bare=bare)
    add_ready_pod_under_a_strict_budget(site, node, "budgeted", [])
    maintenance = taint("example.com/maintenance")

    def add_another(count):
        effect = ("NoSchedule", "NoExecute")[count % 2]
        site.api.set_taints(node, maintenance, taint(f"example.com/other-{count}", effect=effect))

    tainted = time.time()
    site.api.set_taints(node, maintenance)
    with repeating(add_another, 2):
        assert site.evictions.wait("web", BUDGET_WAIT + 20) >= tainted + BUDGET_WAIT - 1
    assert ("managedFields" in site.api.get(f"/api/v1/nodes/{node}")["metadata"]) != bare


def test_a_pod_goes_after_a_resume_although_nothing_tells_its_timer(release, site):
    node = site.add_node()
    site.add_pod("web", node, 8)
    site.api.create(pause("long", nodes=[node]))
    stop_replicas(release)
    tainted = time.time()
    site.api.set_taints(node, taint(OUTAGE))
    time.sleep(2)
    edit = {"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 9}
    site.api.patch(f"{site.pods}/web", [edit], "json")
    release.start_replicas(1)
    release.wait_serving()
    in_time(tainted + 7, "the gate")
    wait_controller_gives_up(site, "web")
    site.api.patch(f"{site.pods}/web/status", {"status": {"conditions": []}})  # The proof too.

    change_leader(release)
    site.plugin("resume", "long", "--yes")
    site.wait_gone(["web"])
    assert site.gone() == {"web"}


def unlistable_pauses(request):
    return refusal(500, "no pauses today") if request.path.endswith("/pauses") else None


def forbidden_lease(request):
    is_managers = request.path.endswith("/leases/kube-controller-manager")
    return refusal(403, "no such right") if is_managers else None


def slow_calls(request):
    # A leader whose own Lease is that slow soon stops leading, which another alert tells of.
    if "watch" not in request.query and "/leases/" not in request.path:
        time.sleep(2.5)


@pytest.mark.parametrize(
    ("fault", "task", "cause"),
    [
        (unlistable_pauses, "read-pauses", "no pauses today"),
        (forbidden_lease, "read-manager-lease", "no such right"),
        (slow_calls, "evict-in-time", "takes over 2 s"),
    ],
)
def test_a_leader_that_cannot_evict_says_why(cluster, release, site, fault, task, cause):
    faulty = threading.Event()

    def answer(request):
        return (faulty.is_set() and fault(request)) or forward(site.api, request)

    def failing():
        return leader.metrics().total("reprieve_guard_failing", task=task)

    node = site.add_node()
    site.add_pod("web", node, 1)
    with Front(cluster.folder, cluster.authority, answer) as front:
        kubeconfig = front.kubeconfig({"tokenFile": str(release.token_file)})
        leader = change_leader(release, "--kubeconfig", str(kubeconfig))
        made = site.keep_overdue(node, ["web"])
        try:
            faulty.set()
            site.api.delete(made)
            wait_until(failing, "the metric that the alert reads", 60, 0.5)
            wait_until(
                lambda: cause in site.plugin("status", check=False).stdout, "status", 30, 0.5
            )
            faulty.clear()
            site.wait_gone(["web"], 60)
            wait_until(lambda: not failing(), "the metric to clear", 60, 0.5)
        finally:
            change_leader(release)
