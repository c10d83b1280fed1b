"""What a replica can decide with the chart's rights, and what it tells the operator."""

import time
from collections.abc import Iterator

import pytest

from harness import (
    UNREACHABLE,
    Api,
    ControlPlane,
    Release,
    deployment,
    node,
    pod,
    run,
    taint,
    toleration,
    toleration_seconds,
    tool,
    unique,
    wait_until,
)

RULE = {
    "name": "prod",
    "match": {"namespaceSelector": {"matchLabels": {"env": "prod"}}},
    "evictAfter": "1h",
    "max": "2h",
}
SHADOWED = [toleration("example.com/a", 60), toleration("example.com/a", 90)]


@pytest.fixture(scope="module")
def release(cluster: ControlPlane) -> Iterator[Release]:
    with Release(cluster, {"policy": {"rules": [RULE]}}, replicas=1) as installed:
        yield installed


@pytest.fixture
def prod(cluster: ControlPlane) -> Iterator[str]:
    name = cluster.create_namespace({"env": "prod"})
    yield name
    cluster.api.delete(f"/api/v1/namespaces/{name}/pods")


def test_its_rights_cover_every_lookup(release: Release, api: Api, prod: str) -> None:
    idle = api.create(pod("idle", prod))
    assert toleration_seconds(idle, UNREACHABLE) == 3600
    allowed = api.patch(idle, {"metadata": {"annotations": {"reprieve/evict-after": "3h"}}})
    assert toleration_seconds(allowed, UNREACHABLE) == 3 * 3600

    host = api.create(node(unique("node"), taints=[taint("example.com/a")]))
    web = api.create(pod("web", prod, node=host["metadata"]["name"], tolerations=SHADOWED[:1]))
    edit = [{"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 90}]
    assert "[timer-running]" in api.try_patch(web, edit, "json").message
    api.delete(host)
    assert release.replicas[0].metrics().total("reprieve_lookup_failures_total") == 0


def test_a_change_or_denial_is_one_line_and_one_count(
    release: Release, api: Api, prod: str
) -> None:
    [replica] = release.replicas
    before = replica.metrics()
    private = {"labels": {"a": "private"}, "annotations": {"a": "private"}, "hostname": "private"}
    web = api.create(pod("web", prod, **private))
    api.patch(web, {"metadata": {"labels": {"b": "c"}}})
    api.create(deployment("fine", prod, **private))
    assert not api.try_create(deployment("wrong", prod, tolerations=SHADOWED, **private)).ok

    wait_until(lambda: '"wrong"' in replica.process.output(), "the denial in the log")
    fields = ("msg", "operation", "kind", "name", "rule", "code", "user")
    lines = [line for line in replica.logs() if line.get("namespace") == prod]
    assert [tuple(map(line.get, fields)) for line in lines] == [
        ("changed", "CREATE", "Pod", "web", "prod", None, "admin"),
        ("denied", "CREATE", "Deployment", "wrong", "prod", "shadowed", "admin"),
    ]
    assert "private" not in replica.process.output()

    after, decisions = replica.metrics(), "reprieve_decisions_total"
    for decision, code in [("changed", "none"), ("denied", "shadowed")]:
        labels = {"operation": "CREATE", "rule": "prod", "decision": decision, "code": code}
        assert after.total(decisions, **labels) == before.total(decisions, **labels) + 1
    assert prod not in after.text


def test_metrics_pass_promtool_and_show_both_certificates(release: Release) -> None:
    metrics = release.replicas[0].metrics()
    run([tool("promtool", toolset="promtool"), "check", "metrics"], stdin=metrics.text)
    days_left = {
        labels["certificate"]: round((expiry - time.time()) / 86400)
        for labels, expiry in metrics.series("reprieve_certificate_expiry_timestamp_seconds")
    }
    assert days_left == {"serving": 90, "ca": 1825}
