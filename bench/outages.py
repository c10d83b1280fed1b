"""The scorecard: what each kind of outage costs, with Kubernetes alone and with Reprieve.

python3 -m bench.outages [WORD]...    # only the scenarios whose title has one of the words
"""

import contextlib
import math
import sys
import time
from typing import Any

from bench import report
from bench.outage_scenarios import (
    REPLICAS_NODES,
    SCALE,
    SCENARIOS,
    SMALL_CLUSTER,
    SPOT_NODES,
    Scenario,
    Stage,
)
from bench.outage_workloads import NAMESPACE, Cost, cost_since, start_workloads
from bench.side_by_side import side_by_side
from harness import NOT_READY, UNREACHABLE, Json, toleration
from harness.guarded import new_site
from harness.pages import recommended_values, small_cluster_policy
from harness.replica_pods import LINUX, release_on
from harness.zones import Zones, thirty_nodes

_POD_STARTS_IN = 20
_LEVEL_WITHIN = 0.1
_DURATIONS = ("evictAfter", "respectBudgetsFor", "for", "endAfterHealthy")

# Each is Kubernetes' default, made SCALE times as fast.
_MANAGER_FLAGS = [
    f"--node-monitor-grace-period={50 / SCALE}s",
    f"--node-monitor-period={5 / SCALE}s",
    f"--node-eviction-rate={0.1 * SCALE}",
    f"--secondary-node-eviction-rate={0.01 * SCALE}",
    f"--kube-api-qps={20 * SCALE}",
    f"--kube-api-burst={30 * SCALE}",
]
_API_FLAGS = [
    f"--default-{key}-toleration-seconds={300 // SCALE}" for key in ("not-ready", "unreachable")
]


def _scaled(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _scaled(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_scaled(each) for each in value]
    if key in _DURATIONS:
        return int(value[:-1]) * {"s": 1, "m": 60, "h": 3600}[value[-1]] // SCALE
    return value


def _chart_values(policy: Json) -> Json:
    """With the defaults that the policy and the chart leave unsaid, so that they are scaled too."""
    for rule in policy["guard"].get("autoPause", []):
        rule.setdefault("endAfterHealthy", "2m")
    policy["guard"]["evictionsPerSecond"] = 10 * SCALE
    return {
        "policy": _scaled(policy) | {"builtinSeconds": 300 // SCALE},
        "guard": {"enabled": True, "fencing": True, "tolerateTaintsSeconds": 300 // SCALE},
        "tolerations": [toleration(key, math.ceil(15 / SCALE)) for key in (NOT_READY, UNREACHABLE)],
    }


def _play(run: tuple[Scenario, bool]) -> Cost:
    scenario, with_reprieve = run
    nodes = thirty_nodes(LINUX)
    for name in SPOT_NODES:
        nodes[name]["eks.amazonaws.com/capacityType"] = "SPOT"
    replicas_nodes, policy = REPLICAS_NODES, recommended_values()["policy"]
    if scenario.is_small:
        nodes = dict.fromkeys(SMALL_CLUSTER, LINUX)
        replicas_nodes, policy = SMALL_CLUSTER[2:4], small_cluster_policy()
    plane = Zones(
        _MANAGER_FLAGS,
        nodes=nodes,
        beat_seconds=10 // SCALE,
        schedules=False,
        api_server_flags=_API_FLAGS,
        toleration_restriction=False,
    )
    reprieve = release_on(plane, replicas_nodes, _chart_values(policy))
    with plane as cluster, reprieve if with_reprieve else contextlib.nullcontext():
        start_workloads(cluster)
        if with_reprieve:
            with new_site(cluster) as site:
                site.wait_api_server_enforces()
        cluster.kubelets.start_seconds = _POD_STARTS_IN / SCALE
        time.sleep(2)  # The budgets get their status.
        stage = Stage(cluster, NAMESPACE)
        scenario.play(stage)
        return cost_since(stage.began, cluster.kubelets)


def _minutes(cost: Cost) -> str:
    return "over 20" if cost.job_minutes == float("inf") else f"{cost.job_minutes:.0f}"


def _row(scenario: Scenario, alone: Cost, ours: Cost) -> list[str]:
    return [
        scenario.title,
        f"{round(alone.replica_seconds, -1):,.0f} → {round(ours.replica_seconds, -1):,.0f}",
        f"{alone.killed} → {ours.killed}",
        f"{alone.broken_budgets} → {ours.broken_budgets}",
        "" if alone.job_minutes is None else f"{_minutes(alone)} → {_minutes(ours)}",
    ]


def _is_behind(alone: Cost, ours: Cost) -> bool:
    return (
        ours.replica_seconds > alone.replica_seconds * (1 + _LEVEL_WITHIN)
        or ours.killed > alone.killed
        or ours.broken_budgets > alone.broken_budgets
    )


def main() -> None:
    words = sys.argv[1:] or [""]
    chosen = [each for each in SCENARIOS if any(word in each.title for word in words)]
    costs = side_by_side(_play, [(each, ours) for each in chosen for ours in (False, True)])
    results = list(zip(chosen, costs[::2], costs[1::2], strict=True))
    report.table(
        "Outages: Kubernetes alone → Reprieve",
        [
            "Scenario",
            "Replica-seconds lacked",
            "Stateful pods and Jobs killed",
            "Budgets broken",
            "Minutes until a dead node's Job fails",
        ],
        [_row(*each) for each in results],
    )
    behind = [scenario.title for scenario, alone, ours in results if _is_behind(alone, ours)]
    report.target(
        f"ahead or level in the first three columns, where level is within {_LEVEL_WITHIN:.0%}",
        "behind in: " + "; ".join(behind) if behind else "in every scenario",
        not behind,
    )


if __name__ == "__main__":
    main()
