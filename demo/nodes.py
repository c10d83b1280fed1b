"""Starts two emulated nodes with Reprieve on them, and opens a shell on that cluster."""

import os
import signal
import subprocess

from harness import reprieve_binary, tool
from nodes.cluster import RealNodes
from nodes.release import run_readme_command
from nodes.workloads import deploy

_WELCOME = """
Reprieve is installed as the README says, and n2 runs a Deployment and a StatefulSet. Try:

    ip link set n2 down             # Cut n2 off. It is tainted about 50 s later.
    kubectl reprieve schedule -A
    kubectl reprieve pause -A --for 10m
    ip link set n2 up

Leave n1 up: the API server reaches Services through it. Exit this shell to remove the cluster.
"""


def main() -> None:
    print("Starting two emulated machines. This takes about two minutes.")
    with RealNodes() as cluster:
        run_readme_command(cluster)
        with cluster.scheduling_only_on(cluster.frail):
            deploy(cluster, "Deployment", "web")
            deploy(cluster, "StatefulSet", "db")
            for name in ("web", "db"):
                cluster.wait_serving(name, 1)
        print(_WELCOME)
        path = f"{reprieve_binary().parent}:{tool('kubectl').parent}:{os.environ['PATH']}"
        # Ctrl-C is for the shell's commands.
        signal.signal(signal.SIGINT, lambda *_: None)
        subprocess.run(
            ["bash", "--norc"], env={**os.environ, **cluster.environment(), "PATH": path}
        )


if __name__ == "__main__":
    main()
