"""Resident memory: idle, at 64 connections, and over a million reviews."""

from bench import report, reviews
from bench.contenders import Contenders
from bench.measure import Load

_STEP = 100_000


def main() -> None:
    review = reviews.captured()["10 KB"]
    with Contenders() as start:
        servers = [start.reprieve(), start.go(), start.opa()]
        idle = [server.mebibytes("VmRSS") for server in servers]
        for server in servers:
            Load(server, review).run(seconds=3)
        busy = [server.mebibytes("VmHWM") for server in servers]
        report.table(
            "Resident memory in MiB, 10 KB review",
            ["Server", "Idle", "Peak at 64 connections"],
            [[s.name, f"{idle[i]:.1f}", f"{busy[i]:.1f}"] for i, s in enumerate(servers)],
        )
        report.target("25 MiB idle", f"{idle[0]:.1f}", idle[0] <= 25)
        report.target("40 MiB at 64 connections", f"{busy[0]:.1f}", busy[0] <= 40)

        rows, peaks, total = [], [], 0
        while total < 10 * _STEP:
            total += Load(servers[0], review).run(seconds=600, reviews=_STEP).reviews
            peaks.append(servers[0].mebibytes("VmHWM"))
            rows.append([f"{total:,}", f"{peaks[-1]:.1f}"])
        report.table("Reprieve over a million reviews", ["Reviews", "Peak so far, MiB"], rows)
        # The smallest leak, one allocation of 32 bytes for each review, would add 27 MiB.
        grown = peaks[-1] - peaks[0]
        report.target("flat, within 2 MiB", f"{grown:+.1f} MiB", grown <= 2)


if __name__ == "__main__":
    main()
