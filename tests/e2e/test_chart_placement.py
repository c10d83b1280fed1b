"""The chart's Deployment under the real scheduler and controllers. The test plays the kubelets."""

from collections.abc import Iterator

import pytest

from harness import Api, ControlPlane, Json, Process, Release, node, path_of, tool, wait_until

ZONES = {"a-1": "a", "a-2": "a", "b-1": "b", "spot-1": "a", "spot-2": "b"}
SPOT = {
    "spot-1": {"karpenter.sh/capacity-type": "spot"},
    "spot-2": {"cloud.google.com/gke-spot": "true"},
}
READY = [{"type": "Ready", "status": "True"}]


@pytest.fixture(scope="module")
def release() -> Iterator[Release]:
    with ControlPlane(controller_manager=False) as cluster:
        for name, zone in ZONES.items():
            labels = {
                "kubernetes.io/os": "linux",
                "kubernetes.io/hostname": name,
                "topology.kubernetes.io/zone": zone,
                **SPOT.get(name, {}),
            }
            # b-1 has the least room, so only the spread draws a replica there.
            room = {"cpu": "1" if name == "b-1" else "64", "memory": "64Gi", "pods": "110"}
            cluster.api.create({**node(name, labels), "status": {"allocatable": room}})
        common = [f"--kubeconfig={cluster.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        own = {
            "kube-scheduler": [],
            "kube-controller-manager": ["--controllers=deployment,replicaset,disruption"],
        }
        processes = [
            Process([tool(name), *common, *flags], cluster.folder / f"{name}.log")
            for name, flags in own.items()
        ]
        try:
            with Release(cluster, replicas=0) as installed:
                yield installed
        finally:
            for process in processes:
                process.kill()


def placed(release: Release, count: int) -> list[Json]:
    def all_of_them() -> list[Json] | None:
        pods = release.cluster.api.items(f"/api/v1/namespaces/{release.namespace}/pods")
        bound = [pod for pod in pods if "nodeName" in pod["spec"]]
        return bound if len(bound) == count else None

    return wait_until(all_of_them, f"{count} pods to be scheduled")


@pytest.fixture(scope="module")
def serving(release: Release) -> list[Json]:
    api, pods = release.cluster.api, placed(release, 2)
    for pod in pods:
        api.patch(f"{path_of(pod)}/status", {"status": {"phase": "Running", "conditions": READY}})
    wait_until(
        lambda: api.get(release.deployment_path)["status"].get("availableReplicas") == 2,
        "both replicas to be available",
    )
    return pods


def evicted(api: Api, pod: Json) -> bool:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": pod["metadata"]}
    response = api.request("POST", f"{path_of(pod)}/eviction", eviction)
    assert response.ok or response.status == 429, response.message
    return response.ok


def test_replicas_are_in_different_zones(serving: list[Json]) -> None:
    assert {ZONES[pod["spec"]["nodeName"]] for pod in serving} == {"a", "b"}


def test_replicas_keep_off_spot_machines(serving: list[Json]) -> None:
    assert not {pod["spec"]["nodeName"] for pod in serving} & SPOT.keys()


def test_a_stuck_rollout_and_a_drain_leave_a_replica(release: Release, serving: list[Json]) -> None:
    api = release.cluster.api
    release.upgrade({"image": {"tag": "never-ready"}})
    placed(release, 3)

    def settled() -> bool:
        status = api.get(release.deployment_path)["status"]
        return (status["replicas"], status.get("updatedReplicas")) == (3, 1)

    wait_until(settled, "the rollout to stall with one new pod")
    assert not any("deletionTimestamp" in api.get(pod)["metadata"] for pod in serving)

    budget = f"/apis/policy/v1/namespaces/{release.namespace}/poddisruptionbudgets/reprieve"
    wait_until(lambda: api.get(budget)["status"]["disruptionsAllowed"] == 1, "the budget")
    assert [evicted(api, pod) for pod in serving] == [True, False]
