"""A stand-in for a cluster's kubelets, which also keeps what it sees of every pod."""

import contextlib
import http.client
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from harness.api import Api, Json, path_of
from harness.evictions import Evictions
from harness.history import Version
from harness.objects import node, stamp

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
# A pod with this annotation does not become Ready, as if its probe failed.
BROKEN = "example.com/broken"


def ready_status(obj: Json) -> str | None:
    """Of a node or a pod: "True", "False" or "Unknown"."""
    conditions = obj.get("status", {}).get("conditions", [])
    return next((str(each["status"]) for each in conditions if each["type"] == "Ready"), None)


def is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def serves(pod: Json) -> bool:
    return ready_status(pod) == "True" and not is_terminating(pod)


def _claims(pod: Json) -> set[tuple[str, str]]:
    """Those that it writes to."""
    sources = [each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", [])]
    ns = pod["metadata"]["namespace"]
    return {(ns, each["claimName"]) for each in sources if each and not each.get("readOnly")}


def _ready(status: str) -> Json:
    return {"type": "Ready", "status": status, "lastTransitionTime": stamp(time.time())}


def _renewal(seconds: int) -> Json:
    """The node controller never sees a Lease renewed if it first saw it without a time."""
    now = stamp(time.time()).replace("Z", ".000000Z")
    return {"spec": {"leaseDurationSeconds": seconds, "renewTime": now}}


class Kubelets(Evictions):
    """Inside a `with` block, each node that is not silent renews its Lease. One that is Ready also
    marks its pods Ready and finishes their deletion. A real kubelet has a `beat_seconds` of 10.
    """

    def __init__(self, api: Api, beat_seconds: int = 2) -> None:
        super().__init__(api)
        self.versions: list[Version] = []
        # The seconds that a pod takes to start, from when its node first has it.
        self.starts_in: Callable[[Json], float] = lambda _: 0
        self.silences: list[tuple[float, str, bool]] = []  # When a node went silent, or came back.
        self._lease_seconds = 4 * beat_seconds
        # Slow kubelets do not all renew in the same second.
        self._turns = beat_seconds if beat_seconds > 2 else 1
        self._turn = 0
        self._reports: dict[str, str] = {}
        self._pods: dict[str, Version] = {}
        self._starting: dict[str, float] = {}  # Since when, by the pod's uid.
        self._lock = threading.Lock()
        self._workers = [
            threading.Thread(target=self._repeat, args=each, daemon=True)
            for each in ((self._beat, beat_seconds / self._turns), (self._tend_pods, 0.1))
        ]

    def __enter__(self) -> Self:
        super().__enter__()
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for worker in self._workers:
            worker.join()

    def register(self, name: str, labels: dict[str, str], *, ready: bool = True) -> None:
        room = {"cpu": "8", "memory": "32Gi", "pods": "110"}
        status = {"capacity": room, "allocatable": room, "conditions": [_ready(str(ready))]}
        self._api.create(
            node(name, {"kubernetes.io/hostname": name, **labels}) | {"status": status}
        )
        lease = {"metadata": {"name": name}, **_renewal(self._lease_seconds)}
        self._api.request("POST", _LEASES, lease).checked()
        self.report([name], ready=ready)

    def report(self, names: Iterable[str], *, ready: bool = True) -> None:
        """From the next heartbeat on, also for a node that was silent."""
        with self._lock:
            for name in names:
                self.silences.append((time.time(), name, False))
                self._reports[name] = str(ready)

    def silence(self, names: Iterable[str]) -> None:
        with self._lock:
            for name in names:
                self.silences.append((time.time(), name, True))
                del self._reports[name]

    def restart(self, name: str) -> None:
        """A kubelet that starts fails each pod that does not tolerate a NoExecute taint."""
        taints = self._api.get(node(name))["spec"].get("taints", [])
        keys = {each["key"] for each in taints if each["effect"] == "NoExecute"}
        for pod in self._api.items(f"/api/v1/pods?fieldSelector=spec.nodeName%3D{name}"):
            tolerated = {each.get("key") for each in pod["spec"].get("tolerations", [])}
            if None not in tolerated and not keys <= tolerated:
                status = {"phase": "Failed", "conditions": [_ready("False")]}
                self._api.patch(f"{path_of(pod)}/status", {"status": status}, "strategic")

    def is_heard(self, name: str) -> bool:
        return name in self._reports

    def pods(self) -> list[Json]:
        """The newest version of each. One that has gone may stay here, as Terminating."""
        return [version.pod for version in self._pods.copy().values()]

    def _record(self, pod: Json) -> None:
        super()._record(pod)
        version = Version(time.time(), {"apiVersion": "v1", "kind": "Pod", **pod})
        self.versions.append(version)
        self._pods[pod["metadata"]["uid"]] = version

    def _repeat(self, work: Callable[[], None], seconds: float) -> None:
        while not self._stopping.wait(seconds):
            with contextlib.suppress(OSError, http.client.HTTPException):
                work()

    def _beat(self) -> None:
        # One after another, they would miss the grace period on a busy machine.
        self._turn += 1
        with self._lock, ThreadPoolExecutor(15) as pool:
            list(pool.map(self._beat_for, self._api.items("/api/v1/nodes")))

    def _beat_for(self, stored: Json) -> None:
        name = stored["metadata"]["name"]
        if (status := self._reports.get(name)) is None:
            return
        has_news = ready_status(stored) != status
        if has_news or (zlib.crc32(name.encode()) + self._turn) % self._turns == 0:
            self._api.try_patch(f"{_LEASES}/{name}", _renewal(self._lease_seconds))
        if has_news:
            report = {"status": {"conditions": [_ready(status)]}}
            self._api.try_patch(f"{path_of(stored)}/status", report)

    def _tend_pods(self) -> None:
        for uid, version in self._pods.copy().items():
            pod = version.pod
            if self._reports.get(pod["spec"].get("nodeName")) != "True" or serves(pod):
                continue
            if is_terminating(pod):
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
                if self._api.request("DELETE", path_of(pod), options).status in (200, 404, 409):
                    del self._pods[uid]
            elif pod["status"]["phase"] != "Failed" and self._has_started(pod):
                status = {"phase": "Running", "conditions": [_ready("True")]}
                started = {"metadata": {"uid": uid}, "status": status}
                self._api.try_patch(f"{path_of(pod)}/status", started, "strategic")

    def _has_started(self, pod: Json) -> bool:
        """A pod that ran through its node's silence is Ready again at once."""
        if BROKEN in pod["metadata"].get("annotations", {}):
            return False
        if pod["status"]["phase"] == "Running":
            return True
        if self._waits_for_volume(pod):
            return False
        since = self._starting.setdefault(pod["metadata"]["uid"], time.time())
        return time.time() >= since + self.starts_in(pod)

    def _waits_for_volume(self, pod: Json) -> bool:
        return bool(_claims(pod)) and any(
            _claims(pod) & _claims(other)
            and other["status"]["phase"] == "Running"
            and other["spec"]["nodeName"] != pod["spec"]["nodeName"]
            for other in self.pods()
        )
