"""Each check behind the real API server, on pods and on every kind of template."""

import json
from collections.abc import Iterator

import pytest

from harness import (
    NOT_READY,
    ControlPlane,
    Server,
    node,
    pod,
    policy,
    taint,
    toleration,
    toleration_seconds,
    unique,
    wait_until,
)
from harness.objects import WORKLOAD_KINDS, workload

A = "example.com/a"
POLICY = policy(
    defaults={"evictAfter": {"not-ready": 60, "unreachable": 60, A: "1h"}, "max": "24h"}
)
DESCHEDULER = "descheduler.alpha.kubernetes.io/evict"

# The pod's fields, and the field that the message names.
DENIED = {
    "shadowed": ({"tolerations": [toleration(A, 20), toleration(A, 8)]}, "spec.tolerations[1]"),
    "overflow": ({"tolerations": [toleration("b", 9223372037)]}, "spec.tolerations[0]"),
    "negative": ({"tolerations": [toleration(A, -1)]}, "spec.tolerations[0]"),
    "out-of-bounds": ({"tolerations": [toleration(NOT_READY)]}, "spec.tolerations[0]"),
    "bad-annotation": (
        {"annotations": {"reprieve/evict": "no"}},
        "metadata.annotations[reprieve/evict]",
    ),
}
WARNED = {
    "never-matches": (
        {"tolerations": [toleration(NOT_READY, 5, operator="Equal", value="x")]},
        "spec.tolerations[0]",
    ),
    "descheduler-annotation": (
        {"annotations": {DESCHEDULER: "false"}},
        f"metadata.annotations[{DESCHEDULER}]",
    ),
}
WARNED_ON_TEMPLATES = {
    "looks-builtin": ({"tolerations": [toleration(NOT_READY, 300)]}, "spec.tolerations[0]"),
    "reschedule-loop": ({"node": "edge-7"}, "spec.nodeName"),
}
TEMPLATE_PATHS = dict.fromkeys(WORKLOAD_KINDS, "spec.template.") | {
    "CronJob": "spec.jobTemplate.spec.template.",
    "Pod": "",
}


@pytest.fixture(scope="module", autouse=True)
def server(cluster: ControlPlane) -> Iterator[Server]:
    with Server(cluster, POLICY) as running:
        running.register(nodes=True)
        yield running


@pytest.fixture
def tainted(api) -> Iterator[str]:
    stored = api.create(node(unique("node"), taints=[taint(A)]))
    yield stored["metadata"]["name"]
    api.delete(stored)


def manifest_of(kind, name, ns, **fields):
    return pod(name, ns, **fields) if kind == "Pod" else workload(kind, name, ns, **fields)


def with_seconds(stored, key, seconds):
    """A patch of one toleration."""
    entries = stored["spec"]["tolerations"]
    edited = [toleration(key, seconds) if entry["key"] == key else entry for entry in entries]
    return {"spec": {"tolerations": edited}}


@pytest.mark.parametrize("kind", TEMPLATE_PATHS)
def test_kubectl_shows_each_denial_and_warning(cluster, ns, kind):
    warned = WARNED if kind == "Pod" else WARNED | WARNED_ON_TEMPLATES
    cases = DENIED | warned | {"clean": ({}, "")}
    items = [manifest_of(kind, code, ns, **fields) for code, (fields, _) in cases.items()]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    done = cluster.kubectl("create", "-f", "-", "-o", "name", stdin=listed, check=False)

    assert {line.split("/")[1] for line in done.stdout.split()} == {*warned, "clean"}
    assert len(done.stderr.splitlines()) == len(cases) - 1
    for code, (_, field) in (DENIED | warned).items():
        start = "denied the request:" if code in DENIED else "Warning:"
        assert f"{start} [{code}] {TEMPLATE_PATHS[kind]}{field}: " in done.stderr


@pytest.mark.parametrize("code", DENIED)
def test_an_edit_is_denied_but_a_controllers_creation_is_not(api, ns, code):
    fields, _ = DENIED[code]
    created = api.try_create(pod("owned", ns, owner="ReplicaSet/web", **fields))
    assert created.ok
    assert created.warnings[0].startswith(f"[{code}] ")

    api.create(workload("Deployment", "web", ns))
    edit = workload("Deployment", "web", ns, **fields)
    refusal = api.try_patch(edit, edit)
    assert (refusal.status, f"[{code}] spec.template." in refusal.message) == (403, True)


