"""A failure as the node controller sees it, with its own taints in place of a test's."""

import pytest

from harness import NOT_READY, UNREACHABLE, ControlPlane, node, policy
from harness.heartbeats import GRACE_SECONDS, QUICK_NODE_CONTROLLER, Heartbeats, ready_condition
from harness.objects import unix_time


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controller_manager_flags=QUICK_NODE_CONTROLLER) as plane:
        yield plane


@pytest.fixture
def kubelets(api):
    with Heartbeats(api) as heartbeats:
        yield heartbeats


def test_the_timer_of_a_node_that_is_not_ready_is_shown_and_moved(fleet, serve, kubelets):
    serve(policy(defaults={"evictAfter": 6}))
    for name in fleet.add_many("db", 3, owner="StatefulSet/db", bound=True):
        kubelets.report(fleet.node_of(name), ready=True)

    kubelets.report(fleet.node_of("db-00"), ready=False)
    failed = kubelets.wait_tainted(fleet.node_of("db-00"), NOT_READY)
    with fleet.ahead_of(failed + 6, "db-00"):
        found = fleet.schedule()
        fleet.reprieve("set", "--node", fleet.node_of("db-00"), "--evict-after", "10s")

    assert [(each["name"], each["taint"]) for each in found["evictions"]] == [("db-00", NOT_READY)]
    assert [each["code"] for each in found["concerns"]] == ["stays-terminating"]
    fleet.assert_evicted_at(failed + 10, "db-00")
    assert fleet.schedule()["evictions"] == []


def test_pods_turn_unready_with_a_silent_node_only_if_it_was_ready(fleet, kubelets):
    """So a pod that turned unready with its node rules out an earlier not-ready taint."""
    names = ["was-ready", "was-not-ready"]
    for name in names:
        kubelets.report(fleet.node_of(fleet.add(name, bound=True)), ready=True)
        kubelets.start_pod(fleet.path(name))
    kubelets.report(fleet.node_of("was-not-ready"), ready=False)
    kubelets.wait_tainted(fleet.node_of("was-not-ready"), NOT_READY)

    for name in names:
        kubelets.silence(fleet.node_of(name))
    for name in names:
        kubelets.wait_tainted(fleet.node_of(name), UNREACHABLE)

    def lag(name):
        pair = (fleet.get(name), fleet.api.get(node(fleet.node_of(name))))
        of_pod, of_node = (unix_time(ready_condition(each)["lastTransitionTime"]) for each in pair)
        return of_pod - of_node

    assert ready_condition(fleet.get("was-ready"))["status"] == "False"
    assert 0 <= lag("was-ready") <= 2
    assert lag("was-not-ready") <= -GRACE_SECONDS
    exact = {each["name"]: each["certainty"] == "exact" for each in fleet.schedule()["evictions"]}
    assert exact == {"was-ready": True, "was-not-ready": False}
