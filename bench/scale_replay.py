"""A cluster of any size, replayed over TLS from one pod that a real API server stored."""

import contextlib
import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import reviews, workload
from harness import UNREACHABLE, Json, Server, namespace, node, path_of, taint
from harness.front import Front, Reply, Request, listing, refusal
from harness.guarded import NODE_LEASES
from harness.objects import stamp
from harness.pki import Authority

_PODS_ON_A_NODE = 30
_REPLICAS = 10
_NAMESPACES = 500
_SCHEDULED = "2020-01-01T00:00:00Z"


def _running(pod: Json) -> Json:
    """The status that a kubelet would write."""
    kinds = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
    containers = [
        {
            "name": each["name"],
            "image": each["image"],
            "imageID": f"{each['image']}@sha256:{'3f' * 32}",
            "containerID": f"containerd://{'9c' * 32}",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": _SCHEDULED}},
        }
        for each in pod["spec"]["containers"]
    ]
    return {
        "phase": "Running",
        "podIP": "10.1.2.3",
        "conditions": [
            {"type": t, "status": "True", "lastTransitionTime": _SCHEDULED} for t in kinds
        ],
        "containerStatuses": containers,
    }


def stored_pod() -> str:
    """The typical pod: injected by the webhook, bound and running."""
    with reviews.control_plane() as cluster, Server(cluster, workload.policy_of(1)) as server:
        server.register()
        pod = cluster.api.create(workload.typical_pod())
        binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "node"}}
        cluster.api.request("POST", path_of(pod) + "/binding", binding).checked()
        status = path_of(pod) + "/status?fieldManager=kubelet"
        pod = cluster.api.patch(status, {"status": _running(pod)})
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", _SCHEDULED, json.dumps(pod))


def _template(stored: str, owner_kind: str) -> str:
    pod = json.loads(stored)
    metadata = pod["metadata"]
    metadata |= {
        "name": "app-%(app)d-7d9c6b5f48-%(i)d",
        "namespace": "team-%(team)d",
        "uid": "6f1c2b7e-93d4-4a58-b0c1-%(i)012d",
        "resourceVersion": "1%(i)08d",
    }
    metadata["ownerReferences"][0] |= {"kind": owner_kind, "name": "app-%(app)d-7d9c6b5f48"}
    metadata["labels"]["app"] = "web-%(app)d"
    if owner_kind == "StatefulSet":  # So no two of its pods have the same labels.
        metadata["labels"]["statefulset.kubernetes.io/pod-name"] = metadata["name"]
    pod["spec"]["nodeName"] = "ip-10-0-%(node)d.eu-west-1.compute.internal"
    return json.dumps(pod, separators=(",", ":"))


