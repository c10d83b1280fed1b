"""How the cost of `reprieve check` grows with a text that keeps naming tolerations."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench import report
from harness import reprieve_binary

_REPEATS = (100_000, 1_000_000)
_HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: notes}\ndata:\n  notes: "


def _cpu_seconds(file: Path) -> float:
    command = [str(reprieve_binary()), "check", str(file)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"check ended with the wait status {status}")
    return float(usage.ru_utime + usage.ru_stime)


def main() -> None:
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "notes.yaml"
        for repeats in _REPEATS:
            file.write_text(_HEAD + "tolerations " * repeats + "end\n")
            costs[repeats] = statistics.median(_cpu_seconds(file) for _ in range(5))
    rows = [[f"{repeats:,}", f"{cost:.3f}"] for repeats, cost in costs.items()]
    report.table("reprieve check on one line of text", ["Words", "CPU seconds"], rows)
    growth = costs[_REPEATS[1]] / costs[_REPEATS[0]]
    report.target("10 times the words for at most 13 times the CPU", f"{growth:.1f}", growth <= 13)


if __name__ == "__main__":
    main()
