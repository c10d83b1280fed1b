"""Reprieve's replicas as the pods of its Deployment, so that an outage can take them too."""

import contextlib
import signal
from collections.abc import Iterator, Sequence

from harness.api import Json
from harness.chart import Release
from harness.guarded import guarded_release, leader_of
from harness.kubelets import is_terminating
from harness.server import Serving
from harness.waiting import repeating, wait_until
from harness.zones import Zones

LINUX = {"kubernetes.io/os": "linux"}  # The chart's nodeSelector.


class _Containers:
    """A process runs for each pod that has started, until it is deleted or its node goes silent."""

    def __init__(self, cluster: Zones, release: Release) -> None:
        self._kubelets = cluster.kubelets
        self._release = release
        self._running: dict[str, Serving] = {}

    def follow_pods(self, _: int) -> None:
        for pod in self._kubelets.pods():
            uid = pod["metadata"]["uid"]
            if pod["metadata"]["namespace"] != self._release.namespace:
                continue
            heard = self._kubelets.is_heard(pod["spec"].get("nodeName", ""))
            runs = heard and pod["status"]["phase"] == "Running" and not is_terminating(pod)
            if runs and uid not in self._running:
                [self._running[uid]] = self._release.launch_replicas()
            elif not runs and uid in self._running:
                self._running.pop(uid).process.send(signal.SIGTERM if heard else signal.SIGKILL)


def _wait_ready(release: Release, count: int) -> None:
    wait_until(lambda: sum(each.ready() for each in release.running()) == count, "a replica", 60)


@contextlib.contextmanager
def release_on(cluster: Zones, nodes: Sequence[str], values: Json) -> Iterator[Release]:
    """With a replica on each of `nodes`, of which the first leads. No scheduler may run yet."""
    with (
        guarded_release(cluster, values | {"replicas": 1}, replicas=0) as release,
        repeating(_Containers(cluster, release).follow_pods, 0.1),
    ):
        for count, name in enumerate(nodes, 1):
            cluster.api.patch(release.deployment_path, {"spec": {"replicas": count}})
            cluster.bind(release.namespace, [name])
            _wait_ready(release, count)
            leader_of(release)
        release.wait_serving()
        yield release
