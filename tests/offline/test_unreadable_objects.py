"""Every command names an object that it cannot read, and serves the others."""

import pytest

from harness import node, pod, policy, taint, toleration
from harness.front import Reply, kubeconfig, listing, refusal
from harness.stand_in import StandIn

HOLD = {"reprieve/evict": "false"}
GOOD = pod("good", "default", node="n", annotations=HOLD, tolerations=[toleration("a", 5)])
ODD = pod("odd", "default", node="n", tolerations=[{"tolerationSeconds": "soon"}])


def answer(request):
    if request.method != "GET":
        return refusal(403, "read only")
    if request.path.endswith("/pods"):
        return listing("Pod", [ODD, GOOD])
    if request.path.endswith("/pods/odd"):
        return Reply(ODD)
    if request.path.endswith("/nodes/n"):
        return Reply(node("n", taints=[{"key": 7}]))
    if request.path.endswith(("/namespaces", "/nodes", "configurations")):
        return listing("Any", [{"metadata": {"name": "strange", "labels": 7}, "webhooks": 7}])
    return refusal(404, "not found")


@pytest.mark.parametrize(
    ("words", "status", "of_the_other"),
    [
        ("schedule", 0, "[hold-disagrees] default/good"),
        ("list", 0, "Pod/good"),
        ("explain", 0, "default/good on n"),
        ("explain odd", 0, ""),
        ("status", 1, "1 in all namespaces"),
        ("hold", 1, "default/good: "),
        ("release", 1, "default/good: "),
        ("set --evict-after 1h", 1, "default/good: "),
        ("sync --policy policy.yaml", 1, "default/good: "),
        ("undo", 1, "1 already as asked"),
    ],
)
def test_it_is_named_and_skipped(tmp_path, words, status, of_the_other):
    with StandIn(tmp_path) as server:
        server.write(".kube/config", kubeconfig(server.cluster, {"token": "t"}))
        server.write("policy.yaml", policy())
        server.answer = answer
        done = server.reprieve(*words.split())

    assert done.returncode == status, done.stderr
    assert "default/odd" in done.stdout + done.stderr
    assert of_the_other in done.stdout


@pytest.mark.parametrize("where", ["-A", "-ndefault"])
@pytest.mark.parametrize(("labels", "paused"), [({}, True), (7, False)])
def test_no_pod_is_called_paused_in_an_unreadable_namespace(tmp_path, where, labels, paused):
    stored = {"metadata": {"name": "default", "labels": labels}}
    gate = {"webhooks": [{"name": "evictions.validate.reprieve"}]}
    tainted = node("n", taints=[taint("a")])
    replies = {
        "pauses": listing("Pause", [{"metadata": {"name": "incident"}, "spec": {}}]),
        "validatingwebhookconfigurations": listing("Any", [gate]),
        "namespaces": listing("Namespace", [stored]),
        "default": Reply(stored),
        "nodes": listing("Node", [tainted]),
        "n": Reply(tainted),
        "pods": listing(
            "Pod", [pod("good", "default", node="n", tolerations=[toleration("a", 5)])]
        ),
    }

    def with_a_pause(request):
        return replies.get(request.path.rpartition("/")[2], refusal(403, request.path))

    with StandIn(tmp_path) as server:
        server.write(".kube/config", kubeconfig(server.cluster, {"token": "t"}))
        server.answer = with_a_pause
        done = server.reprieve("schedule", where)

    assert done.returncode == 0, done.stderr
    assert "default/good" in done.stdout
    assert ("paused" in done.stdout) == paused
