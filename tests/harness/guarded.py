"""The chart with its guard on, and nodes with many pods to fail under it."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.api import Json, Response
from harness.chart import Release
from harness.control_plane import ControlPlane
from harness.evictions import Evictions
from harness.metrics import Metrics
from harness.objects import node, pod, stamp, taint, toleration, unique, unix_time
from harness.outage import OUTAGE
from harness.process import Completed
from harness.server import Serving
from harness.waiting import wait_until

PAUSES = "/apis/eviction.reprieve/v1/pauses"
OUTAGES = "/apis/eviction.reprieve/v1/outages"
CONTROLLER = "system:serviceaccount:kube-system:node-controller"
OPERATOR = "alice"
PROOF = "reprieve/EvictionRefused"
NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
# With no burst, a few dozen pods make the backlog that hundreds make in an outage.
BACKLOG_FLAGS = ["--kube-api-burst=2"]


def guarded_release(
    cluster: ControlPlane, values: Json | None = None, replicas: int = 2
) -> Release:
    """Its hooks on pods fail open, as by default, and OPERATOR has the operators' role."""
    usual = {
        "guard": {"enabled": True},
        "webhook": {"failurePolicy": "Ignore"},
        "operatorRole": {"subjects": [{"kind": "User", "name": OPERATOR}]},
    }
    return Release(cluster, usual | (values or {}), replicas)


def leader_of(release: Release) -> Serving:
    """Waits for a replica that leads and has read the cluster."""

    def current(replica: Serving) -> bool:
        metrics = replica.metrics()
        counting = "reprieve_pods_overdue" in metrics.names()
        return counting and metrics.total("reprieve_view_stale") == 0

    def found() -> Serving | None:
        return next((each for each in release.running() if current(each)), None)

    return wait_until(found, "a leader", 45)


def kill_replicas(release: Release) -> None:
    for replica in release.running():
        replica.process.kill()


def stop_replicas(release: Release) -> None:
    """The leader gives up its Lease, so the next replica to start leads at once."""
    for replica in release.running():
        replica.process.terminate()


def change_leader(release: Release, *flags: str) -> Serving:
    stop_replicas(release)
    release.start_replicas(1, *flags)
    return leader_of(release)


def pause(name: str, **spec: Any) -> Json:
    kind = {"apiVersion": "eviction.reprieve/v1", "kind": "Pause"}
    return {**kind, "metadata": {"name": name}, "spec": spec}


def past_outage(node_name: str, began: float, seconds: int, key: str, **status: Any) -> Json:
    """The record of a node that had that taint for so long, and recovered."""
    periods = [{"since": stamp(began), "seen": True, "taints": [{"key": key}]}]
    usual = {"ended": stamp(began + seconds), "howEnded": "recovered", "periods": periods}
    return {
        "apiVersion": "eviction.reprieve/v1",
        "kind": "Outage",
        "metadata": {"name": unique("past")},
        "spec": {"node": node_name, "began": stamp(began)},
        "status": usual | status,
    }


