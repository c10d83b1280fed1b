"""Injection behind the real API server, driven by real kubectl."""

import json
from collections.abc import Iterator

import pytest

from harness import (
    NOT_READY,
    UNREACHABLE,
    ControlPlane,
    Server,
    pod,
    policy,
    toleration,
)

MAINTENANCE = "example.com/maintenance"
OWN = "example.com/own"
TIMES = {"not-ready": 60, "unreachable": "2m", MAINTENANCE: "10m"}
GIVEN = {NOT_READY: 60, UNREACHABLE: 120, MAINTENANCE: 600}
POLICY = policy(
    defaults={"evictAfter": TIMES},
    rules=[
        {"name": "brake", "match": {"podSelector": {"matchLabels": {"brake": "on"}}}, "hold": True},
        {
            "name": "prod",
            "match": {"namespaceSelector": {"matchLabels": {"env": "prod"}}},
            "evictAfter": "1h",
        },
        {"name": "edge", "match": {"nodeSelector": {"matchLabels": {"pool": "edge"}}}, "max": 900},
    ],
)
APPLY = {"client": ["apply"], "server": ["apply", "--server-side"]}


@pytest.fixture(scope="module", autouse=True)
def server(cluster: ControlPlane) -> Iterator[Server]:
    with Server(cluster, POLICY) as running:
        running.register()
        yield running


@pytest.fixture
def kubectl(cluster):
    """Sends a manifest, and returns the object. A warning fails the test."""

    def send(verb, manifest):
        done = cluster.kubectl(*verb, "-f", "-", "-o", "json", stdin=json.dumps(manifest))
        assert done.stderr == ""
        return json.loads(done.stdout)

    return send


def times(stored):
    entries = reversed(stored["spec"]["tolerations"])  # The first for a key wins.
    return {entry.get("key"): entry.get("tolerationSeconds") for entry in entries}


def state(stored):
    return json.loads(stored["metadata"]["annotations"]["reprieve/state"])


def test_the_policy_beats_the_plugin_and_keeps_what_the_author_wrote(kubectl, ns):
    own = [toleration(OWN, 5), toleration(UNREACHABLE, 7)]
    stored = kubectl(["create"], pod("web", ns, tolerations=own, annotations={"a": "b"}))
    assert stored["spec"]["tolerations"] == [
        *own,
        toleration(NOT_READY, 60),
        toleration(MAINTENANCE, 600),
    ]
    assert stored["metadata"]["annotations"]["a"] == "b"
    assert state(stored) == {"v": 1, "rule": "defaults", "set": {"not-ready": 60, MAINTENANCE: 600}}


def test_a_dry_run_shows_the_times_and_stores_nothing(kubectl, api, ns):
    assert times(kubectl(["create", "--dry-run=server"], pod("web", ns))) == GIVEN
    assert api.items(f"/api/v1/namespaces/{ns}/pods") == []


MANIFESTS = {
    "no toleration": ({}, GIVEN),
    "a toleration of its own": ({"tolerations": [toleration(OWN, 5)]}, {**GIVEN, OWN: 5}),
    "evict-after over a toleration": (
        {
            "tolerations": [toleration(NOT_READY, 5, operator=None)],
            "annotations": {"reprieve/evict-after": "90"},
        },
        {**GIVEN, NOT_READY: 90, UNREACHABLE: 90},
    ),
    "evict-after over a wildcard": (
        {"tolerations": [{"operator": "Exists"}], "annotations": {"reprieve/evict-after": "90"}},
        {NOT_READY: 90, UNREACHABLE: 90, None: None},
    ),
    "a hold": (
        {"tolerations": [toleration(OWN, 5)], "annotations": {"reprieve/evict": "false"}},
        dict.fromkeys([*GIVEN, OWN]),
    ),
}


@pytest.mark.parametrize("side", APPLY)
@pytest.mark.parametrize("case", MANIFESTS)
def test_applying_again_changes_nothing(kubectl, ns, side, case):
    fields, expected = MANIFESTS[case]
    first = kubectl(APPLY[side], pod("web", ns, **fields))
    second = kubectl(APPLY[side], pod("web", ns, labels={"applied": "again"}, **fields))
    assert times(first) == expected
    assert second["spec"]["tolerations"] == first["spec"]["tolerations"]
    assert state(second) == state(first)


