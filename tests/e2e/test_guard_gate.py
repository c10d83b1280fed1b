"""The gate and the evictor with no pause, against the real controller, under the chart's RBAC."""

import time
from collections.abc import Iterator

import pytest

from harness import ControlPlane, Json, Release, toleration, wait_until
from harness.guarded import (
    BACKLOG_FLAGS,
    Site,
    guarded_release,
    kill_replicas,
    leader_of,
)
from harness.moments import MissedMomentError, done_before
from harness.objects import workload
from harness.outage import OUTAGE, sleep_until

PODS = 24


@pytest.fixture(scope="module")
def cluster() -> Iterator[ControlPlane]:
    with ControlPlane(
        controllers=["job", "statefulset"], controller_manager_flags=BACKLOG_FLAGS
    ) as plane:
        yield plane


@pytest.fixture(scope="module")
def release(cluster: ControlPlane) -> Iterator[Release]:
    with guarded_release(cluster) as installed:
        leader_of(installed)
        yield installed


def fail_until_timers_fire(site: Site, *nodes: str) -> None:
    site.fail(*nodes)
    wait_until(site.tried, "the first timer to fire", interval=0.02)


def test_without_the_guard_pods_are_lost_after_their_node_recovers(site: Site) -> None:
    node = site.add_node()
    pods = site.add_pods("web", PODS, node)
    fail_until_timers_fire(site, node)
    site.recover(node)
    alive_at_recovery = pods - site.gone()

    if not alive_at_recovery:
        raise MissedMomentError("the controller's backlog had drained before the recovery")
    site.wait_gone(pods)
    refused = site.cluster.reprieve("pause", "-A", check=False)
    assert (refused.returncode, "guard.enabled is off" in refused.stderr) == (2, True)


def only_pod(site: Site, app: str) -> Json:
    found = wait_until(lambda: site.api.items(f"{site.pods}?labelSelector=app={app}"), app)
    return found[0]


def test_recovered_pods_and_a_successor_outlast_the_backlog(release: Release, site: Site) -> None:
    node, dead = site.add_node(), site.add_node()
    pods = site.add_pods("web", PODS, node)
    site.api.create(workload("StatefulSet", "db", site.ns, tolerations=[toleration(OUTAGE, 2)]))
    first = only_pod(site, "db")
    binding = {"metadata": {"name": "db-0"}, "target": {"name": dead}}
    site.api.request("POST", f"{site.pods}/db-0/binding", binding).checked()

    fail_until_timers_fire(site, node, dead)
    site.recover(node)
    site.api.delete(first)
    wait_until(lambda: only_pod(site, "db")["metadata"]["uid"] != first["metadata"]["uid"], "db-0")
    successor = only_pod(site, "db")["metadata"]["uid"]
    time.sleep(0.3)  # For a delete that had passed the gate.
    spared = pods - site.gone()
    site.wait_controller_idle()

    assert pods - site.gone() == spared
    if len(spared) <= PODS / 2:
        raise MissedMomentError("most of the controller's backlog had drained before the recovery")
    assert site.get("db-0")["metadata"]["uid"] == successor
    assert "deletionTimestamp" not in site.get("db-0")["metadata"]
    assert "db-0" in site.tried()
    events = site.events("EvictionRefused")
    recovered = f"The pod stays: [not-due] no taint of node {node} evicts pods any more"
    assert {name: events.get(name) for name in spared} == {name: [recovered] for name in spared}
    counted = leader_of(release).metrics().total("reprieve_pods_spared_total", reason="not-due")
    assert counted >= len(spared)
    assert "[not-due] it is not bound to a node" in site.try_as_controller("db-0").message


def add_job(site: Site, name: str, node: str) -> str:
    """Returns the name of its pod. The Job fails if that is lost to a disruption."""
    job = workload("Job", name, site.ns, node=node, tolerations=[toleration(OUTAGE, 2)])
    rule = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
    job["spec"]["podFailurePolicy"] = {"rules": [rule]}
    site.api.create(job)
    return str(only_pod(site, name)["metadata"]["name"])


def why_it_failed(site: Site, job: str, pod: str) -> str:
    site.api.patch(f"{site.pods}/{pod}/status", {"status": {"phase": "Failed"}})
    path = f"/apis/batch/v1/namespaces/{site.ns}/jobs/{job}"
    conditions = wait_until(lambda: site.api.get(path)["status"].get("conditions"), f"Job {job}")
    return str(conditions[0]["reason"])


def test_a_hold_holds_although_the_manager_is_stalled_past_the_timer(
    release: Release, site: Site
) -> None:
    node = site.add_node()
    site.add_pod("held", node, 6)
    tainted = site.fail(node)
    time.sleep(1)

    site.cluster.pause_controller_manager()
    try:
        with done_before(tainted + 5, "the hold"):
            site.plugin("hold", "-n", site.ns, "held")
        sleep_until(tainted + 8)
    finally:
        site.cluster.resume_controller_manager()
    site.wait_controller_idle()

    assert "held" not in site.gone()
    assert "tolerates the taints" in site.try_as_controller("held").message


def test_a_job_sees_each_eviction_as_a_disruption(release: Release, site: Site) -> None:
    first, second = site.add_node(), site.add_node()
    by_controller, by_evictor = add_job(site, "a", first), add_job(site, "b", second)
    site.fail(first)
    made = site.keep_overdue(second, [by_evictor])
    assert site.conditions(by_evictor)["DisruptionTarget"]["status"] == "False"
    site.api.delete(made)
    site.wait_gone([by_controller, by_evictor])

    assert why_it_failed(site, "a", by_controller) == "PodFailurePolicy"
    assert why_it_failed(site, "b", by_evictor) == "PodFailurePolicy"
    [told] = wait_until(lambda: site.events("TaintEviction").get(by_evictor), "its Event")
    assert told.startswith(f"[pause-ended] Evicted from node {second} for its taint {OUTAGE}")


def test_with_reprieve_down_a_pod_stays_unless_the_policy_only_audits(
    release: Release, site: Site
) -> None:
    node = site.add_node()
    site.add_pod("kept", node)
    kill_replicas(release)
    site.fail(node)
    site.wait_tried(["kept"])
    site.wait_controller_idle()
    assert not site.gone()

    release.upgrade({"policy": {"mode": "audit"}})
    wait_until(lambda: site.try_as_controller("kept").ok, "the gate to fail open")
    other = site.add_node()
    site.add_pod("web", other)
    due = site.fail(other) + 2
    assert site.evictions.wait("web") >= due
