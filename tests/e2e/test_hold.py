"""`hold` and `release`, and what all the commands that write have in common."""

import os
import pty
import subprocess
import time

import pytest

from harness import Server, node, pod, policy, reprieve_binary, taint, toleration, wait_until
from harness.moments import done_before
from harness.outage import OUTAGE, sleep_until

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"


def settings(fleet, name):
    """But for the record of which command made the change, and when."""
    stored, state = fleet.get(name), fleet.state(name)
    del state["changed"]
    annotations = stored["metadata"]["annotations"] | {"reprieve/state": state}
    return stored["spec"]["tolerations"], annotations


def test_a_hold_stops_a_timer_and_a_release_starts_it_again_with_no_webhook(fleet):
    pods = fleet.add_many("web", 3, tolerations=[toleration(OUTAGE, 4)])
    original = fleet.get("web-00")["spec"]["tolerations"]
    failed = fleet.fail(*pods)

    with fleet.ahead_of(failed + 4, *pods):
        done = fleet.reprieve("hold", "--yes")
    assert done.stdout.endswith("\n3 pods held.\n")
    fleet.assert_stay_past(failed + 4, *pods)
    assert [each["name"] for each in fleet.schedule()["held"]] == pods

    released = time.time()
    fleet.reprieve("release", "pod/web-00")
    assert fleet.get("web-00")["spec"]["tolerations"] == original
    fleet.assert_evicted_at(released + 4, "web-00")
    assert fleet.evictions.times.keys() == {"web-00"}


def test_the_command_gives_the_same_pod_as_the_annotation(fleet, serve):
    server = serve(policy(defaults={"evictAfter": 60}))
    names = ["annotated", "with-webhook", "without-webhook"]
    for name in names:
        fleet.add(name, tolerations=[toleration(OUTAGE, 30), toleration(None, 90)])

    fleet.cluster.kubectl("annotate", "-n", fleet.ns, "pod", "annotated", "reprieve/evict=false")
    fleet.reprieve("hold", "with-webhook")
    server.unregister()
    fleet.reprieve("hold", "without-webhook")

    assert settings(fleet, "annotated") == settings(fleet, "with-webhook")
    assert settings(fleet, "annotated") == settings(fleet, "without-webhook")
    assert fleet.seconds("annotated", OUT_OF_SERVICE) == 90


def test_it_works_while_a_registered_webhook_is_down(fleet, cluster):
    with Server(cluster) as server:
        server.register(failurePolicy="Ignore")
        fleet.add("web", tolerations=[toleration(OUTAGE, 600)])
        server.process.kill()

        fleet.reprieve("hold", "web")
        assert fleet.seconds("web") is None
        fleet.reprieve("release", "web")
        assert fleet.seconds("web") == 600


def test_the_nearest_deadline_goes_first(fleet):
    times = {"a": 900, "b": 300, "c": 600}
    fleet.add("a-healthy")
    for name, seconds in times.items():
        fleet.add(name, tolerations=[toleration(OUTAGE, seconds)])
    fleet.fail(*times)

    fleet.reprieve("hold", "--yes", "--parallel", "1")

    versions = fleet.versions()
    assert sorted(versions, key=lambda name: int(versions[name])) == ["b", "c", "a", "a-healthy"]


def test_the_summary_names_every_pod_that_is_not_safe(fleet, cluster):
    fleet.add("fine")
    fleet.add("daemon", owner="DaemonSet/agent")
    fleet.add("overdue", tolerations=[toleration(OUTAGE, 1)])
    fleet.add("undated", tolerations=[toleration(OUTAGE, 3)])
    fleet.add("fenced", tolerations=[toleration(None, 600)])
    fleet.add("intolerant")
    cluster.pause_controller_manager()
    try:
        failed = fleet.fail("overdue", "intolerant")
        fleet.api.set_taints(fleet.node_of("undated"), taint(OUTAGE))
        fleet.api.set_taints(fleet.node_of("fenced"), taint(OUT_OF_SERVICE, added=failed))
        sleep_until(failed + 1)
        with done_before(failed + 3, "the hold"):
            done = fleet.reprieve("hold", "--yes", check=False)
    finally:
        cluster.resume_controller_manager()

    report = done.stdout[done.stdout.index("Left alone") :].replace(fleet.ns + "/", "")
    due = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(failed + 1))
    assert report.splitlines() == [
        "Left alone:",
        "  1 pod: it belongs to a DaemonSet",
        "The start of their timers is unknown, so those may have fired already:",
        "  undated: a taint has no timeAdded, so the start of the timer is unknown",
        "Perhaps too late; a timer that has fired still deletes its pod:",
        f"  overdue: it was due at {due}",
        "Not changed:",
        "  fenced: its node is marked out of service, which Reprieve never overrides",
        "  intolerant: it does not tolerate a taint on its node, and is evicted at once",
        "3 pods held, 1 of them perhaps too late, 1 left alone, 2 not changed.",
    ]
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "held"),
    [
        (["a", "pods/b"], "ab"),
        (["-l", "app in (web)"], "ac"),
        (["-l=app=web"], "ac"),
        (["--node", "{ns}-b"], "b"),
        (["--node", "{ns}-a,{ns}-c", "--node", "{ns}-b", "-l", "app=web"], "ac"),
        (["--node-selector", "zone={ns}"], "bc"),
        (["-A", "--node-selector", "zone={ns}", "--node", "{ns}-c"], "c"),
        (["--node-selector", "zone=none"], ""),
        (["--dry-run"], ""),
    ],
)
def test_selection(fleet, arguments, held):
    fleet.add("a", labels={"app": "web"})
    fleet.add("b", {"zone": fleet.ns})
    fleet.add("c", {"zone": fleet.ns}, labels={"app": "web"})

    fleet.reprieve("hold", "--yes", *(word.format(ns=fleet.ns) for word in arguments))

    assert "".join(name for name in "abc" if fleet.state(name).get("held")) == held


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Give --yes"),
        (["absent"], 1, "absent: no such pod"),
        (["-l", ""], 2, "it is empty"),
        (["-l="], 2, "it is empty"),
        (["--node", ""], 2, "it is empty"),
        (["-l", "a b c"], 2, "unable to parse requirement"),
        (["-A", "web-00"], 2, "excludes"),
        (["../web-00"], 2, "cannot be the name of a pod"),
        (["--context", "absent"], 2, "absent"),
    ],
)
def test_refusals_change_nothing(fleet, arguments, status, message):
    fleet.add_many("web", 2)
    before = fleet.versions()

    done = fleet.reprieve("hold", *arguments, check=False)

    assert message in done.stdout + done.stderr
    assert (done.returncode, fleet.versions()) == (status, before)


