"""Which requests the chart sends: one for a controller's pod, stray keys, and kube-system."""

import json
import re
from collections.abc import Iterator

import pytest

from harness import (
    NOT_READY,
    UNREACHABLE,
    Api,
    ControlPlane,
    Json,
    Release,
    deployment,
    pod,
    policy,
    toleration,
    toleration_seconds,
    wait_until,
)

POLICY = {
    "exemptNamespaces": [],
    "defaults": {"evictAfter": 60, "min": 30, "max": "1h"},
    "rules": [{"name": "audited", "match": {"ownerKinds": ["Job"]}, "mode": "audit"}],
    "checks": {"out-of-bounds": "clamp"},
}


@pytest.fixture(scope="module")
def release(cluster: ControlPlane) -> Iterator[Release]:
    values = {"policy": POLICY, "webhook": {"kubeSystem": True}}
    with Release(cluster, values, replicas=1) as installed:
        yield installed


def codes(warnings: list[str]) -> list[str]:
    return [warning[1:].partition("]")[0] for warning in warnings]


def test_a_controllers_pod_costs_one_call_and_keeps_its_warnings_and_counts(
    release: Release, api: Api, ns: str
) -> None:
    [replica] = release.replicas
    entries = [toleration("a", 20), toleration("a", 8), toleration(UNREACHABLE, 5)]
    before = replica.metrics()
    created = api.try_create(pod("web", ns, owner="ReplicaSet/web", tolerations=entries))
    assert codes(created.warnings) == ["out-of-bounds", "shadowed"]
    assert toleration_seconds(created.checked(), UNREACHABLE) == 30
    audited = api.try_create(pod("job", ns, owner="Job/a", tolerations=entries))
    assert (toleration_seconds(audited.checked(), UNREACHABLE), audited.warnings) == (5, [])
    after = replica.metrics()

    def more(name: str, **labels: str) -> float:
        return after.total(name, **labels) - before.total(name, **labels)

    calls, decisions = "reprieve_review_duration_seconds_count", "reprieve_decisions_total"
    assert (more(calls, hook="mutate"), more(calls, hook="validate")) == (2, 0)
    assert more(decisions, hook="mutate", decision="changed") == 1
    assert more(decisions, hook="validate", decision="warned", code="shadowed") == 1
    assert more(decisions, hook="validate", decision="audited") == 1

    bare = pod("bare", ns, owner="ReplicaSet/web", tolerations=entries)
    bare["metadata"]["ownerReferences"][0]["controller"] = False
    assert "[shadowed]" in api.try_create(bare).message


@pytest.mark.parametrize(
    "entry", [toleration(UNREACHABLE, 5), toleration(None)], ids=["5s", "wildcard"]
)
def test_a_vendors_manifests_apply_twice_under_a_clamp(
    release: Release, cluster: ControlPlane, ns: str, entry: Json
) -> None:
    bare = pod("a", ns, tolerations=[entry])
    text = json.dumps(bare) + json.dumps(deployment("a", ns, tolerations=[entry]))
    assert "its pods get the nearest" in cluster.kubectl("apply", "-f", "-", stdin=text).stderr
    cluster.kubectl("apply", "-f", "-", stdin=text)
    assert toleration_seconds(cluster.api.get(bare), UNREACHABLE) == (
        30 if "key" in entry else 3600
    )


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"reprieve.io/evictAfter": "1h"}},
        {"annotations": {"repreive/evict": "false"}},
        {"labels": {"reprieve/evict": "false"}},
    ],
    ids=str,
)
def test_a_stray_key_is_warned_of_once(release: Release, api: Api, ns: str, metadata: Json) -> None:
    web, bare = api.create(deployment("a", ns)), api.create(pod("a", ns))
    edit = {"metadata": metadata}
    for target, patch in [(bare, edit), (web, edit), (web, {"spec": {"template": edit}})]:
        assert codes(api.try_patch(target, patch).warnings) == ["misplaced"]
    other = {"metadata": {"labels": {"b": "c"}}, "spec": {"activeDeadlineSeconds": 5}}
    assert api.try_patch(bare, other).warnings == []
    calls = release.reviews("validate")
    api.patch(web, {"metadata": {"annotations": {"release": "b", "example.com/evict": "c"}}})
    assert release.reviews("validate") == calls


def test_managed_clusters_namespaces_are_left_out(release: Release, cluster: ControlPlane) -> None:
    for labels, seconds in [
        ({"control-plane": "true"}, 300),
        ({"control-plane": "controller-manager"}, 60),
        ({"kubernetes.azure.com/managedby": "aks"}, 300),
        ({"openshift.io/run-level": "0"}, 300),
    ]:
        made = cluster.api.create(pod("a", cluster.create_namespace(labels)), dry_run=True)
        assert toleration_seconds(made, NOT_READY) == seconds, labels


def test_status_names_what_the_policy_covers_and_no_hook_is_sent(
    release: Release, cluster: ControlPlane
) -> None:
    rules = [{"match": {"namespaces": ["kube-system", "kube-node-lease"]}}]
    text = policy(exemptNamespaces=[], rules=rules)
    shown = cluster.reprieve("status", "--policy", "-", stdin=text, check=False).stdout
    assert re.findall(r"the policy covers (\S+), but", shown) == ["kube-node-lease"]


def test_kube_system_follows_the_policy_and_always_fails_open(
    release: Release, cluster: ControlPlane, ns: str
) -> None:
    """Last, since it stops the replica."""
    api = cluster.api
    dns = pod("dns", "kube-system", owner="ReplicaSet/dns")
    stored = api.create(dns)
    assert toleration_seconds(stored, UNREACHABLE) == 60
    api.patch(stored, {"metadata": {"annotations": {"reprieve/evict": "false"}}})
    assert toleration_seconds(api.get(stored), UNREACHABLE) is None
    api.delete(stored)

    release.replicas[0].process.kill()
    wait_until(lambda: not api.try_create(pod("a", ns), dry_run=True).ok, "a refusal")
    for owner in ("ReplicaSet/dns", None):
        made = api.create(pod("dns", "kube-system", owner=owner), dry_run=True)
        assert toleration_seconds(made, UNREACHABLE) == 300
