"""Reviews per second of server CPU, and latency, beside the rivals and the floor.

With BASELINE set to the path of another build of Reprieve, that is measured too.
"""

import os

from bench import report, reviews
from bench.contenders import Contenders
from bench.measure import Load, Timing, in_turns, median, median_rate, right_answer

# The review, its connections and its rounds.
_RUNS = [("2 KB", 64, 3), ("10 KB", 64, 7), ("1 MB", 8, 3)]


def _row(name: str, timings: list[Timing]) -> list[str]:
    rates = [timing.rate for timing in timings]
    return [
        name,
        f"{median_rate(timings):,.0f}",
        f"{min(rates):,.0f} to {max(rates):,.0f}",
        f"{median(timings, lambda timing: timing.p50) * 1000:.2f}",
        f"{median(timings, lambda timing: timing.p99) * 1000:.2f}",
    ]


def main() -> None:
    captured = reviews.captured()
    with Contenders() as start:
        reprieve, rivals = start.reprieve(), [start.go(), start.opa()]
        if baseline := os.environ.get("BASELINE"):
            rivals.insert(0, start.reprieve(baseline=baseline))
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


if __name__ == "__main__":
    main()