class Replay(Front):
    """Workloads have 10 replicas, and a fifth are StatefulSets. Watches carry only bookmarks,
    and while `renewing` is set, a renewal of each node's Lease every ten seconds.

    With `failed`, every node is unreachable, and the last one has been so the longest.
    """

    def __init__(self, stored: str, pods: int, failed: bool) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="reprieve-")
        self.folder = Path(self._temporary.name)
        super().__init__(self.folder, Authority(self.folder), self._answer)
        self.config = self.kubeconfig({"token": "any"})
        self.pods, self.nodes = pods, pods // _PODS_ON_A_NODE
        self.writes: list[tuple[float, str]] = []
        self._failed = time.time() - 60 if failed else None
        self._templates = [_template(stored, "StatefulSet"), _template(stored, "ReplicaSet")]
        self.pod_lists = 0  # How many have been read to their end.
        self._pods_expired = threading.Event()
        self._closed = threading.Event()
        self.renewing = threading.Event()
        self.renewals = 0

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        super().__exit__()
        self._temporary.cleanup()

    def pod(self, i: int) -> str:
        app = i // _REPLICAS
        fields = {"i": i, "app": app, "team": app % _NAMESPACES, "node": i % self.nodes}
        return self._templates[app % 5 != 0] % fields

    def expire_pod_watch(self) -> None:
        """The open watch, or else the next, gets a 410."""
        self._pods_expired.set()

    def _node(self, i: int) -> str:
        name = f"ip-10-0-{i}.eu-west-1.compute.internal"
        labels = {f"example.com/label-{n}": f"value-{n}" for n in range(15)}
        made = node(name, labels | {"kubernetes.io/hostname": name})
        made["metadata"]["uid"] = f"node-{i}"
        if self._failed:
            added = self._failed - (10 if i == self.nodes - 1 else 0)
            effects = ("NoSchedule", "NoExecute")
            made["spec"]["taints"] = [taint(UNREACHABLE, None, each, added) for each in effects]
            written: Json = {"manager": "kube-controller-manager", "time": stamp(added)}
            made["metadata"]["managedFields"] = [
                {**written, "fieldsV1": {"f:spec": {"f:taints": {}}}}
            ]
        image = {"names": [f"registry.example.com/shop/web@sha256:{'3f' * 32}"], "sizeBytes": 10**8}
        return json.dumps(made | {"status": {"images": [image] * 50}})

    def _lease(self, i: int) -> str:
        name, now = f"ip-10-0-{i}.eu-west-1.compute.internal", stamp(time.time())
        spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now}
        fields = {
            "f:metadata": {"f:ownerReferences": {".": {}}},
            "f:spec": {f"f:{key}": {} for key in spec},
        }
        metadata = {
            "name": name,
            "namespace": "kube-node-lease",
            "uid": f"6f1c2b7e-93d4-4a58-b0c1-{i:012}",
            "resourceVersion": str(self.renewals + 1),
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "Node", "name": name, "uid": f"node-{i}"}
            ],
            "managedFields": [{"manager": "kubelet", "time": now, "fieldsV1": fields}],
        }
        return json.dumps({"kind": "Lease", "metadata": metadata, "spec": spec})

    def _renew_leases(self, until: float) -> Iterator[bytes]:
        """Each comes by itself, as from an API server."""
        due = time.monotonic()
        while self.renewing.is_set() and due < until and not self._closed.is_set():
            due += 10 / self.nodes
            time.sleep(max(due - time.monotonic(), 0))
            self.renewals += 1
            lease = self._lease(self.renewals % self.nodes)
            yield f'{{"type":"MODIFIED","object":{lease}}}\n'.encode()

    def _watch(self, request: Request) -> Iterator[bytes]:
        """As the watch cache does, it sends a bookmark 2 s before its end."""
        end = time.monotonic() + int(request.query["timeoutSeconds"])
        marked = False
        while not self._closed.wait(0.05) and time.monotonic() < end:
            if request.path == "/api/v1/pods" and self._pods_expired.is_set():
                self._pods_expired.clear()
                yield b'{"type":"ERROR","object":{"code":410}}\n'
                return
            if request.path == NODE_LEASES:
                yield from self._renew_leases(end)
            if not marked and time.monotonic() >= end - 2:
                marked = True
                yield b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"1"}}}\n'

    def _answer(self, request: Request) -> Reply:
        if request.path.endswith("/leases/reprieve"):
            return Reply({"metadata": {"resourceVersion": "1"}})
        if request.method != "GET":
            self.writes.append((time.time(), request.path))
            return refusal(403, "the replay cannot be changed")
        if "watch" in request.query:
            return Reply(self._watch(request))
        if request.path == "/api/v1/pods":
            read = int(request.query.get("continue", 0)) + int(request.query["limit"])
            self.pod_lists += read >= self.pods
            return page(request, "Pod", self.pods, self.pod)
        if request.path == "/api/v1/nodes":
            return page(request, "Node", self.nodes, self._node)
        if request.path == NODE_LEASES:
            return page(request, "Lease", self.nodes, self._lease)
        if request.path == "/api/v1/namespaces":
            return listing("Namespace", [namespace(f"team-{i}") for i in range(_NAMESPACES)])
        if found := re.fullmatch(r"/api/v1/nodes/ip-10-0-(\d+)\..*", request.path):
            return Reply(self._node(int(found[1])).encode())
        if request.path.endswith(("/events", "budgets", "claims", "configurations")):
            return listing("Any")
        return refusal(404, "not found")


def page(request: Request, kind: str, count: int, item: Callable[[int], str]) -> Reply:
    first = int(request.query.get("continue", 0))
    end = min(first + int(request.query["limit"]), count)
    metadata = json.dumps({"resourceVersion": "1", "continue": str(end) if end < count else ""})
    items = ",".join(map(item, range(first, end)))
    return Reply(f'{{"kind":"{kind}List","metadata":{metadata},"items":[{items}]}}'.encode())


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(pid: int) -> float:
    """The most resident memory that a process has had; 0 once it has ended."""
    with contextlib.suppress(IndexError):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) / 1024
    return 0
