"""Nothing that Reprieve does makes a pod go before both its old deadline and the one asked for."""

import json
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (
    NOT_READY,
    UNREACHABLE,
    ControlPlane,
    Server,
    pod,
    policy,
    taint,
    toleration,
    wait_until,
)
from harness.front import kubeconfig
from harness.heartbeats import QUICK_NODE_CONTROLLER, Heartbeats
from harness.moments import done_before, in_time
from harness.objects import unix_time
from harness.outage import OUTAGE, sleep_until
from harness.server import reconciling

REARM = policy(checks={"timer-running": "rearm"})
HOUR = 3600
WEEK = 7 * 24 * HOUR


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controller_manager_flags=QUICK_NODE_CONTROLLER) as plane:
        yield plane


def only_for(name, unreachable):
    """A policy that writes to one pod."""
    times = {"not-ready": HOUR, "unreachable": unreachable}
    rule = {"match": {"podSelector": {"matchLabels": {"name": name}}}, "evictAfter": times}
    return policy(rules=[rule, {"mode": "audit"}])


def test_a_swap_of_the_built_in_taints_leaves_the_first_timer_standing(fleet, tmp_path):
    """A short first timer is not shown as a long one, and a policy edit does not cut a long one."""
    followers = ["synced", "watched", "found-later"]
    file = tmp_path / "policy.yaml"

    def sync(name, unreachable):
        file.write_text(only_for(name, unreachable))
        return fleet.reprieve("sync", name, "--policy", str(file), check=False)

    fleet.add(
        "short", bound=True, tolerations=[toleration(NOT_READY, 14), toleration(UNREACHABLE, HOUR)]
    )
    for name in followers:
        fleet.add(name, bound=True, labels={"name": name})
        assert sync(name, 2).returncode == 0
    nodes = [fleet.node_of(name) for name in ("short", *followers)]

    with (
        Heartbeats(fleet.api) as kubelets,
        Server(fleet.cluster, only_for("watched", 2), reconciling()) as watching,
    ):
        watching.wait_leading()
        for name in ("short", *followers):
            kubelets.report(fleet.node_of(name), ready=True)
            kubelets.start_pod(fleet.path(name))
        for each in nodes:
            kubelets.report(each, ready=False)
        failed, *_ = [kubelets.wait_tainted(each, NOT_READY) for each in nodes]
        for each in nodes:
            kubelets.silence(each)
        swapped = max(kubelets.wait_tainted(each, UNREACHABLE) for each in nodes)

        with done_before(failed + 14, "the swap"):
            [shown] = fleet.schedule("short")["evictions"]
        watching.set_policy(only_for("watched", 3))
        sync("synced", 3)
        with Server(fleet.cluster, only_for("found-later", 3), reconciling()) as newcomer:
            newcomer.wait_leading()
            fleet.assert_evicted_at(failed + 14, "short")
            fleet.assert_stay_past(max(swapped + 3, time.time()), *followers)

    assert shown["certainty"] != "exact"
    assert unix_time(shown["earliest"]) <= failed + 14 <= unix_time(shown["latest"])
    for name in followers:
        assert (fleet.seconds(name, NOT_READY), fleet.phase(name)) == (HOUR, None)
    assert unix_time(shown["evictAt"]) <= swapped + 14


def test_a_longer_time_counts_from_the_binding_or_the_release(fleet, serve):
    serve(REARM, *reconciling())
    timed = [toleration(OUTAGE, 8)]
    host = fleet.node_of(fleet.add("released", tolerations=timed))
    fleet.reprieve("hold", "released")
    fleet.api.create(pod("bound", fleet.ns, tolerations=timed))
    fleet.api.set_taints(host, taint(OUTAGE, added=time.time() - 3 * HOUR))
    time.sleep(3)  # So that counting from their creation would show.

    started = int(time.time())
    fleet.annotate("released", "reprieve/evict", None).checked()
    fleet.bind("bound", host)
    fleet.api.create(pod("pinned", fleet.ns, node=host, tolerations=timed))
    with done_before(started + 7, "the edits"):
        for name in ("released", "bound", "pinned"):
            fleet.set_seconds(name, 12).checked()

    fleet.assert_evicted_at(started + 12, "released", "bound", "pinned")


