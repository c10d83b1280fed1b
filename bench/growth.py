"""How the cost of a review grows with its size, the policy's rules and the pod's tolerations."""

import json
from collections.abc import Mapping

from bench import report, reviews
from bench.contenders import Contenders
from bench.measure import Load, in_turns, median_rate
from harness import toleration


def _costs(title: str, unit: str, loads: Mapping[int, Load]) -> dict[int, float]:
    """Microseconds of server CPU for one review, by how many of `unit` it involves."""
    timings = in_turns(list(loads.values()), rounds=5, seconds=0.8)
    costs = {count: 1e6 / median_rate(each) for count, each in zip(loads, timings, strict=True)}
    rows = [[f"{count:,}", f"{cost:,.1f}"] for count, cost in costs.items()]
    report.table(title, [unit, "CPU µs for a review"], rows)
    return costs


def _judge_linear(costs: dict[int, float], unit: str, slack: float) -> None:
    few, many = min(costs), max(costs)
    ratio = (costs[many] / many) / (costs[few] / few)
    text = f"each {unit} of {many:,} costs at most {slack:g} times one of {few:,}"
    report.target(text, f"{ratio:.2f}", ratio <= slack)


def _with_tolerations(review: bytes, count: int) -> bytes:
    grown = json.loads(review)
    more = [toleration(f"example.com/taint-{i}", 600) for i in range(count)]
    grown["request"]["object"]["spec"]["tolerations"] += more
    return json.dumps(grown, separators=(",", ":")).encode()


def main() -> None:
    captured = reviews.captured()
    typical = captured["10 KB"]
    with Contenders() as start:
        server = start.reprieve()
        sizes = [captured[size] for size in ("10 KB", "100 KB", "1 MB")]
        loads = {len(review): Load(server, review, connections=8) for review in sizes}
        _judge_linear(_costs("By size of review", "Bytes", loads), "byte", slack=1)

        loads = {rules: Load(start.reprieve(rules), typical) for rules in (10, 100, 1000)}
        costs = _costs("By number of rules", "Rules", loads)
        ratio = costs[1000] / costs[10]
        report.target("1,000 rules cost under twice 10 rules", f"{ratio:.2f}", ratio < 2)

        for path in ("/mutate", "/validate"):
            server = start.reprieve(path=path)
            loads = {n: Load(server, _with_tolerations(typical, n), 2) for n in (100, 1000, 10_000)}
            costs = _costs(f"By number of tolerations, {path}", "Tolerations", loads)
            _judge_linear(costs, "toleration", slack=2)


if __name__ == "__main__":
    main()
