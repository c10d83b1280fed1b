"""The outages of the scorecard. Times here are real ones, and pass SCALE times as fast."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import node, taint, wait_until
from harness.kubelets import is_terminating
from harness.zones import Zones, zone

SCALE = 10
MINUTE = 60
SPOT_NODES = zone("c")[:5]
REPLICAS_NODES = ["a-9", "b-9"]  # Reprieve's. The first leads.
SMALL_CLUSTER = [f"n-{i}" for i in range(5)]


class Stage:
    """A cluster, and a clock that starts with the outage."""

    def __init__(self, cluster: Zones, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.silence = cluster.kubelets.silence
        self.bring_back = cluster.kubelets.report
        self.began = time.time()

    def at(self, seconds: float) -> None:
        time.sleep(max(self.began + seconds / SCALE - time.time(), 0))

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
                pod["metadata"]["namespace"] == self.namespace
                and pod["spec"].get("nodeName") in nodes
                and not is_terminating(pod)
                for pod in self.cluster.kubelets.pods()
            )

        wait_until(is_empty, f"the pods to leave {nodes}", 10 * MINUTE / SCALE)


def node_dies_and_cloud_says_so(stage: Stage) -> None:
    stage.silence(["a-0"])
    stage.at(MINUTE)
    stage.taint("a-0", "node.cloudprovider.kubernetes.io/shutdown", "NoSchedule")
    stage.at(20 * MINUTE)


def node_dies(stage: Stage) -> None:
    stage.silence(["a-0"])
    stage.at(20 * MINUTE)


def node_is_silent_once(stage: Stage) -> None:
    stage.silence(["a-0"])
    stage.at(90)
    stage.bring_back(["a-0"])
    stage.at(7 * MINUTE)


def node_flaps(stage: Stage) -> None:
    for start in range(0, 20 * MINUTE, 2 * MINUTE):
        stage.silence(["a-0"])
        stage.at(start + 90)
        stage.bring_back(["a-0"])
        stage.at(start + 2 * MINUTE)


def zone_returns(stage: Stage) -> None:
    stage.silence(zone("a"))
    stage.at(20 * MINUTE)
    stage.bring_back(zone("a"))
    stage.at(24 * MINUTE)


def zone_is_gone(stage: Stage) -> None:
    stage.silence(zone("a"))
    stage.at(20 * MINUTE)


def three_of_five_die(stage: Stage) -> None:
    stage.silence(SMALL_CLUSTER[:3])
    stage.at(20 * MINUTE)


def spot_notice(stage: Stage) -> None:
    for name in SPOT_NODES:
        stage.taint(name, "aws-node-termination-handler/spot-itn", "NoExecute")
    stage.at(2 * MINUTE)
    stage.silence(SPOT_NODES)
    for name in SPOT_NODES:
        stage.cluster.api.delete(node(name))
    stage.at(7 * MINUTE)


def mistaken_taint(stage: Stage) -> None:
    nodes = REPLICAS_NODES + [name for name in stage.cluster.nodes if name not in REPLICAS_NODES]
    for i, name in enumerate(nodes):
        stage.at(i / 2)
        stage.taint(name, "example.com/oops", "NoExecute")
    stage.at(10 * MINUTE)
    for name in nodes:
        stage.taint(name, "example.com/oops")
    stage.at(14 * MINUTE)


def maintenance(stage: Stage) -> None:
    """Five nodes at a time are emptied, and worked on for a minute."""
    for first in range(6):
        batch = list(stage.cluster.nodes)[first::6]
        for name in batch:
            stage.taint(name, "example.com/maintenance", "NoExecute", "NoSchedule")
        stage.wait_empty(batch)
        time.sleep(MINUTE / SCALE)
        for name in batch:
            stage.taint(name, "example.com/maintenance")


def control_plane_is_lost(stage: Stage) -> None:
    stage.silence(stage.cluster.nodes)
    stage.at(10 * MINUTE)
    stage.bring_back(stage.cluster.nodes)
    stage.at(17 * MINUTE)


@dataclass(frozen=True)
class Scenario:
    title: str
    play: Callable[[Stage], None]
    is_small: bool = False


SCENARIOS = [
    Scenario("A node dies, and its cloud says so", node_dies_and_cloud_says_so),
    Scenario("A node dies with no such sign", node_dies),
    Scenario("A node is silent for 90 s", node_is_silent_once),
    Scenario("A node is silent for 90 s of every two minutes", node_flaps),
    Scenario("A zone is cut off for 20 minutes, and returns", zone_returns),
    Scenario("A zone is gone for good", zone_is_gone),
    Scenario("Three of five nodes die", three_of_five_die, is_small=True),
    Scenario("Half of a zone's nodes get a spot notice", spot_notice),
    Scenario("A mistaken taint rolls over every node", mistaken_taint),
    Scenario("Maintenance taints go round the nodes", maintenance),
    Scenario("Every node loses the control plane, and gets it back", control_plane_is_lost),
]
