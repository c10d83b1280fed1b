"""What kubelets tell the node controller, so that it writes the built-in taints itself."""

import contextlib
import http.client
import threading
import time
from typing import Self

from harness.api import Api, Json
from harness.objects import node, stamp, unique, unix_time
from harness.waiting import wait_until

GRACE_SECONDS = 5
# For the controller manager. It then taints at once, however many nodes are down.
QUICK_NODE_CONTROLLER = [
    f"--node-monitor-grace-period={GRACE_SECONDS}s",
    "--node-monitor-period=200ms",
    "--node-eviction-rate=100",
    "--unhealthy-zone-threshold=2",
]


def ready_condition(obj: Json) -> Json:
    """Of a node or a pod."""
    [found] = [each for each in obj["status"]["conditions"] if each["type"] == "Ready"]
    return dict(found)


class Heartbeats:
    """Inside a `with` block, repeats each node's last report until the node is silenced.

    It keeps a healthy node of its own, since nothing is tainted while every node is down.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._reports: dict[str, Json] = {}
        self._lock = threading.Lock()
        self._spare = node(unique("spare"))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self.report(self._api.create(self._spare)["metadata"]["name"], ready=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._api.delete(self._spare)

    def report(self, name: str, *, ready: bool) -> None:
        with self._lock:
            since = stamp(time.time())
            self._reports[name] = {"status": str(ready), "lastTransitionTime": since}
            self._send(name)

    def silence(self, name: str) -> None:
        with self._lock:
            del self._reports[name]

    def silence_all(self) -> None:
        """The spare node too."""
        with self._lock:
            self._reports.clear()

    def start_pod(self, path: str) -> None:
        since = stamp(time.time())
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
        status = {"phase": "Running", "startTime": since, "conditions": [ready]}
        self._api.patch(f"{path}/status", {"status": status}, "strategic")

    def wait_tainted(self, name: str, key: str) -> int:
        """Returns the timeAdded of the node controller's NoExecute taint."""

        def added() -> int | None:
            for each in self._api.get(node(name))["spec"].get("taints", []):
                if (each["key"], each["effect"]) == (key, "NoExecute"):
                    return unix_time(each["timeAdded"])
            return None

        return wait_until(added, f"{name} to be tainted {key}", 30)

    def _send(self, name: str) -> None:
        ready = {"type": "Ready", "lastHeartbeatTime": stamp(time.time()), **self._reports[name]}
        self._api.try_patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [ready]}})

    def _run(self) -> None:
        while not self._stopping.wait(0.5):
            with self._lock, contextlib.suppress(OSError, http.client.HTTPException):
                for name in self._reports:
                    self._send(name)
