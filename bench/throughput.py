"""Reviews per second of server CPU, and latency, beside the rivals and the floor.

With BASELINE set to the path of another build of Reprieve, the two are compared as well.
"""

import os
import statistics

from bench import report, reviews
from bench.contenders import Contenders
from bench.measure import Load, Timing, in_turns, median, median_rate, rate_ratios, right_answer

# The review, its connections and its rounds.
_RUNS = [("2 KB", 64, 7), ("10 KB", 64, 7), ("1 MB", 8, 3)]
_TARGETS = {"2 KB": {"Go": 1}, "10 KB": {"Go": 2, "OPA": 10}}


def _row(name: str, timings: list[Timing]) -> list[str]:
    rates = [timing.rate for timing in timings]
    return [
        name,
        f"{median_rate(timings):,.0f}",
        f"{min(rates):,.0f} to {max(rates):,.0f}",
        f"{median(timings, lambda timing: timing.p50) * 1000:.2f}",
        f"{median(timings, lambda timing: timing.p99) * 1000:.2f}",
    ]


def _ratio_to(baseline: str, review: bytes, connections: int) -> float:
    # One build's rate differs by up to 3% between its processes, so each round starts its own.
    with Contenders() as start:
        servers = start.reprieve(), start.reprieve(baseline=baseline)
        mine, theirs = (Load(server, review, connections) for server in servers)
        ratios = rate_ratios(mine, theirs, 3, seconds=1.2)
    return statistics.median(ratios)


def _compare(baseline: str, captured: dict[str, bytes]) -> None:
    rows = []
    for size, connections, _ in _RUNS:
        ratios = [_ratio_to(baseline, captured[size], connections) for _ in range(11)]
        low, middle, high = statistics.quantiles(ratios)
        rows.append([size, f"{middle:.2f}", f"{low:.2f} to {high:.2f}"])
    report.table("Reprieve's rate over the baseline's", ["Review", "Median", "Quartiles"], rows)


def main() -> None:
    captured = reviews.captured()
    if baseline := os.environ.get("BASELINE"):
        _compare(baseline, captured)
    with Contenders() as start:
        reprieve, rivals = start.reprieve(), [start.go(), start.opa()]
        for size, connections, rounds in _RUNS:
            review = captured[size]
            servers = [start.floor(right_answer(reprieve, review)), reprieve, *rivals]
            loads = [Load(server, review, connections) for server in servers]
            timings = in_turns(loads, rounds, seconds=1.5)
            results = dict(zip((server.name for server in servers), timings, strict=True))
            report.table(
                f"The {size} review ({len(review):,} bytes), {connections} connections",
                ["Server", "Reviews per CPU second", "Range", "p50 ms", "p99 ms"],
                [_row(name, timings) for name, timings in results.items()],
            )
            for rival, times in _TARGETS.get(size, {}).items():
                ratio = median_rate(results["Reprieve"]) / median_rate(results[rival])
                report.target(f"{times} times {rival}'s rate", f"{ratio:.1f}", ratio >= times)


if __name__ == "__main__":
    main()