def test_a_pod_that_was_edited_or_replaced_after_the_plan_is_read_again(fleet, cluster, tmp_path):
    names = ["edited", "moved", "relabelled", "replaced", "restarted"]
    fleet.api.create(node(fleet.ns, {"zone": fleet.ns}))

    def create(name, on=fleet.ns, seconds=600):
        timed = [toleration(OUTAGE, seconds)]
        fleet.api.create(pod(name, fleet.ns, node=on, labels={"app": "web"}, tolerations=timed))

    for name in names:
        create(name)
    log = tmp_path / "log"
    words = [reprieve_binary(), "hold", "-n", fleet.ns, "-l", "app=web", "--node", fleet.ns]
    with log.open("w") as out:
        command = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=out, stderr=out, env=cluster.environment()
        )
    wait_until(lambda: "[y/N]" in log.read_text(), "the question")

    edit = [{"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 77}]
    fleet.api.patch(fleet.path("edited"), edit, "json")
    fleet.api.patch(fleet.path("relabelled"), {"metadata": {"labels": {"app": "db"}}})
    fleet.api.patch(fleet.path("restarted") + "/status", {"status": {"message": "again"}})
    for name, on in [("replaced", fleet.ns), ("moved", "elsewhere")]:
        fleet.api.delete(fleet.path(name))
        create(name, on, seconds=88)
    command.communicate(b"y\n", timeout=30)

    restored = {name: fleet.state(name).get("restore", {}).get(OUTAGE) for name in names}
    assert restored == {
        "edited": [77],
        "moved": None,
        "relabelled": None,
        "replaced": [88],
        "restarted": [600],
    }
    assert "2 pods: it has changed, and is no longer selected" in log.read_text()


def test_a_user_who_may_not_read_nodes_can_still_hold(fleet, cluster):
    fleet.add("web", tolerations=[toleration(OUTAGE, 600)])
    rights = cluster.grant("alice", ["get", "list", "patch"], "pods")
    try:
        done = fleet.reprieve("hold", "web", user="alice")
    finally:
        for right in rights:
            fleet.api.delete(right)

    assert "deadlines are unknown" in done.stderr
    assert fleet.seconds("web") is None


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_progress_and_colour(fleet, cluster, no_color, coloured):
    fleet.add_many("web", 25)
    ours, theirs = pty.openpty()
    environment = {**cluster.environment(), "TERM": "xterm", "NO_COLOR": no_color}
    words = [reprieve_binary(), "hold", "-n", fleet.ns, "--yes"]
    subprocess.run(words, stdout=theirs, stderr=theirs, env=environment, check=True, timeout=30)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)

    assert b"\r\033[KWriting: " in shown
    assert (b"\033[32m25 pods held." in shown) == coloured


def test_kubectl_runs_it_as_a_plugin(fleet, cluster, monkeypatch):
    monkeypatch.setenv("PATH", f"{reprieve_binary().parent}:{os.environ['PATH']}")
    fleet.add("web")

    done = cluster.kubectl("reprieve", "-n", fleet.ns, "hold", "web")

    assert done.stdout.endswith("1 pod held.\n")
    assert "\033" not in done.stdout + done.stderr
    assert "A hold does not stop" in cluster.kubectl("reprieve", "hold", "--help").stdout
