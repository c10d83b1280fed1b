"""The Pause resource and its commands, and the two things that enforce it."""

import time
from collections.abc import Iterator

import pytest

from harness import ControlPlane, Json, Release, wait_until
from harness.front import Front, forward
from harness.guarded import (
    PAUSES,
    Site,
    guarded_release,
    kill_replicas,
    leader_of,
    pause,
)
from harness.objects import stamp


@pytest.fixture(scope="module")
def cluster() -> Iterator[ControlPlane]:
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
def release(cluster: ControlPlane) -> Iterator[Release]:
    with guarded_release(cluster, replicas=1) as installed:
        leader_of(installed)
        yield installed


def term(key: str, operator: str, *values: str) -> Json:
    return {"key": key, "operator": operator, **({"values": values} if values else {})}


def pods_with(*terms: Json) -> Json:
    return {"podSelector": {"matchExpressions": terms}}


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"until": "tomorrow"}, "spec.until"),
        ({"until": "2027-01-04T08:00:00+02:00"}, "spec.until"),
        ({"nodes": []}, "spec.nodes"),
        ({"namespaces": ["Shop"]}, "spec.namespaces[0]"),
        (pods_with(term("a", "Equals", "b")), "operator"),
        (pods_with(term("a", "In")), "In and NotIn need values"),
    ],
)
def test_the_api_server_refuses_a_malformed_pause(site: Site, spec: Json, complaint: str) -> None:
    assert complaint in site.api.try_create(pause("bad", **spec)).message


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["pause", "web-0"], "For pods by name, use kubectl reprieve hold"),
        (["pause", "-l", " "], "--selector"),
        (["pause", "--node-selector", "cores>4"], '--node-selector: expected a comma at ">4"'),
        (["pause", "--for", "0s"], "--for"),
        (["pause", "--name", "Zone A"], "metadata.name"),
        (["resume"], "give --all"),
        (["resume", "nothing"], 'there is no Pause "nothing"'),
    ],
)
def test_a_wrong_command_changes_nothing(site: Site, words: list[str], complaint: str) -> None:
    done = site.plugin(*words, check=False)
    assert (done.returncode, site.api.items(PAUSES)) == (2, [])
    assert complaint in done.stderr


def test_pause_writes_its_selection_and_says_what_matches_nothing(site: Site) -> None:
    words = ["pause", "-n", site.ns, "--name=mine", "--node=gone", "--node-selector=zone=typo"]
    words += ["-l", "app=web,tier in (a, b),!canary", "--reason", "cut \x1b[31moff"]
    done = site.plugin(*words, check=False)

    assert done.returncode == 1
    for part in ("there is no node gone", "no node matches zone=typo", "there are no pods with"):
        assert part in done.stderr
    [stored] = site.api.items(PAUSES)
    assert stored["metadata"]["annotations"]["reprieve/paused-by"] == "alice"
    assert stored["spec"] == {
        "reason": "cut \x1b[31moff",
        "namespaces": [site.ns],
        "nodes": ["gone"],
        "nodeSelector": {"matchLabels": {"zone": "typo"}},
        "podSelector": {
            "matchLabels": {"app": "web"},
            "matchExpressions": [
                {"key": "tier", "operator": "In", "values": ["a", "b"]},
                {"key": "canary", "operator": "DoesNotExist"},
            ],
        },
    }
    assert "Pause mine covers" in site.plugin(*words, check=False).stdout
    assert "Give another --name" in site.plugin("pause", "-A", "--name=mine", check=False).stderr
    assert "\x1b" not in site.plugin("resume", "mine", "--yes").stdout
    assert "has ended" in site.plugin(*words, check=False).stderr
    left_out = site.plugin("pause", "-n", "kube-system", check=False)
    assert "the guard leaves namespace kube-system out" in left_out.stderr


def test_pause_reads_no_pod_or_node_before_its_one_write(site: Site) -> None:
    cluster = site.cluster
    with Front(cluster.folder, cluster.authority, lambda each: forward(site.api, each)) as front:
        kubeconfig = front.kubeconfig({"token": cluster.tokens["alice"]})
        site.plugin("pause", "-A", "-l", "app", "--kubeconfig", str(kubeconfig), check=False)
    asked = [(each.method, each.path.rpartition("/")[2]) for each in front.requests]
    assert asked[:2] == [("POST", "selfsubjectreviews"), ("POST", "pauses")]
    assert {method for method, _ in asked[2:]} == {"GET"}


def test_only_reprieves_own_records_are_deleted_after_a_week(site: Site) -> None:
    for name, own, days in [("by-hand", False, 8), ("old", True, 8), ("recent", True, 6)]:
        record = pause(name, until=stamp(time.time() - days * 86400))
        record["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "reprieve"} if own else {}
        site.api.create(record)

    def ended() -> dict[str, bool]:
        return {each["metadata"]["name"]: "status" in each for each in site.api.items(PAUSES)}

    wait_until(lambda: ended() == {"by-hand": True, "recent": True}, "the old record to go")


# For a pod with the label app=web on the node NODE, in the namespace site-N.
COVERS: list[tuple[Json, bool]] = [
    ({}, True),
    ({"nodes": ["other", "NODE"]}, True),
    ({"nodes": ["other"]}, False),
    ({"namespaces": ["other", "si*-*"]}, True),
    ({"namespaces": ["site", "ite-*"]}, False),
    ({"nodes": ["NODE"], "namespaces": ["other"]}, False),
    ({"podSelector": {"matchLabels": {"app": "web"}}}, True),
    ({"podSelector": {"matchLabels": {"app": "db"}}}, False),
    ({"podSelector": {"matchLabels": {"app": "web", "tier": "a"}}}, False),
    (pods_with(term("app", "In", "db", "web"), term("tier", "NotIn", "a")), True),
    (pods_with(term("app", "Exists"), term("tier", "DoesNotExist")), True),
    (pods_with(term("app", "NotIn", "web")), False),
    (pods_with(term("tier", "In", "a")), False),
    (pods_with(term("app", "DoesNotExist")), False),
    (pods_with(term("tier", "Exists")), False),
]


def test_the_gate_and_the_api_server_cover_the_same_pods(release: Release, site: Site) -> None:
    node = site.add_node()
    site.add_pod("web", node, labels={"app": "web"})

    def check(refuser: str) -> None:
        for spec, covers in COVERS:
            nodes = [node if name == "NODE" else name for name in spec.get("nodes", [])]
            site.api.delete(PAUSES)
            wait_until(lambda: "[paused]" not in site.try_as_controller("web").message, "no pause")
            site.api.create(pause("tried", **(spec | {"nodes": nodes} if nodes else spec)))
            time.sleep(0 if covers else 0.2)
            wait_until(
                lambda: ("[paused]" in site.try_as_controller("web").message) == covers,  # noqa: B023
                f"{refuser} to agree on {spec}",
                5,
            )

    site.wait_api_server_enforces()
    kill_replicas(release)
    check("the API server")
    release.start_replicas(1)
    site.cluster.kubectl("delete", "validatingadmissionpolicybinding", release.name)
    wait_until(lambda: "[not-due]" in site.try_as_controller("web").message, "the gate")
    check("the gate")
