"""Deployments whose pods are placed by hand, and what spares do to them."""

from collections.abc import Sequence
from typing import Any

from harness.api import Json
from harness.kubelets import is_terminating, serves
from harness.objects import deployment, namespace
from harness.waiting import wait_until
from harness.zones import ZONE, Zones

SILENT = "status-taint.cluster-autoscaler.kubernetes.io/reprieve-silent"
HASH = "pod-template-hash"
COST = "controller.kubernetes.io/pod-deletion-cost"


def small_zones(each: int = 4) -> dict[str, dict[str, str]]:
    return {f"{letter}-{i}": {ZONE: letter} for letter in "abc" for i in range(each)}


def is_aside(pod: Json) -> bool:
    return str(pod["metadata"]["labels"].get(HASH, "")).startswith("set-aside-")


def is_spare(pod: Json) -> bool:
    return "reprieve/spare" in pod["metadata"].get("annotations", {})


class App:
    """One Deployment. Its pods are known by name."""

    def __init__(self, cluster: Zones, ns: str, name: str = "web") -> None:
        self.cluster = cluster
        self.ns = ns
        self.name = name
        self.path = f"/apis/apps/v1/namespaces/{ns}/deployments/{name}"
        self.first: dict[str, str] = {}  # The pods that it began with, and their nodes.

    def create(self, nodes: Sequence[str], spec: Json | None = None, **pod_fields: Any) -> "App":
        """With a pod on each of `nodes`. No scheduler may be running."""
        self.cluster.api.try_create(namespace(self.ns))
        made = deployment(self.name, self.ns, **pod_fields)
        made["spec"] |= {"replicas": len(nodes), **(spec or {})}
        self.cluster.api.create(made)
        self.cluster.bind(self.ns, nodes, self.name)
        self.first = self.cluster.wait_serving(self.ns, self.name, len(nodes))
        return self

    def pods(self) -> dict[str, Json]:
        """Those that are not Terminating."""
        listed = self.cluster.pods(self.ns, self.name)
        return {each["metadata"]["name"]: each for each in listed if not is_terminating(each)}

    def first_on(self, nodes: Sequence[str]) -> set[str]:
        return {name for name, node in self.first.items() if node in nodes}

    def aside(self) -> set[str]:
        return {name for name, pod in self.pods().items() if is_aside(pod)}

    def spares(self) -> set[str]:
        return {name for name, pod in self.pods().items() if is_spare(pod) and serves(pod)}

    def wait_aside(self, names: set[str], timeout: float = 90) -> None:
        wait_until(lambda: self.aside() == names, f"{names} of {self.ns} aside", timeout, 0.3)

    def wait_spares(self, count: int) -> set[str]:
        wait_until(lambda: len(self.spares()) == count, f"{count} spares in {self.ns}", 90, 0.3)
        return self.spares()

    def wait_at_rest(self, replicas: int) -> set[str]:
        """Until it has just that many pods, all ordinary and Ready."""

        def is_at_rest() -> bool:
            pods = self.pods().values()
            plain = [each for each in pods if not is_aside(each) and not is_spare(each)]
            return len(pods) == replicas == sum(map(serves, plain))

        wait_until(is_at_rest, f"{self.ns}/{self.name} to rest at {replicas} pods", 120, 0.3)
        return set(self.pods())

    def scale(self, replicas: int) -> None:
        """As an autoscaler does."""
        self.cluster.api.patch(f"{self.path}/scale", {"spec": {"replicas": replicas}})

        def has_followed() -> bool:
            return len(self.pods().keys() - self.aside()) == replicas

        wait_until(has_followed, f"{self.ns} to have {replicas} pods", 60, 0.3)

    def events(self, reason: str) -> set[str]:
        """The pods that have one."""
        path = f"/api/v1/namespaces/{self.ns}/events?fieldSelector=reason={reason}"
        return {each["involvedObject"]["name"] for each in self.cluster.api.items(path)}
