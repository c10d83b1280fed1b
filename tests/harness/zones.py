"""A small real cluster: the scheduler and the controllers, and thirty nodes in three zones."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from harness.api import Json, path_of
from harness.control_plane import ControlPlane
from harness.guarded import PAUSES
from harness.kubelets import Kubelets, serves
from harness.objects import namespace, unix_time, workload
from harness.waiting import wait_until

ZONE = "topology.kubernetes.io/zone"
GRACE_SECONDS = 10
# The controller manager's defaults. They go with a `beat_seconds` of 10.
REAL_PACE = [
    "--node-monitor-grace-period=50s",
    "--node-monitor-period=5s",
    "--node-eviction-rate=0.1",
]
_CONTROLLERS = [
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "disruption",
    "podgc",
]


def zone(name: str) -> list[str]:
    return [f"{name}-{i}" for i in range(10)]


def thirty_nodes(labels: dict[str, str] | None = None) -> dict[str, dict[str, str]]:
    return {name: {ZONE: letter, **(labels or {})} for letter in "abc" for name in zone(letter)}


def budget(name: str, ns: str, app: str, min_available: int) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": ns},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}},
    }


class Zones(ControlPlane):
    """Nodes fail by `kubelets.silence`. The node controller then finds out, and taints them, at its
    own pace: the usual one, only quicker.
    """

    def __init__(
        self,
        controller_manager_flags: Sequence[str] = (),
        *,
        nodes: Mapping[str, dict[str, str]] | None = None,
        beat_seconds: int = 2,
        schedules: bool = True,
        more_controllers: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        """`nodes` gives other nodes, with their labels. `settings` are ControlPlane's."""
        pace = [
            f"--node-monitor-grace-period={GRACE_SECONDS}s",
            "--node-monitor-period=250ms",
            "--node-eviction-rate=5",
        ]
        super().__init__(
            controllers=[*_CONTROLLERS, *more_controllers],
            controller_manager_flags=[*pace, *controller_manager_flags],
            **settings,
        )
        self.nodes = nodes or thirty_nodes()
        self.kubelets = Kubelets(self.api, beat_seconds)
        self._schedules = schedules
        self._kubelets_run = False

    def __enter__(self) -> Self:
        super().__enter__()
        try:
            if self._schedules:
                self.start_scheduler()
            self.kubelets.__enter__()
            self._kubelets_run = True
            for name, labels in self.nodes.items():
                self.kubelets.register(name, labels)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._kubelets_run:
            self.kubelets.__exit__()
        super().__exit__()

    def bind(self, ns: str, nodes: Sequence[str], app: str = "") -> None:
        """In place of the scheduler: waits for that many pods, and gives each its node."""

        def unbound() -> list[Json]:
            return [each for each in self.pods(ns, app) if "nodeName" not in each["spec"]]

        wait_until(lambda: len(unbound()) == len(nodes), f"the pods of {ns}/{app}", 60)
        for made, name in zip(unbound(), nodes, strict=True):
            binding = {"metadata": {"name": made["metadata"]["name"]}, "target": {"name": name}}
            self.api.request("POST", f"{path_of(made)}/binding", binding).checked()

    @contextlib.contextmanager
    def placing_by_hand(self) -> Iterator[None]:
        """Inside the block the scheduler is frozen, so that `bind` decides."""
        self.process("kube-scheduler").freeze()
        try:
            yield
        finally:
            self.process("kube-scheduler").thaw()

    def add_claim(self, ns: str, name: str, mode: str) -> Json:
        """Makes it bound to a volume, and returns the entry for a pod's `volumes`."""
        size = {"storage": "1Gi"}
        volume = {
            "accessModes": [mode],
            "capacity": size,
            "csi": {"driver": "example.com", "volumeHandle": name},
        }
        core = {"apiVersion": "v1", "metadata": {"name": f"{ns}-{name}"}}
        self.api.create(core | {"kind": "PersistentVolume", "spec": volume})
        bound = {"pv.kubernetes.io/bind-completed": "yes"}
        claim = {
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": ns, "annotations": bound},
            "spec": {
                "accessModes": [mode],
                "resources": {"requests": size},
                "volumeName": f"{ns}-{name}",
            },
        }
        self.api.create(core | claim)
        return {"name": name, "persistentVolumeClaim": {"claimName": name}}

    def deploy(
        self,
        ns: str,
        name: str,
        replicas: int,
        *,
        kind: str = "Deployment",
        prefers: Sequence[str] = (),
        **pod_fields: Any,
    ) -> None:
        """Its pods have the label `app`. They go to the nodes that it `prefers`, if they can."""
        self.api.try_create(namespace(ns))
        if prefers:
            names = {"key": "kubernetes.io/hostname", "operator": "In", "values": list(prefers)}
            term = {"weight": 100, "preference": {"matchExpressions": [names]}}
            preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [term]}
            pod_fields["affinity"] = {"nodeAffinity": preferred}
            # Too mild to outweigh that, as the scheduler's own spreading would.
            spread = {
                "maxSkew": 20,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": {"app": name}},
            }
            pod_fields["topologySpreadConstraints"] = [spread]
        made = workload(kind, name, ns, **pod_fields)
        made["spec"]["parallelism" if kind == "Job" else "replicas"] = replicas
        self.api.create(made)

    def wait_serving(
        self, ns: str, app: str, count: int, off: Iterable[str] = ()
    ) -> dict[str, str]:
        """Until that many are Ready, not counting those on the nodes `off`. Returns their nodes."""
        shunned = set(off)

        def placed() -> dict[str, str] | None:
            nodes = {
                each["metadata"]["name"]: each["spec"]["nodeName"]
                for each in self.pods(ns, app)
                if serves(each) and each["spec"]["nodeName"] not in shunned
            }
            return nodes if len(nodes) >= count else None

        return wait_until(placed, f"{count} Ready pods of {ns}/{app}", 60, interval=0.3)

    def evicted(self, ns: str) -> dict[str, float]:
        """When each pod was first seen Terminating, by name."""
        times = self.kubelets.times.items()
        return {key.split("/")[1]: when for key, when in times if key.startswith(f"{ns}/")}

    def wait_evicted(self, ns: str, names: Iterable[str], timeout: float = 60) -> list[float]:
        """Returns the times, in order."""
        wanted = set(names)
        wait_until(lambda: wanted <= self.evicted(ns).keys(), f"evictions in {ns}", timeout)
        return sorted(self.evicted(ns)[name] for name in wanted)

    def taints(self, name: str, effect: str = "NoExecute") -> dict[str, Json]:
        """By key."""
        found = self.api.get(f"/api/v1/nodes/{name}")["spec"].get("taints", [])
        return {each["key"]: each for each in found if each["effect"] == effect}

    def wait_tainted(self, name: str, key: str) -> int:
        """Returns its timeAdded."""
        found = wait_until(lambda: self.taints(name).get(key), f"{key} on {name}", 40, 0.2)
        return unix_time(found["timeAdded"])

    def automatic_pauses(self, rule: str = "") -> list[Json]:
        def group(pause: Json) -> str:
            return str(pause["metadata"].get("annotations", {}).get("reprieve/auto-pause", ""))

        made = [each for each in self.api.items(PAUSES) if group(each)]
        return [each for each in made if not rule or group(each).startswith(f"{rule}/")]

    def wait_pause(self, rule: str, until: Callable[[Json], object] = bool) -> Json:
        def found() -> Json | None:
            return next((each for each in self.automatic_pauses(rule) if until(each)), None)

        return wait_until(found, f"a Pause of {rule}", 45, interval=0.1)
