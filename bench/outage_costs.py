"""What an outage cost the workloads, from all that the kubelets saw of their pods."""

import time
from collections import Counter
from dataclasses import dataclass

from bench.outage_scenarios import NAMESPACE
from bench.outage_workloads import Workload
from harness import Json
from harness.kubelets import Kubelets, is_terminating, serves
from harness.spares import is_spare


@dataclass
class Cost:
    stateless_seconds: float = 0
    stateful_seconds: float = 0
    killed: int = 0
    broken_budgets: int = 0
    extra_seconds: float = 0


def _app(pod: Json) -> str:
    metadata = pod["metadata"]
    return str(metadata["labels"]["app"]) if metadata["namespace"] == NAMESPACE else ""


def _is_spare_no_longer_needed(pod: Json, began: float, first_seen: float) -> bool:
    """A spare that was evicted or preempted was killed like any other pod."""
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return is_spare(pod) and first_seen > began and conditions.get("DisruptionTarget") != "True"


class _Replay:
    """A replica serves if it is Ready and its node is not silent."""

    def __init__(self, workloads: dict[str, Workload], began: float) -> None:
        self.services = {name: each for name, each in workloads.items() if each.is_service}
        self.began = self.now = began
        self.cost = Cost()
        self.pods: dict[str, Json] = {}
        self.first_seen: dict[str, float] = {}
        self.silent: set[str] = set()
        self.broken: set[str] = set()
        self.stopped_on: list[str] = []

    def _serves(self, pod: Json) -> bool:
        return serves(pod) and pod["spec"]["nodeName"] not in self.silent

    def _serving(self) -> Counter[str]:
        return Counter(_app(pod) for pod in self.pods.values() if self._serves(pod))

    def go_on_to(self, moment: float) -> None:
        seconds, self.now = max(moment - self.now, 0), max(moment, self.now)
        serving = self._serving()
        placed = Counter(_app(pod) for pod in self.pods.values() if "nodeName" in pod["spec"])
        for name, each in self.services.items():
            lacked = max(each.replicas - serving[name], 0) * seconds
            if each.kind == "StatefulSet":
                self.cost.stateful_seconds += lacked
            else:
                self.cost.stateless_seconds += lacked
            self.cost.extra_seconds += max(placed[name] - each.replicas, 0) * seconds

    def pod_changed(self, moment: float, pod: Json) -> None:
        uid, app = pod["metadata"]["uid"], _app(pod)
        self.first_seen.setdefault(uid, moment)
        if not is_terminating(pod):
            self.pods[uid] = pod
            return
        if (before := self.pods.pop(uid, None)) is None:
            return
        is_kill = not _is_spare_no_longer_needed(pod, self.began, self.first_seen[uid])
        if is_kill and before["status"]["phase"] == "Running":
            self.stopped_on.append(pod["spec"]["nodeName"])
        needs = self.services[app].needs if app in self.services else 0
        if self._serves(before) and self._serving()[app] < needs:
            self.broken.add(app)


def cost_since(began: float, workloads: dict[str, Workload], kubelets: Kubelets) -> Cost:
    ended = time.time()
    changes: list[tuple[float, Json | tuple[str, bool]]] = [
        (each.seen, each.pod) for each in kubelets.versions.copy() if _app(each.pod)
    ]
    changes += [(moment, (name, silent)) for moment, name, silent in kubelets.silences]
    replay = _Replay(workloads, began)
    for moment, change in sorted(changes, key=lambda each: each[0]):
        replay.go_on_to(moment)
        if isinstance(change, dict):
            replay.pod_changed(moment, change)
        else:
            (replay.silent.add if change[1] else replay.silent.discard)(change[0])
    replay.go_on_to(ended)
    replay.cost.killed = sum(name not in replay.silent for name in replay.stopped_on)
    replay.cost.broken_budgets = len(replay.broken)
    return replay.cost
