"""The outages of the scorecard. They are played in real time."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import node, taint, wait_until
from harness.guarded import NODE_LEASES
from harness.kubelets import is_terminating
from harness.zones import Zones

MINUTE = 60
NAMESPACE = "shop"


@dataclass(frozen=True)
class Layout:
    """What a seed decides. It is the same in each column."""

    nodes: list[str]  # Shuffled. The first fails if only one does, and has one pod of everything.
    replicas_nodes: list[str]  # Reprieve's. The first leads.

    @property
    def zone(self) -> list[str]:
        return [each for each in self.nodes if each[0] == self.nodes[0][0]]


def layout_of(nodes: Sequence[str], dice: random.Random) -> Layout:
    leader = dice.choice(nodes)
    # The chart spreads the replicas over zones, if there are several.
    apart = [each for each in nodes if each[0] != leader[0]]
    follower = dice.choice(apart or [each for each in nodes if each != leader])
    return Layout(dice.sample(nodes, len(nodes)), [leader, follower])


class Stage:
    """A cluster, and a clock that starts with the outage."""

    def __init__(self, cluster: Zones, layout: Layout) -> None:
        self.cluster = cluster
        self.nodes, self.zone = layout.nodes, layout.zone
        self.silence = cluster.kubelets.silence
        self.bring_back = cluster.kubelets.report
        self._wait_half_a_beat()
        self.began = time.time()

    def _wait_half_a_beat(self) -> None:
        """Everyone counts from a node's last heartbeat, which on average was five seconds ago."""

        def renewed() -> str:
            return str(self.cluster.api.get(f"{NODE_LEASES}/{self.nodes[0]}")["spec"]["renewTime"])

        last = renewed()
        wait_until(lambda: renewed() != last, "a heartbeat", 60, 0.25)
        time.sleep(5)

    def at(self, seconds: float) -> None:
        time.sleep(max(self.began + seconds - time.time(), 0))

    def taint(self, name: str, key: str, *effects: str) -> None:
        """With no effect, it takes the taint off."""
        while True:
            stored = self.cluster.api.get(node(name))
            others = [each for each in stored["spec"].get("taints", []) if each["key"] != key]
            patch = {
                "metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]},
                "spec": {"taints": others + [taint(key, effect=each) for each in effects]},
            }
            if (answer := self.cluster.api.try_patch(stored, patch)).status != 409:
                answer.checked()
                return

    def wait_empty(self, nodes: Sequence[str]) -> None:
        def is_empty() -> bool:
            return not any(
                pod["metadata"]["namespace"] == NAMESPACE
                and pod["spec"].get("nodeName") in nodes
                and not is_terminating(pod)
                for pod in self.cluster.kubelets.pods()
            )

        wait_until(is_empty, f"the pods to leave {nodes}", 10 * MINUTE, 0.5)


Play = Callable[[Stage], None]
Choice = Callable[[Stage], Sequence[str]]


def first(count: int) -> Choice:
    return lambda stage: stage.nodes[:count]


def a_zone(stage: Stage) -> Sequence[str]:
    return stage.zone


def lose(choose: Choice, seconds: float | None = None) -> Play:
    """With no `seconds`, they never return."""

    def play(stage: Stage) -> None:
        stage.silence(choose(stage))
        if seconds is not None:
            stage.at(seconds)
            stage.bring_back(choose(stage))

    return play


def node_dies_and_cloud_says_so(stage: Stage) -> None:
    stage.silence(stage.nodes[:1])
    stage.at(MINUTE)
    stage.taint(stage.nodes[0], "node.cloudprovider.kubernetes.io/shutdown", "NoSchedule")


def node_flaps(stage: Stage) -> None:
    for start in range(0, 8 * MINUTE, 2 * MINUTE):
        stage.at(start)
        lose(first(1), start + 90)(stage)


def one_zone_returns_first(stage: Stage) -> None:
    stage.silence(stage.nodes)
    stage.at(2 * MINUTE)
    stage.bring_back(stage.zone)
    stage.at(5 * MINUTE)
    stage.bring_back(set(stage.nodes) - set(stage.zone))


def spot_notice(stage: Stage) -> None:
    for name in stage.zone[:5]:
        stage.taint(name, "aws-node-termination-handler/spot-itn", "NoExecute")
    stage.at(2 * MINUTE)
    stage.silence(stage.zone[:5])
    for name in stage.zone[:5]:
        stage.cluster.api.delete(node(name))


def mistaken_taint(stage: Stage) -> None:
    for i, name in enumerate(stage.nodes):
        stage.at(5 * i)
        stage.taint(name, "example.com/oops", "NoExecute")
    stage.at(5 * MINUTE)
    for name in stage.nodes:
        stage.taint(name, "example.com/oops")


def six_are_switched_off(stage: Stage) -> None:
    for name in stage.nodes[:6]:
        stage.taint(name, "example.com/maintenance", "NoExecute", "NoSchedule")
    stage.at(3 * MINUTE)
    stage.silence(stage.nodes[:6])


def maintenance(stage: Stage) -> None:
    """Five nodes at a time are emptied, and worked on for a minute."""
    for start in range(6):
        batch = stage.nodes[start::6]
        for name in batch:
            stage.taint(name, "example.com/maintenance", "NoExecute", "NoSchedule")
        stage.wait_empty(batch)
        time.sleep(MINUTE)
        for name in batch:
            stage.taint(name, "example.com/maintenance")


@dataclass(frozen=True)
class Scenario:
    title: str
    play: Play
    minutes: float  # How long it is watched.
    workloads: str = "usual"  # A key of outage_workloads.WORKLOADS.
    is_short: bool = False  # No node is away for over five minutes.
    is_small: bool = False


DEAD_NODE = Scenario("A node dies", lose(first(1)), 8)
LOST_ZONE = Scenario("A zone is lost", lose(a_zone), 9)
SCENARIOS = [
    DEAD_NODE,
    Scenario("A node dies, and its cloud says so", node_dies_and_cloud_says_so, 8),
    Scenario("A node is silent for 30 s", lose(first(1), 30), 2, is_short=True),
    Scenario("A node is silent for 3 minutes", lose(first(1), 180), 4, is_short=True),
    Scenario(
        "The same, with pods that are hard to replace", lose(first(1), 180), 8, "awkward", True
    ),
    Scenario("A node is silent for 6 minutes", lose(first(1), 360), 7),
    Scenario("A node is silent for 20 minutes", lose(first(1), 1200), 21),
    Scenario("A node is silent for 90 s of every 2 minutes", node_flaps, 9, is_short=True),
    LOST_ZONE,
    Scenario("A zone is lost, with a Rollout and a CronJob", lose(a_zone), 9, "other kinds"),
    Scenario(
        "A zone is cut off for 3 minutes; the others are full", lose(a_zone, 180), 5, "full", True
    ),
    Scenario("A zone is cut off for 20 minutes", lose(a_zone, 1200), 21),
    Scenario(
        "40% of the nodes lose the API server for 3 minutes", lose(first(12), 180), 5, is_short=True
    ),
    Scenario(
        "All lose it, and one zone returns 3 minutes early",
        one_zone_returns_first,
        7,
        is_short=True,
    ),
    Scenario("Three of five nodes die", lose(first(3)), 9, is_small=True),
    Scenario("Half of a zone gets a NoExecute spot notice", spot_notice, 4, "strict"),
    Scenario("Six nodes get a maintenance taint, and go off", six_are_switched_off, 5),
    Scenario("Maintenance taints go round the nodes", maintenance, 7),
    Scenario("A mistaken taint reaches one node in 5 s", mistaken_taint, 6, is_short=True),
]