def test_a_template_is_never_changed(api, ns):
    template = api.create(workload("Deployment", "web", ns))["spec"]["template"]
    assert "tolerations" not in template["spec"]
    assert "annotations" not in template["metadata"]


def test_a_pod_that_is_already_wrong_can_be_labelled_and_deleted(cluster, api, ns):
    manifest = pod("web", ns, owner="ReplicaSet/web", **DENIED["shadowed"][0])
    manifest["metadata"]["finalizers"] = ["example.com/keep"]
    api.create(manifest)
    assert cluster.kubectl("label", "-n", ns, "pod/web", "a=b").stderr == ""
    api.delete(manifest)
    api.patch(manifest, {"metadata": {"finalizers": None}})
    assert api.items(f"/api/v1/namespaces/{ns}/pods") == []


def test_an_edit_of_a_running_timer_is_denied(cluster, api, ns, tainted):
    stored = api.create(pod("web", ns, node=tainted))
    patch = json.dumps(with_seconds(stored, A, 86400))
    done = cluster.kubectl("patch", "-n", ns, "pod/web", "-p", patch, check=False)
    assert done.stderr.endswith(
        f"[timer-running] spec.tolerations[2]: node {tainted} has been tainted {A}, and Kubernetes "
        "keeps the running 1h timer whatever this field says. "
        "To retime it, with the right to get nodes: "
        f"kubectl reprieve set -n {ns} web --evict-after 24h\n"
    )
    # Nothing is cached, so the node's recovery counts at once.
    api.set_taints(tainted)
    assert toleration_seconds(api.patch(stored, json.loads(patch)), A) == 86400


def test_a_taint_with_no_twin_gets_a_warning(cluster, tainted):
    lone = cluster.kubectl("taint", "node", tainted, "b:NoExecute")
    assert lone.stderr.startswith('Warning: [reschedule-loop] spec.taints: pods that tolerate "b"')
    assert cluster.kubectl("taint", "node", tainted, "c:NoExecute", "c:NoSchedule").stderr == ""


def test_the_verb_reprieve_passes_the_bounds_on_an_update(cluster, api, ns):
    rights = [
        *cluster.grant("alice", ["patch", "create"], "pods"),
        *cluster.grant("bob", ["reprieve", "patch", "create"], "pods"),
    ]
    alice, bob = cluster.api_as("alice"), cluster.api_as("bob")
    stored = api.create(pod("web", ns))
    hold = {"metadata": {"annotations": {"reprieve/evict": "false"}}}
    try:
        assert alice.try_patch(stored, hold).message.endswith("the RBAC verb reprieve on pods")
        held = bob.try_patch(stored, hold)
        assert toleration_seconds(held.checked(), NOT_READY) is None
        assert held.warnings[0].endswith("Allowed by your RBAC verb reprieve")
        assert alice.try_patch(stored, {"metadata": {"annotations": {"reprieve/evict": None}}}).ok
        assert "[out-of-bounds]" in bob.try_create(pod("new", ns, **hold["metadata"])).message
    finally:
        for client in (alice, bob):
            client.close()
        for right in rights:
            api.delete(right)
        wait_until(lambda: not cluster.can("bob", "reprieve", "pods"), "bob to lose the verb")


@pytest.mark.parametrize("verb", [["create"], ["apply"], ["apply", "--server-side"]])
def test_kubernetes_refuses_quoted_seconds_as_check_does(cluster, ns, verb):
    manifest = json.dumps(pod("web", ns, tolerations=[toleration(A, "60")]))
    sent = cluster.kubectl(*verb, "--validate=false", "-f", "-", stdin=manifest, check=False)
    assert (sent.returncode, "tolerationSeconds" in sent.stderr) == (1, True)
    checked = cluster.reprieve("check", "-", stdin=manifest, check=False)
    assert (checked.returncode, "tolerationSeconds" in checked.stderr) == (2, True)
