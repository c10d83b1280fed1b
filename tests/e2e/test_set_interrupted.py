"""`set` when it is killed, and when the controller manager or the API server fails under it."""

import pytest

from harness import ControlPlane, Server, toleration
from harness.moments import in_time
from harness.outage import OUTAGE


@pytest.fixture(scope="module")
def cluster():
    """Of its own, since these tests stop its parts."""
    with ControlPlane() as plane:
        yield plane


def unfinished(fleet):
    return {each["name"] for each in fleet.schedule()["concerns"] if each["code"] == "unfinished"}


def test_killed_after_any_step_it_evicts_nothing_early_and_finishes_when_run_again(fleet):
    phases = ["cancelled", "probing", "armed"]
    with Server(fleet.cluster) as server:
        server.register()
        for phase in phases:
            fleet.add(phase, tolerations=[toleration(OUTAGE, 7)])
        failed = fleet.fail(*phases)
        # A pod that has no timer to cancel is probed.
        with fleet.ahead_of(failed + 7, "probing"):
            fleet.reprieve("set", "probing", "--evict-after", "never")
        fleet.api.patch(
            fleet.path("probing"),
            {"metadata": {"annotations": {"reprieve/state": f'{{"v":1,"kept":{{"{OUTAGE}":7}}}}'}}},
        )
        for phase in phases:
            command = fleet.launch("set", phase, "--evict-after", "16")
            try:
                with fleet.ahead_of(failed + 7, *{phase} - {"probing"}):
                    fleet.wait_phase(phase, phase)
            finally:
                command.kill()
            fleet.caught_in(phase, phase)

        assert unfinished(fleet) == set(phases)
        assert (
            "3 pods; their retimes were interrupted; run kubectl reprieve sync"
            in fleet.reprieve("status", check=False).stdout
        )
        fleet.assert_stay_past(failed + 7, *phases)
        in_time(failed + 14, "the second run")
        fleet.reprieve("set", "--evict-after", "16", "--yes")

        assert unfinished(fleet) == set()
        assert [fleet.seconds(phase) for phase in phases] == [16] * 3
        fleet.assert_evicted_at(failed + 16, *phases)


def test_a_paused_controller_is_waited_for_and_then_given_up_on(fleet):
    for name in ("given-up", "waited-for"):
        fleet.add(name, tolerations=[toleration(OUTAGE, 600)])
    failed = fleet.fail("given-up", "waited-for")
    fleet.assert_stay_past(failed - 1, "given-up")  # The timers have started.

    with fleet.controller_paused():
        patient = fleet.launch("set", "waited-for", "--evict-after", "15")
        hasty = fleet.reprieve(
            "set", "given-up", "--evict-after", "15", "--confirm-timeout", "1s", check=False
        )
        assert hasty.returncode == 1
        assert "given-up: the controller manager did not confirm" in hasty.stdout
        assert fleet.seconds("given-up") is None
        assert fleet.phase("waited-for") in ("cancelled", "probing")

    assert patient.wait() == 0, patient.output()
    fleet.assert_evicted_at(failed + 15, "waited-for")
    assert unfinished(fleet) == {"given-up"}
    fleet.assert_stay_past(failed + 14, "given-up")


def test_a_controller_that_restarts_before_it_confirms_is_probed(fleet):
    fleet.add("web", tolerations=[toleration(OUTAGE, 600)])
    failed = fleet.fail("web")
    fleet.cluster.stop_controller_manager()

    command = fleet.launch("set", "web", "--evict-after", "10")
    fleet.wait_phase("web", "cancelled")
    fleet.cluster.start_controller_manager()

    assert command.wait(60) == 0, command.output()
    fleet.assert_evicted_at(failed + 10, "web")


def test_a_node_that_recovers_in_the_middle_leaves_the_full_time(fleet):
    fleet.fail(fleet.add("web", tolerations=[toleration(OUTAGE, 600)]))
    with fleet.controller_paused():
        command = fleet.launch("set", "web", "--evict-after", "20m")
        fleet.wait_phase("web", "cancelled")
        fleet.recover("web")
        assert command.wait() == 0, command.output()

    assert (fleet.seconds("web"), fleet.phase("web")) == (1200, None)


def test_a_hold_in_the_middle_is_not_lifted(fleet):
    failed = fleet.fail(fleet.add("web", tolerations=[toleration(OUTAGE, 600)]))
    with fleet.controller_paused():
        command = fleet.launch("set", "web", "--evict-after", "2")
        fleet.wait_phase("web", "cancelled")
        fleet.reprieve("hold", "web")

    command.wait()
    assert "it is held" in command.output()
    assert fleet.seconds("web") is None
    fleet.assert_stay_past(failed + 2, "web")


def test_an_api_server_restart_in_the_middle_is_waited_out(fleet):
    fleet.fail(fleet.add("web", tolerations=[toleration(OUTAGE, 600)]))
    command = fleet.launch("set", "web", "--evict-after", "20m")
    fleet.wait_phase("web", "armed")

    fleet.cluster.restart_api_server()

    assert command.wait(60) == 0, command.output()
    assert (fleet.seconds("web"), fleet.phase("web")) == (1200, None)
