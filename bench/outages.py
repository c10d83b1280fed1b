"""The scorecard: what each outage costs with Kubernetes alone, by hand, and with Reprieve.

[SEED=N] python3 -m bench.outages [WORD]...    # only the scenarios whose title has one of the words
"""

import contextlib
import multiprocessing
import os
import random
import sys
import threading
import time
from dataclasses import astuple

from bench import report
from bench.default_pace import cluster_at_default_pace, readme_values
from bench.outage_costs import Cost, cost_since
from bench.outage_scenarios import (
    DEAD_NODE,
    LOST_ZONE,
    MINUTE,
    SCENARIOS,
    Scenario,
    Stage,
    layout_of,
)
from bench.outage_workloads import WORKLOADS, start_workloads
from bench.side_by_side import side_by_side
from harness.guarded import new_site
from harness.replica_pods import LINUX, release_on
from harness.zones import thirty_nodes

_SEED = os.environ.get("SEED", "1")
_COLUMNS = ("Kubernetes alone", "by hand", "Reprieve")
_LEVEL_WITHIN = 0.1
_RUNS_PER_CORE = 12  # Each takes about 4% of a core, and 700 MiB.
# The fields of Cost.
_MEASURES = [
    "Stateless replica-seconds",
    "StatefulSet's replica-seconds",
    "Pods killed",
    "Budgets broken",
    "Extra pod-seconds",
]


def _play(run: tuple[int, str, threading.Semaphore]) -> tuple[Cost, bool]:
    """Also says whether the outage took the node of Reprieve's leader."""
    index, column, setting_up = run
    scenario = SCENARIOS[index]
    dice = random.Random(f"{_SEED} {scenario.title}")
    nodes = {f"n-{i}": LINUX for i in range(5)} if scenario.is_small else thirty_nodes(LINUX)
    layout, workloads = layout_of(list(nodes), dice), WORKLOADS[scenario.workloads]
    with contextlib.ExitStack() as stack:
        # Setting up is all that takes much processor time, and must not slow the other runs.
        with setting_up:
            cluster = stack.enter_context(cluster_at_default_pace(nodes))
            if column == "Reprieve":
                stack.enter_context(release_on(cluster, layout.replicas_nodes, readme_values()))
            start_workloads(cluster, workloads, layout, dice, column == "by hand")
        if column == "Reprieve":
            with new_site(cluster) as site:
                site.wait_api_server_enforces()
        time.sleep(20)  # Budgets get their status, and a new leader learns the nodes' pace.
        stage = Stage(cluster, layout)
        scenario.play(stage)
        stage.at(scenario.minutes * MINUTE)
        cost = cost_since(stage.began, workloads, cluster.kubelets)
    print(f"{scenario.title}, {column}: {cost}", file=sys.stderr)
    silenced = {name for _, name, is_silent in cluster.kubelets.silences if is_silent}
    return cost, layout.replicas_nodes[0] in silenced


def _row(title: str, costs: list[Cost]) -> list[str]:
    *compared, extra = zip(*map(astuple, costs), strict=True)
    cells = [" / ".join(f"{value:,.0f}" for value in each) for each in compared]
    return [title, *cells, f"{extra[-1]:,.0f}"]


def _report_ratio(what: str, theirs: float, ours: float, wanted: float) -> None:
    report.target(
        f"{what}, {wanted:g} times less", f"{theirs / ours:.1f} times", theirs >= wanted * ours
    )


def _report_targets(results: dict[Scenario, list[Cost]]) -> None:
    if DEAD_NODE in results:
        hit = sum(each.kind == "Deployment" for each in WORKLOADS["usual"].values())
        alone, by_hand, ours = (each.stateless_seconds / hit for each in results[DEAD_NODE])
        print(f"A dead node's replica is missing for {alone:.0f} / {by_hand:.0f} / {ours:.0f} s.\n")
        _report_ratio("a dead node, against tolerations by hand", by_hand, ours, 2.5)
        _report_ratio("a dead node, against Kubernetes alone", alone, ours, 7)
    if LOST_ZONE in results:
        _, by_hand, ours = (each.stateless_seconds for each in results[LOST_ZONE])
        _report_ratio("a lost zone, against tolerations by hand", by_hand, ours, 2)
    more = [
        each.title
        for each, costs in results.items()
        if each.is_short and costs[-1].killed > costs[0].killed
    ]
    report.target(
        "no more pods killed in outages of up to five minutes",
        "; ".join(more) or "in none",
        not more,
    )
    worse = [
        f"{scenario.title}: {measure}"
        for scenario, costs in results.items()
        for measure, theirs, own in zip(
            _MEASURES[:-1], astuple(costs[0]), astuple(costs[-1]), strict=False
        )
        if own > theirs * (1 + _LEVEL_WITHIN)
    ]
    report.target(
        f"no cell but the extra pods is over {_LEVEL_WITHIN:.0%} worse than Kubernetes alone",
        "; ".join(worse) or "none is",
        not worse,
    )


def main() -> None:
    words = sys.argv[1:] or [""]
    chosen = [each for each in SCENARIOS if any(word in each.title for word in words)]
    longest_first = sorted(chosen, key=lambda each: -each.minutes)
    with multiprocessing.Manager() as manager:
        setting_up = manager.Semaphore(2)
        runs = [
            (SCENARIOS.index(each), column, setting_up)
            for each in longest_first
            for column in _COLUMNS
        ]
        played = dict(
            zip((run[:2] for run in runs), side_by_side(_play, runs, _RUNS_PER_CORE), strict=True)
        )
    rows, results = [], {}
    for each in chosen:
        costs, took_leader = zip(
            *(played[SCENARIOS.index(each), column] for column in _COLUMNS), strict=True
        )
        results[each] = list(costs)
        rows.append(_row(each.title + " †" * took_leader[-1], results[each]))
    report.table(
        f"Outages, with seed {_SEED}: {' / '.join(_COLUMNS)}", ["Scenario", *_MEASURES], rows
    )
    print("† The node of Reprieve's leader is among those that go silent.\n")
    _report_targets(results)


if __name__ == "__main__":
    main()
