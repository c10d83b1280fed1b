"""With the built-in plugin off: injection, the modes, and evictions after a real node failure."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import pytest

from harness import (
    NOT_READY,
    UNREACHABLE,
    ControlPlane,
    node,
    pod,
    policy,
    taint,
    toleration,
    wait_until,
)

MAINTENANCE = "example.com/maintenance"
LATE = 2.5  # How long after its deadline a busy machine may evict a pod.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "verbs": ["create"], "resources": [{"resources": ["pods"]}]}],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory) -> Iterator[ControlPlane]:
    audit_policy = tmp_path_factory.mktemp("audit") / "policy.json"
    audit_policy.write_text(json.dumps(AUDIT_POLICY))
    with ControlPlane(
        api_server_flags=[
            "--disable-admission-plugins=DefaultTolerationSeconds",
            f"--audit-policy-file={audit_policy}",
            "--audit-log-path=audit.log",
        ],
        controller_manager_flags=["--node-monitor-period=200ms", "--node-eviction-rate=100"],
    ) as plane:
        yield plane


def set_ready(api, name, status):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    condition = {"type": "Ready", "status": status, "lastHeartbeatTime": now}
    api.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [condition]}})


def test_injection_needs_no_plugin_and_survives_a_second_apply(cluster, api, ns, serve):
    own = toleration("example.com/own", 5)
    assert "tolerations" not in api.create(pod("plain", ns), dry_run=True)["spec"]
    serve(policy(defaults={"evictAfter": 60}))
    client, server = ("client", ["apply"]), ("server", ["apply", "--server-side"])
    for name, verb in (client, client, server, server, ("client", ["replace"])):
        manifest = json.dumps(pod(name, ns, tolerations=[own]))
        stored = json.loads(cluster.kubectl(*verb, "-f", "-", "-o", "json", stdin=manifest).stdout)
        given = [toleration(NOT_READY, 60), toleration(UNREACHABLE, 60)]
        assert stored["spec"]["tolerations"] == [own, *given]


def test_pods_are_evicted_on_the_schedule_that_was_set(api, ns, serve, evictions):
    slow = {"match": {"podSelector": {"matchLabels": {"app": "db"}}}, "evictAfter": 5}
    times = {"not-ready": 2, "unreachable": 2, MAINTENANCE: 3}
    serve(policy(defaults={"evictAfter": times}, rules=[slow]))
    # The node controller taints nothing while most nodes are down.
    for name in ("failing", "serviced", "fenced", "spare"):
        api.create(node(name))
        set_ready(api, name, "True")
    hold = {"reprieve/evict": "false"}
    pods = {
        "by-default": ("failing", {}, 2),
        "by-rule": ("failing", {"labels": {"app": "db"}}, 5),
        "by-annotation": ("failing", {"annotations": {"reprieve/evict-after": "4s"}}, 4),
        "by-author": ("failing", {"tolerations": [toleration(NOT_READY, 1)]}, 1),
        "custom-taint": ("serviced", {}, 3),
        "held-but-fenced": (
            "fenced",
            {"annotations": hold, "tolerations": [toleration(None, 2)]},
            2,
        ),
    }
    for name, (host, fields, _) in pods.items():
        api.create(pod(name, ns, node=host, **fields))
    held = api.create(pod("held", ns, node="failing", annotations=hold))

    before = time.time()
    api.set_taints("serviced", taint(MAINTENANCE))
    api.set_taints("fenced", taint("node.kubernetes.io/out-of-service", "nodeshutdown"))
    set_ready(api, "failing", "False")

    def not_ready():
        taints = api.get("/api/v1/nodes/failing")["spec"].get("taints", [])
        return any(each["effect"] == "NoExecute" for each in taints)

    wait_until(not_ready, "the node controller's taint")
    after = time.time()
    for name, (_, _, seconds) in pods.items():
        assert before + seconds <= evictions.wait(name) < after + seconds + LATE, name

    assert "held" not in evictions.times
    released = time.time()
    api.patch(held, {"metadata": {"annotations": {"reprieve/evict": None}}})
    assert 2 <= evictions.wait("held") - released < 2 + LATE


def test_warn_mode_injects_and_denies_nothing(api, ns, serve):
    serve(policy(mode="warn", defaults={"evictAfter": 60}))
    response = api.try_create(pod("web", ns, tolerations=[toleration(NOT_READY, -1)]))
    given = [toleration(NOT_READY, -1), toleration(UNREACHABLE, 60)]
    assert response.checked()["spec"]["tolerations"] == given
    assert [text.split()[0] for text in response.warnings] == ["[negative]"]


def test_audit_mode_changes_nothing_and_tells_only_the_audit_log(cluster, api, ns, serve):
    server = serve(policy(mode="audit", defaults={"evictAfter": 60}))
    written = [toleration(NOT_READY, -1)]
    response = api.try_create(pod("audited", ns, tolerations=written))
    assert (response.checked()["spec"]["tolerations"], response.warnings) == (written, [])

    def audited():
        lines = (cluster.folder / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if '"audited"' in line and "/would-" in line]

    annotations = wait_until(audited, "the audit event")[0]["annotations"]
    notes = {key.split("/")[1]: value for key, value in annotations.items()}
    assert notes["would-deny"].startswith("[negative] spec.tolerations[0]: ")
    assert json.loads(notes["would-patch"])[0]["value"] == toleration(UNREACHABLE, 60)
    assert (
        server.metrics().total("reprieve_decisions_total", decision="audited", code="negative") == 1
    )
    wait_until(lambda: any(line.get("would") == "deny" for line in server.logs()), "the log line")
