"""Timing a server, and checking what it answers."""

import base64
import json
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench import workload
from bench.contenders import ON_LOAD_CPU, Contender
from harness import NOT_READY, UNREACHABLE, Json, reprieve_binary, run


def _patched(pod: Json, patch: list[Json]) -> Json:
    for step in patch:
        *parents, name = (part.replace("~1", "/") for part in step["path"].split("/")[1:])
        parent = pod
        for part in parents:
            parent = parent[int(part) if isinstance(parent, list) else part]
        if step["op"] != "add" or not isinstance(parent, dict):
            raise RuntimeError(f"unexpected step in a patch: {step}")
        parent[name] = step["value"]
    return pod


def _injected(pod: Json) -> Json:
    for entry in pod["spec"]["tolerations"]:
        if entry["key"] in (NOT_READY, UNREACHABLE):
            entry["tolerationSeconds"] = workload.SECONDS
    times = dict.fromkeys(("not-ready", "unreachable"), workload.SECONDS)
    state = json.dumps({"v": 1, "rule": "shop", "set": times}, separators=(",", ":"))
    pod["metadata"].setdefault("annotations", {})["reprieve/state"] = state
    return pod


def right_answer(server: Contender, review: bytes) -> bytes:
    """The server's answer. Raises unless it admits the pod and, if it mutates, injects."""
    answer = server.ask(review)
    request, response = json.loads(review)["request"], json.loads(answer)["response"]
    right = response["uid"] == request["uid"] and response["allowed"]
    if right and server.path != "/validate":
        patched = _patched(request["object"], json.loads(base64.b64decode(response["patch"])))
        right = patched == _injected(json.loads(review)["request"]["object"])
    if not right:
        raise RuntimeError(f"{server.name} gave a wrong answer: {answer.decode()}")
    return answer


@dataclass(frozen=True)
class Timing:
    reviews: int
    seconds: float
    cpu: float  # The server's, user and system, in seconds.
    p50: float
    p99: float

    @property
    def rate(self) -> float:
        """Reviews for each second of the server's CPU."""
        return self.reviews / self.cpu


@dataclass(frozen=True)
class Load:
    server: Contender
    review: bytes
    connections: int = 64

    def run(self, seconds: float, reviews: int = 10**9) -> Timing:
        """Stops at whichever comes first. Raises if any answer is wrong."""
        job = {
            "port": self.server.port,
            "path": self.server.path,
            "pid": self.server.process.pid,
            "review": self.review.decode(),
            "uid": json.loads(self.review)["request"]["uid"],
            "answer": right_answer(self.server, self.review).decode(),
            "constant": self.server.name == "Floor",
            "connections": self.connections,
            "milliseconds": round(seconds * 1000),
            "reviews": reviews,
        }
        program = reprieve_binary().with_name("bench_load")
        done = run([*ON_LOAD_CPU, program], stdin=json.dumps(job), timeout=seconds + 120)
        return Timing(**json.loads(done.stdout))


def in_turns(loads: Sequence[Load], rounds: int, seconds: float) -> list[list[Timing]]:
    """Each load's timings, after a warm-up. Taking turns spreads the machine's noise over all."""
    for load in loads:
        load.run(seconds / 4)
    turns = [[load.run(seconds) for load in loads] for _ in range(rounds)]
    return [list(timings) for timings in zip(*turns, strict=True)]


def rate_ratios(first: Load, second: Load, rounds: int, seconds: float) -> list[float]:
    """The first's rate over the second's. They run at once, so both meet the same noise."""
    with ThreadPoolExecutor(2) as pool:
        pairs = [list(pool.map(Load.run, (first, second), (seconds,) * 2)) for _ in range(rounds)]
    return [mine.rate / theirs.rate for mine, theirs in pairs]


def median(timings: Sequence[Timing], figure: Callable[[Timing], float]) -> float:
    return statistics.median(map(figure, timings))


def median_rate(timings: Sequence[Timing]) -> float:
    return median(timings, lambda timing: timing.rate)