class Site:
    """A namespace and its nodes. Pods are known by name, and times are Unix times."""

    def __init__(self, cluster: ControlPlane, ns: str) -> None:
        self.cluster = cluster
        self.api = cluster.api
        self.ns = ns
        self.evictions = Evictions(self.api, ns)  # `new_site` starts it.
        self.pods = f"/api/v1/namespaces/{ns}/pods"
        self._nodes: list[Json] = []

    def add_node(self, labels: dict[str, str] | None = None, *, bare: bool = False) -> str:
        """A `bare` Node has no managedFields, so nothing says when its taints were written."""
        name = unique("node")
        made = node(name, labels) | ({"metadata": {"name": name}} if bare else {})
        self._nodes.append(self.api.create(made))
        return name

    def set_ready(self, name: str, status: str) -> None:
        ready = {"type": "Ready", "status": status, "lastTransitionTime": stamp(time.time())}
        self.api.patch(f"/api/v1/nodes/{name}/status", {"status": {"conditions": [ready]}})

    def outages(self, node_name: str) -> list[Json]:
        return [each for each in self.api.items(OUTAGES) if each["spec"]["node"] == node_name]

    def add_pod(self, name: str, on: str, seconds: int | None = 2, **fields: Any) -> str:
        """It tolerates OUTAGE for that long, unless it is given tolerations."""
        fields.setdefault("tolerations", [toleration(OUTAGE, seconds)])
        self.api.create(pod(name, self.ns, node=on, **fields))
        return name

    def add_pods(self, prefix: str, count: int, on: str, seconds: int = 2) -> set[str]:
        with ThreadPoolExecutor(8) as pool:
            return set(pool.map(lambda i: self.add_pod(f"{prefix}-{i}", on, seconds), range(count)))

    def get(self, name: str) -> Json:
        return self.api.get(f"{self.pods}/{name}")

    def fail(self, *nodes: str) -> float:
        """Returns a time just before the taints were written."""
        now = time.time()
        for name in nodes:
            self.api.set_taints(name, taint(OUTAGE, added=now))
        return now

    def recover(self, *nodes: str) -> None:
        for name in nodes:
            self.api.set_taints(name)

    def plugin(self, *args: str, stdin: str = "", check: bool = True) -> Completed:
        return self.cluster.reprieve(*args, stdin=stdin, check=check, user=OPERATOR)

    def gone(self) -> set[str]:
        """By a fresh list, so a watch that lags cannot hide one."""
        listed = [each["metadata"] for each in self.api.items(self.pods)]
        return {each["name"] for each in listed if "deletionTimestamp" in each} | set(
            self.evictions.times
        )

    def wait_gone(self, names: Iterable[str], timeout: float = 40) -> None:
        wanted = set(names)
        try:
            wait_until(lambda: wanted <= self.evictions.times.keys(), "evictions", timeout)
        except TimeoutError:
            raise TimeoutError(f"still there: {sorted(wanted - self.gone())}") from None

    def tried(self) -> set[str]:
        """The pods that have been marked for a taint eviction, whether or not the mark is off."""
        return {
            each["metadata"]["name"]
            for each in self.api.items(self.pods)
            for condition in each["status"].get("conditions", [])
            if condition.get("reason") in ("DeletionByTaintManager", "EvictionRefused")
        }

    def wait_tried(self, names: Iterable[str]) -> None:
        wanted = set(names)
        wait_until(lambda: wanted <= self.tried(), "the controller's tries", 40, interval=0.1)

    def conditions(self, name: str) -> dict[str, Json]:
        """By type."""
        return {each["type"]: each for each in self.get(name)["status"].get("conditions", [])}

    def forget_tries(self, name: str) -> None:
        """As Kubernetes does two minutes after a delete that did not happen."""
        reset = {"type": "DisruptionTarget", "status": "False", "reason": None, "message": None}
        self.api.patch(
            f"{self.pods}/{name}/status", {"status": {"conditions": [reset]}}, "strategic"
        )

    def keep_overdue(self, on: str, names: Iterable[str]) -> Json:
        """Fails the node under a Pause, which it returns. Only the evictor takes the pods then."""
        made = self.api.create(pause(unique("keep"), nodes=[on]))
        self.fail(on)
        unproven = set(names)

        def all_have_the_proof() -> bool:
            unproven.difference_update(
                [name for name in unproven if PROOF in self.conditions(name)]
            )
            return not unproven

        wait_until(all_have_the_proof, "the proofs", 90, 0.2)
        self.wait_controller_idle()
        return made

    def wait_controller_idle(self) -> None:
        """Until it has sent no request about a pod for two seconds: its backlog has drained."""

        def requests() -> float:
            metrics = Metrics(self.api.request("GET", "/metrics").text)
            counts = metrics.series("apiserver_request_total", resource="pods", scope="resource")
            return sum(count for _, count in counts)

        counts = [requests()]

        def idle() -> bool:
            time.sleep(2)
            counts.append(requests())
            return counts[-1] == counts[-2]

        wait_until(idle, "the controller's backlog to drain", 90, interval=0)

    def events(self, reason: str) -> dict[str, list[str]]:
        """Their messages, by pod."""
        found: dict[str, list[str]] = {}
        path = f"/api/v1/namespaces/{self.ns}/events?fieldSelector=reason={reason}"
        for event in self.api.items(path):
            found.setdefault(event["involvedObject"]["name"], []).append(event["message"])
        return found

    def try_as_controller(self, name: str) -> Response:
        """A dry run of the controller's delete."""
        with contextlib.closing(self.cluster.api_as("admin")) as api:
            api.headers["Impersonate-User"] = CONTROLLER
            return api.request("DELETE", f"{self.pods}/{name}", {"dryRun": ["All"]})

    def wait_api_server_enforces(self) -> None:
        """After a first install, the API server takes up to 30 s to learn of the Pause resource."""
        name = self.add_pod(unique("enforced"), self.add_node(), labels={"enforced": "yes"})
        made = self.api.create(pause(name, podSelector={"matchLabels": {"enforced": "yes"}}))
        wait_until(
            lambda: "ValidatingAdmissionPolicy" in self.try_as_controller(name).message,
            "the API server to enforce a pause",
            60,
            interval=0.25,
        )
        self.api.delete(made)

    def close(self) -> None:
        self.api.delete(self.pods)
        self.api.delete(PAUSES)
        for each in self._nodes:
            self.api.delete(each)


def _outwait_new_resources(cluster: ControlPlane) -> None:
    """The API server holds a create for 2 s if its CRD is under 2 s old. Timers would not wait."""
    for each in cluster.api.items("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"):
        for condition in each["status"]["conditions"] or []:
            time.sleep(max(0, unix_time(condition["lastTransitionTime"]) + 2 - time.time()))


@contextlib.contextmanager
def new_site(cluster: ControlPlane, prefix: str = "site") -> Iterator[Site]:
    _outwait_new_resources(cluster)
    site = Site(cluster, cluster.create_namespace(prefix=prefix))
    with site.evictions, contextlib.closing(site):
        yield site