@pytest.mark.parametrize("action", ["deny", "rearm"])
def test_an_edit_during_a_move_is_followed_or_refused(fleet, serve, action):
    server = serve(policy(checks={"timer-running": action}), *reconciling() * (action == "rearm"))
    phases = ["cancelled", "armed"]
    for phase in phases:
        fleet.add(phase, tolerations=[toleration(OUTAGE, 600)])
    sleep_until(fleet.fail(*phases) + 1)
    commands, edits = [], {}

    def edit_in(phase):
        commands.append(fleet.launch("set", phase, "--evict-after", "6", "--from", "now"))
        fleet.wait_phase(phase, phase)
        with done_before(time.time() + 1.5, "the edit"):
            edits[phase] = fleet.set_seconds(phase, 86400)

    with fleet.controller_paused():
        edit_in("cancelled")
    edit_in("armed")
    due = time.time() + 6
    for command in commands:
        command.wait(60)
    fleet.reprieve("sync", "--policy", str(server.policy_file), "--yes", check=False)

    followed = [phase for phase in phases if edits[phase].ok]
    assert action == "deny" or followed == phases
    for phase in set(phases) - set(followed):
        assert "[timer-running]" in edits[phase].message
    for name in followed:
        wait_until(lambda n=name: n in fleet.evictions.times or not fleet.phase(n), "its move", 40)
    fleet.assert_stay_past(max(due, time.time()), *followed)
    assert [fleet.seconds(phase) for phase in followed] == [86400] * len(followed)


def test_a_move_left_a_week_ago_does_not_shorten_a_new_outage(fleet, serve):
    names = ["undated", "dated"]
    for name in names:
        fleet.add(name, tolerations=[toleration(OUTAGE, 600)])
    with fleet.controller_paused():
        fleet.fail(*names)
        command = fleet.launch("set", "--evict-after", "8", "--yes")
        wait_until(lambda: all(map(fleet.phase, names)), "both moves to start")
        command.kill()
        fleet.recover(*names)
    for name in names:
        state = json.dumps(fleet.state(name))
        aged = re.sub(r"\d{10}", lambda instant: str(int(instant[0]) - WEEK), state)
        fleet.annotate(name, "reprieve/state", aged).checked()

    failed = fleet.fail("dated")
    fleet.api.set_taints(fleet.node_of("undated"), taint(OUTAGE))
    serve(policy(), *reconciling())

    fleet.assert_evicted_at(failed + 8, *names)


def test_ctrl_c_leaves_no_short_remainder_and_says_what_is_left(fleet):
    for name in ("armed", "cancelled"):
        fleet.add(name, tolerations=[toleration(OUTAGE, 600)])
    failed = fleet.fail("armed", "cancelled")

    def interrupt(phase):
        command = fleet.launch("set", phase, "--evict-after", "12")
        fleet.wait_phase(phase, phase)
        command.send(signal.SIGINT)
        command.wait()
        return command

    sleep_until(failed + 1)
    with fleet.controller_paused():
        early = interrupt("cancelled")
    sleep_until(failed + 3)
    interrupt("armed")
    fleet.recover("armed")
    in_time(failed + 11, "the recovery")
    time.sleep(1)  # The controller must see the recovery.
    failed_again = fleet.fail("armed")

    assert early.wait() != 0
    assert f"run the command again:\n  {fleet.ns}/cancelled: " in early.output()
    fleet.assert_evicted_at(failed_again + 12, "armed")
    assert "cancelled" not in fleet.evictions.times


def test_a_webhook_whose_clock_is_slow_gives_the_whole_time(fleet, cluster, tmp_path):
    # To that clock, the API server's certificate is not valid yet.
    trusting = {"server": cluster.url, "insecure-skip-tls-verify": True}
    config = tmp_path / "kubeconfig"
    config.write_text(json.dumps(kubeconfig(trusting, {"token": cluster.tokens["admin"]})))
    server = Server(cluster, REARM, ["--kubeconfig", config, *reconciling()])
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    server.env = {"LD_PRELOAD": str(library), "FAKETIME": "-5m", "DONT_FAKE_MONOTONIC": "1"}
    with server:
        server.register()
        server.wait_leading()
        assert unix_time(server.logs()[0]["time"]) < time.time() - 290
        for name in ("dated", "undated"):
            fleet.add(name, tolerations=[toleration(OUTAGE, 6)])
        failed = fleet.fail("dated")
        fleet.api.set_taints(fleet.node_of("undated"), taint(OUTAGE))
        with done_before(failed + 5, "the edits"):
            for name in ("dated", "undated"):
                fleet.set_seconds(name, 10).checked()

        fleet.assert_evicted_at(failed + 10, "dated", "undated")


@pytest.mark.parametrize("apply", [["apply"], ["apply", "--server-side", "--force-conflicts"]])
def test_applying_the_manifest_again_keeps_what_set_gave(fleet, serve, apply):
    serve(policy(defaults={"evictAfter": {"not-ready": 60, "unreachable": 60, OUTAGE: 60}}))
    own = [toleration(UNREACHABLE, 8), toleration(OUTAGE, 8)]
    manifest = json.dumps(pod("web", fleet.ns, tolerations=own))
    fleet.cluster.kubectl(*apply, "-f", "-", stdin=manifest)
    fleet.reprieve("set", "web", "--evict-after", "24h")

    fleet.cluster.kubectl(*apply, "-f", "-", stdin=manifest)

    assert [fleet.seconds("web", key) for key in (NOT_READY, UNREACHABLE, OUTAGE)] == [86400] * 3
