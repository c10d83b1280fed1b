"""A set of nodes with one pod each, to taint and watch."""

import contextlib
import json
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.api import Api, Json, Response
from harness.control_plane import ControlPlane
from harness.history import History
from harness.moments import MissedMomentError, in_time
from harness.objects import node, pod, taint, toleration_seconds, unique
from harness.process import Completed, Process
from harness.tools import reprieve_binary
from harness.waiting import wait_until

OUTAGE = "example.com/outage"
# The controller deletes a few pods a second, and tests share their machine.
LATE_BY_AT_MOST = 12


def _state_of(stored: Json) -> Json:
    state: Json = json.loads(stored["metadata"].get("annotations", {}).get("reprieve/state", "{}"))
    return state


def _phase_of(stored: Json) -> str | None:
    phase: str | None = _state_of(stored).get("move", {}).get("phase")
    return phase


class Fleet:
    """Pod NAME runs on the node `node_of(NAME)`. Times are Unix times."""

    def __init__(self, cluster: ControlPlane, ns: str, evictions: History) -> None:
        self.cluster = cluster
        self.api = cluster.api
        self.ns = ns
        self.evictions = evictions
        self._nodes: list[Json] = []

    def node_of(self, name: str) -> str:
        return f"{self.ns}-{name}"

    def path(self, name: str) -> str:
        return f"/api/v1/namespaces/{self.ns}/pods/{name}"

    def add(
        self,
        name: str,
        node_labels: dict[str, str] | None = None,
        bound: bool = False,
        **fields: Any,
    ) -> str:
        """With `bound`, the pod gets its node as from a scheduler, and not from its own spec."""
        self._nodes.append(self.api.create(node(self.node_of(name), node_labels)))
        self.api.create(pod(name, self.ns, node=None if bound else self.node_of(name), **fields))
        if bound:
            self.bind(name, self.node_of(name))
        return name

    def bind(self, name: str, to_node: str) -> None:
        binding = {"metadata": {"name": name}, "target": {"name": to_node}}
        self.api.request("POST", self.path(name) + "/binding", binding).checked()

    def add_many(self, prefix: str, count: int, **fields: Any) -> list[str]:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda i: self.add(f"{prefix}-{i:02}", **fields), range(count)))

    def fail(self, *names: str, keys: tuple[str, ...] = (OUTAGE,)) -> int:
        """Taints the pods' nodes at the start of a second, and returns that timeAdded."""
        added = math.ceil(time.time())
        sleep_until(added)
        for name in names:
            self.api.set_taints(self.node_of(name), *(taint(key, added=added) for key in keys))
        return added

    def recover(self, *names: str) -> None:
        for name in names:
            self.api.set_taints(self.node_of(name))

    def get(self, name: str) -> Json:
        return self.api.get(self.path(name))

    def seconds(self, name: str, key: str = OUTAGE) -> int | None:
        return toleration_seconds(self.get(name), key)

    def set_seconds(
        self, name: str, seconds: int | None, key: str = OUTAGE, by: Api | None = None
    ) -> Response:
        """A plain edit of the first toleration for `key`, which may be refused."""
        index = [each.get("key") for each in self.get(name)["spec"]["tolerations"]].index(key)
        step = {
            "op": "add",
            "path": f"/spec/tolerations/{index}/tolerationSeconds",
            "value": seconds,
        }
        return (by or self.api).try_patch(self.path(name), [step], "json")

    def annotate(self, name: str, key: str, value: str | None, by: Api | None = None) -> Response:
        return (by or self.api).try_patch(
            self.path(name), {"metadata": {"annotations": {key: value}}}
        )

    def state(self, name: str) -> Json:
        return _state_of(self.get(name))

    def phase(self, name: str) -> str | None:
        return _phase_of(self.get(name))

    def wait_phase(self, name: str, phase: str) -> None:
        """Some phases last only a moment."""

        def has_been() -> bool:
            return any(_phase_of(each.pod) == phase for each in self.evictions.edits(name))

        wait_until(has_been, f"{name} to be {phase}", 40, interval=0.01)
        self.caught_in(name, phase)

    def caught_in(self, name: str, phase: str) -> None:
        if self.phase(name) != phase:
            raise MissedMomentError(f"{name} is no longer {phase}")

    @contextlib.contextmanager
    def ahead_of(self, deadline: float, *names: str) -> Iterator[None]:
        """What the block does must reach these pods before their timers fire at `deadline`."""
        last_chance, began = deadline - 0.5, time.time()

        def reached(name: str) -> bool:
            return any(began < each.seen < last_chance for each in self.evictions.edits(name)[1:])

        try:
            yield
        except Exception:
            if not all(map(reached, names)):
                in_time(last_chance, "the write")
            raise
        while not all(map(reached, names)):
            in_time(last_chance, "the write")
            time.sleep(0.05)

    @contextlib.contextmanager
    def controller_paused(self) -> Iterator[None]:
        self.cluster.pause_controller_manager()
        try:
            yield
        finally:
            self.cluster.resume_controller_manager()

    def versions(self) -> dict[str, str]:
        pods = self.api.items(f"/api/v1/namespaces/{self.ns}/pods")
        return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in pods}

    def reprieve(self, command: str, *args: str, **options: Any) -> Completed:
        return self.cluster.reprieve(command, "-n", self.ns, *args, **options)

    def launch(self, command: str, *args: str) -> Process:
        words = [str(reprieve_binary()), command, "-n", self.ns, *args]
        log = self.cluster.folder / f"{unique(command)}.log"
        return Process(words, log, self.cluster.environment())

    def schedule(self, *args: str) -> Json:
        found: Json = json.loads(self.reprieve("schedule", "-o", "json", *args).stdout)
        return found

    def assert_evicted_at(self, deadline: float, *names: str) -> None:
        for name in names:
            patience = max(deadline - time.time(), 0) + LATE_BY_AT_MOST + 1
            late = self.evictions.wait(name, patience) - deadline
            assert 0 <= late <= LATE_BY_AT_MOST, f"{name} was evicted {late:+.1f} s from its time"

    def assert_stay_past(self, deadline: float, *names: str) -> None:
        sleep_until(deadline + 2)
        assert not self.evictions.times.keys() & set(names)

    def close(self) -> None:
        for each in self._nodes:
            self.api.delete(each)


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.time(), 0))