@pytest.mark.parametrize("side", APPLY)
def test_a_hold_comes_and_goes_with_the_manifest(kubectl, ns, side):
    def apply(**fields):
        return times(
            kubectl(APPLY[side], pod("web", ns, tolerations=[toleration(OWN, 5)], **fields))
        )

    apply()
    assert apply(annotations={"reprieve/evict": "false"}) == dict.fromkeys([*GIVEN, OWN])
    assert apply() == {**GIVEN, OWN: 5}


def test_replace_keeps_a_hold_that_was_applied(kubectl, ns):
    kubectl(APPLY["server"], pod("web", ns, annotations={"reprieve/evict": "false"}))
    assert times(kubectl(["replace"], pod("web", ns))) == dict.fromkeys(GIVEN)


def test_replace_keeps_a_hold_and_what_a_release_restores(cluster, kubectl, api, ns):
    manifest = pod("web", ns, tolerations=[toleration(OWN, 5)])
    kubectl(["create"], manifest)
    assert times(kubectl(["replace"], manifest)) == {**GIVEN, OWN: 5}
    cluster.kubectl(
        "annotate", "-n", ns, "pod/web", "reprieve/evict=false", "reprieve/evict-after=9"
    )
    assert times(kubectl(["replace"], manifest)) == dict.fromkeys([*GIVEN, OWN])
    cluster.kubectl("annotate", "-n", ns, "pod/web", "reprieve/evict-")
    assert times(api.get(manifest)) == {NOT_READY: 9, UNREACHABLE: 9, MAINTENANCE: 600, OWN: 5}
    cluster.kubectl("annotate", "-n", ns, "pod/web", "reprieve/evict-after-")
    assert times(api.get(manifest)) == {**GIVEN, OWN: 5}


def test_reinvocation_after_another_webhook(cluster, api, ns, server):
    """The other is a second Reprieve. Each adds a toleration, so the first is called again."""
    other_policy = policy(defaults={"evictAfter": {"not-ready": 60, "unreachable": 120, OWN: 5}})
    with Server(cluster, other_policy) as other:
        other.register()
        before = server.reviews("mutate") + other.reviews("mutate")
        stored = api.create(pod("web", ns))
        assert server.reviews("mutate") + other.reviews("mutate") - before >= 3
    assert times(stored) == {**GIVEN, OWN: 5}
    assert len(stored["spec"]["tolerations"]) == 4


def test_a_namespace_made_a_moment_ago_has_its_labels(cluster, api):
    for env, seconds in [("prod", 3600), ("dev", 60)] * 10:
        response = api.try_create(pod("web", cluster.create_namespace({"env": env})), dry_run=True)
        assert (times(response.checked())[NOT_READY], response.warnings) == (seconds, [])


def pinned(*pools):
    expression = {"key": "pool", "operator": "In", "values": list(pools)}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        ({"nodeSelector": {"pool": "edge"}}, "edge"),
        (pinned("edge"), "edge"),
        (pinned("edge", "core"), "defaults"),
    ],
)
def test_a_node_selector_matches_what_the_pod_pins(api, ns, spec, rule):
    assert state(api.create(pod("web", ns, **spec)))["rule"] == rule


def test_a_controllers_pod_is_repaired_and_admitted(api, ns):
    fields = {"tolerations": [toleration(NOT_READY, -1)], "nodeSelector": {"pool": "edge"}}
    manifest = pod("web", ns, owner="ReplicaSet/web", **fields)
    manifest["metadata"]["generateName"] = manifest["metadata"].pop("name") + "-"
    response = api.try_create(manifest)
    assert times(response.checked()) == {**GIVEN, NOT_READY: 900}
    assert [text.split()[0] for text in response.warnings] == ["[negative]", "[out-of-bounds]"]


def test_the_policys_hold_covers_a_new_pod(api, ns):
    stored = api.create(pod("web", ns, labels={"brake": "on"}, tolerations=[toleration(OWN, 5)]))
    assert times(stored) == dict.fromkeys([*GIVEN, OWN])
    assert state(stored)["heldByPolicy"]


def test_a_daemonsets_pod_and_kube_system_are_left_alone(api, ns):
    for manifest in (pod("agent", ns, owner="DaemonSet/agent"), pod("dns", "kube-system")):
        stored = api.create(manifest, dry_run=True)
        assert times(stored) == {NOT_READY: 300, UNREACHABLE: 300}
        assert "annotations" not in stored["metadata"]


def test_full_annotations_do_not_block_a_pod(api, ns):
    manifest = pod("web", ns, annotations={"a": "x" * (256 * 1024 - 1)})
    response = api.try_create(manifest)
    assert times(response.checked()) == GIVEN
    assert response.warnings[0].startswith("[no-room]")
