"""Reviews per second of server CPU, and latency, beside the rivals and the floor."""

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


def _judge(results: dict[str, list[Timing]]) -> None:
    for name, least in (("OPA", 15), ("Go", 4), ("Floor", 0.7)):
        ratio = median_rate(results["Reprieve"]) / median_rate(results[name])
        report.target(f"at least {least} times the rate of {name}", f"{ratio:.2f}", ratio >= least)
    p99 = {name: median(timings, lambda timing: timing.p99) for name, timings in results.items()}
    ratio = p99["Reprieve"] / min(p99["OPA"], p99["Go"])
    report.target("p99 below both rivals'", f"{ratio:.2f} of the lower", ratio < 1)


def main() -> None:
    captured = reviews.captured()
    with Contenders() as start:
        reprieve, go, opa = start.reprieve(), start.go(), start.opa()
        for size, connections, rounds in _RUNS:
            review = captured[size]
            servers = [start.floor(right_answer(reprieve, review)), reprieve, go, opa]
            loads = [Load(server, review, connections) for server in servers]
            timings = in_turns(loads, rounds, seconds=1.5)
            results = dict(zip((server.name for server in servers), timings, strict=True))
            report.table(
                f"The {size} review ({len(review):,} bytes), {connections} connections",
                ["Server", "Reviews per CPU second", "Range", "p50 ms", "p99 ms"],
                [_row(name, timings) for name, timings in results.items()],
            )
            if size == "10 KB":
                _judge(results)


if __name__ == "__main__":
    main()
