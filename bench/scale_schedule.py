"""`schedule` on up to 150,000 replayed pods, every one of them pending eviction."""

import json
import os
import subprocess
import time
from dataclasses import dataclass

from bench import report
from bench.scale_replay import Replay, peak_mebibytes, stored_pod
from harness import reprieve_binary

_SIZES = (15_000, 75_000, 150_000)
_OUTPUTS: dict[str, list[str]] = {"table": [], "JSON": ["-o", "json"]}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    mebibytes: float


def _schedule(replay: Replay, flags: list[str]) -> Cost:
    started, peak, output = time.perf_counter(), 0.0, bytearray()
    command = [str(reprieve_binary()), "schedule", "-A", "--kubeconfig", str(replay.config), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        # The peak in wait4's answer would include this process's own, from before the exec.
        while piece := child.stdout.read(1 << 16):
            output += piece
            peak = max(peak, peak_mebibytes(child.pid))
        _, status, use = os.wait4(child.pid, 0)
    cost = Cost(time.perf_counter() - started, use.ru_utime + use.ru_stime, peak)
    shown = len(json.loads(output)["evictions"]) if flags else output.count(b".compute.internal")
    if status != 0 or shown != replay.pods:
        raise RuntimeError(f"schedule showed {shown} of {replay.pods} pods")
    return cost


def main() -> None:
    stored = stored_pod()
    costs: dict[tuple[int, str], Cost] = {}
    for pods in _SIZES:
        with Replay(stored, pods, failed=True) as replay:
            size = len(replay.pod(pods - 1))
            for output, flags in _OUTPUTS.items():
                costs[pods, output] = _schedule(replay, flags)
    report.table(
        f"`schedule` on pods of {size / 1000:.1f} KB, all pending",
        ["Pods", "Output", "Seconds", "CPU seconds", "Peak MiB"],
        [
            [f"{pods:,}", output, f"{cost.seconds:.1f}", f"{cost.cpu:.2f}", f"{cost.mebibytes:.0f}"]
            for (pods, output), cost in costs.items()
        ],
    )
    peak = max(cost.mebibytes for cost in costs.values())
    report.target("under 200 MiB", f"{peak:.0f}", peak < 200)
    growth = max(costs[_SIZES[-1], each].cpu / costs[_SIZES[0], each].cpu for each in _OUTPUTS)
    report.target("10 times the pods for at most 13 times the CPU", f"{growth:.1f}", growth <= 13)


if __name__ == "__main__":
    main()
