"""The simulation's eviction controller, held against the real one.

Each case is a pod on its own node, written to every PERIOD seconds. Every time is an odd multiple
of half a period, so that no deadline is close to a write.
"""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from harness import ControlPlane, node, pod, reprieve_binary, run, taint, toleration
from harness.moments import MissedMomentError

PERIOD = 4
END = 17  # After the last deadline that any case can have.
RANDOM_CASES = 100
WRAPS_TO_2 = 18446744076
SECONDS = [2, 6, 6, 6, 6, None, None, 9999999999, WRAPS_TO_2]
A, B = "example.com/a", "example.com/b"


def timed(**seconds):
    return [toleration(f"example.com/{key}", value) for key, value in seconds.items()]


# Each write is a list of tolerations or, as a tuple, of taints. The second starts the clock.
MEASURED = {
    "a longer value": [timed(a=6), (taint(A),), timed(a=10)],
    "a shorter value": [timed(a=10), (taint(A),), timed(a=2)],
    "zero": [timed(a=10), (taint(A),), timed(a=0)],
    "forever": [timed(a=6), (taint(A),), timed(a=None)],
    "a new timer": [timed(a=None), (taint(A),), timed(a=6)],
    "two steps": [timed(a=6), (taint(A),), timed(a=None), timed(a=2)],
    "the larger first": [timed(a=6) + timed(a=2), (taint(A),)],
    "the smaller first": [timed(a=2) + timed(a=6), (taint(A),)],
    "forever appended": [timed(a=6), (taint(A),), timed(a=6) + timed(a=None)],
    "forever prepended": [timed(a=6), (taint(A),), timed(a=None) + timed(a=6)],
    "two taints": [timed(a=6, b=2), (taint(A), taint(B))],
    "a tolerated second taint": [timed(a=10, b=2), (taint(A),), (taint(A), taint(B))],
    "an untolerated second taint": [timed(a=10), (taint(A),), (taint(A), taint(B))],
    "a swap": [timed(a=6, b=10), (taint(A),), (taint(B),)],
    "a swap for forever": [timed(a=6, b=None), (taint(A),), (taint(B),)],
    "forever for one of two": [timed(a=6, b=10), (taint(A), taint(B)), timed(a=None, b=10)],
    "the taint removed": [timed(a=6), (taint(A),), ()],
    "negative": [timed(a=-1), (taint(A),)],
    "the largest int64": [timed(a=2**63 - 1), (taint(A),)],
    "an overflow that wraps": [timed(a=WRAPS_TO_2), (taint(A),)],
    "an overflow beside a larger time": [timed(a=WRAPS_TO_2, b=6), (taint(A), taint(B))],
}


def random_toleration(rng):
    key = rng.choice([A, A, B, B, None])
    fields = {"operator": "Equal", "value": rng.choice("xy")} if key and rng.random() < 0.3 else {}
    if rng.random() < 0.1:
        return toleration(key, effect=rng.choice([None, "NoSchedule"]), **fields)
    return toleration(key, rng.choice([*SECONDS, rng.choice([0, -1])]), **fields)


def random_taints(rng):
    keys = rng.choice([[A], [A], [B], [A, B], [A, B], []])
    effects = ["NoExecute"] * 7 + ["NoSchedule"]
    return tuple(taint(key, rng.choice("xy"), rng.choice(effects)) for key in keys)


def random_edit(rng, old):
    edited = [dict(entry) for entry in old]
    for entry in edited:
        if entry.get("effect") == "NoExecute" and rng.random() < 0.6:
            entry["tolerationSeconds"] = rng.choice(SECONDS)
    if rng.random() < 0.3:
        edited.insert(rng.randint(0, len(edited)), random_toleration(rng))
    return edited


def random_writes(rng):
    tolerations = [random_toleration(rng) for _ in range(rng.randint(2, 4))]
    writes = [tolerations, random_taints(rng)]
    for _ in range(2):
        if rng.random() < 0.6:
            tolerations = random_edit(rng, tolerations)
            writes.append(tolerations)
        else:
            writes.append(random_taints(rng))
    return writes


@dataclass
class Case:
    title: str
    name: str
    writes: list
    start: float = 0
    slipped: bool = False
    history: list = field(default_factory=list)

    def play(self, api, ns):
        stored = {
            "node": api.get(f"/api/v1/nodes/{self.name}"),
            "pod": api.get(f"/api/v1/namespaces/{ns}/pods/{self.name}"),
        }
        for step, write in enumerate(self.writes[1:]):
            due = self.start + step * PERIOD
            time.sleep(max(0, due - time.time()))
            if isinstance(write, tuple):
                stored["node"] = api.set_taints(self.name, *write)
            else:
                stored["pod"] = api.patch(stored["pod"], {"spec": {"tolerations": write}})
            self.slipped |= time.time() - due > 0.5
            self.history.append({"at": step * PERIOD, **stored})


@pytest.fixture(scope="module")
def cluster() -> Iterator[ControlPlane]:
    """At its usual rate limit, the controller would queue deletions for longer than a period."""
    flags = ["--kube-api-qps=1000", "--kube-api-burst=1000"]
    # A wildcard in an edit would stop the plugin from adding its entries again, and none may go.
    plugin_off = ["--disable-admission-plugins=DefaultTolerationSeconds"]
    with ControlPlane(api_server_flags=plugin_off, controller_manager_flags=flags) as plane:
        yield plane


def test_the_model_predicts_each_eviction(api, ns, evictions):
    rng = random.Random(1)
    scripts = MEASURED | {f"random {i}": random_writes(rng) for i in range(RANDOM_CASES)}
    cases = [Case(title, f"{ns}-{i}", writes) for i, (title, writes) in enumerate(scripts.items())]
    for case in cases:
        api.create(node(case.name))
        api.create(pod(case.name, ns, node=case.name, tolerations=case.writes[0]))
    first = time.time() + 1
    for index, case in enumerate(cases):
        case.start = first + PERIOD * index / len(cases)
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(lambda case: case.play(api, ns), cases))
    time.sleep(max(0, cases[-1].start + END - time.time()))

    histories = "".join(json.dumps(case.history) + "\n" for case in cases)
    replayed = run([reprieve_binary().with_name("sim_tests"), "replay"], stdin=histories).stdout
    predictions = [json.loads(line) for line in replayed.splitlines()]
    judged = [pair for pair in zip(cases, predictions, strict=True) if not pair[0].slipped]
    if len(judged) <= len(cases) * 0.7:
        raise MissedMomentError("the machine was too busy to write on time")
    assert {None, 0, 2, 4, 6, 10, 14} <= {predicted for _, predicted in judged}

    wrong, late = [], []
    for case, predicted in judged:
        observed = evictions.times[case.name] - case.start if case.name in evictions.times else None
        text = f"{case.title}: predicted {predicted}, saw {observed}: {case.writes}"
        if (predicted is None) != (observed is None) or (observed or 0) < (predicted or 0):
            wrong.append(text)
        elif observed is not None and observed >= predicted + PERIOD / 2:
            late.append(text)
    assert not wrong, "\n".join(wrong)
    # The cases are seeded, so a wrong prediction would be late in every try.
    if late:
        raise MissedMomentError("\n".join(late))
